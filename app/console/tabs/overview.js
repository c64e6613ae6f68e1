import { get, nullOn } from "../api.js";
import { bars } from "../charts.js";
import { h } from "../dom.js";
import { count, number, percent } from "../format.js";
import { said } from "../labels.js";
import { warnings } from "../messages.js";
import { leaderboard } from "../parts/leaderboard.js";
import { mapCard, pspaceFigures } from "../parts/map.js";
import { notesCard } from "../parts/notes.js";
import { prototypeCards } from "../parts/prototypes.js";
import { isOneTree, rulesCard } from "../parts/rules.js";
import { headlineCard } from "../parts/scores.js";
import { settingsOf } from "../parts/settings.js";
import { lookUp } from "../references.js";
import { later } from "../tasks.js";
import { card, facts } from "../widgets.js";

const MOST_COLUMNS = 10;
// A key that may only predict sees none of these parts, and an old model's file lacks some.
const absent = nullOn(403, 404, 422);

export function overviewTab({ model, path, prototypes, open }) {
  let figures;
  const load = () => (figures ??= get(`${path}/figures`).catch(absent).catch((error) => ((figures = null), Promise.reject(error))));
  const ofFigures = (draw) => prototypes && later(() => load().then((found) => found && draw(model, prototypes, found)));
  return [
    headlineCard(model),
    warnings(model),
    prototypes && prototypeCards(model, prototypes, (row) => open("try", row)),
    isOneTree(model) && later(() => get(`${path}/rules`).then(({ rules }) => rulesCard(model, rules), absent)),
    h(".halves", {}, ofFigures(mapCard), importance(model)),
    model.job_id && later(() => standing(model).catch(absent)),
    h(".halves", {}, chosen(model), notesCard(model)),
    ofFigures(pspaceFigures),
  ];
}

function importance({ feature_importance, classes }) {
  const items = feature_importance?.slice(0, MOST_COLUMNS).map(({ name, importance }) => ({ name, value: importance, text: number(importance) }));
  return items && card("What it relies on", `How much its ${classes ? "log-loss" : "error"} rises when a column is shuffled.`, bars("Importance of columns", items));
}

async function standing(model) {
  const job = await lookUp(model.job_id);
  const comparison = job?.kind === "compare" ? job.id : job?.parent_id;
  return comparison && leaderboard(await get(`jobs/${comparison}/leaderboard`), model.algorithm);
}

function chosen({ config, positive_class, features, task, split, ignored_columns, training, blend }) {
  return card("What was chosen", null, facts([
    ...settingsOf({ ...config, positive_class, text_columns: features.filter(({ type }) => type === "text").map(({ name }) => name) }, task, split, ignored_columns),
    ["Parts", blend && Object.entries(blend).map(([name, share]) => `${said("algorithm", name).replaceAll("_", " ")} ${percent(share)}`).join(", ")],
    ["Learned from", `${count(training.n_learned_rows ?? training.n_rows.train, "row")}, in ${training.seconds.toFixed(1)} s`],
  ]));
}
