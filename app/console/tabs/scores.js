import { get } from "../api.js";
import { h } from "../dom.js";
import { download, modelStem } from "../downloads.js";
import { count } from "../format.js";
import { caution, worded } from "../messages.js";
import { evaluationCards } from "../parts/evaluation.js";
import { allScoresCard, headlineCard, partOf } from "../parts/scores.js";
import { thresholdCard } from "../parts/threshold.js";
import { guarded, later } from "../tasks.js";

const MOST_POINTS = 1000;
const MOST_CELLS = 200_000;
const ADDED_COLUMNS = ["row", "prediction", "segment_index", "segment_name"];

export function scoresTab(page) {
  return [headlineCard(page.model), later(() => heldOut(page).catch(unavailable), "Scoring the held-out rows…"), allScoresCard(page.model)];
}

async function heldOut(page) {
  const [{ model, path }, status] = [page, h(".status")];
  const evaluated = (part) => get(`${path}/held-out/evaluation`, { part });
  // A threshold is chosen on validation rows, so that the test rows stay a fair check of it.
  const [evaluation, validation] = await Promise.all([evaluated(), model.task === "binary" && evaluated("validation")]);
  const save = () => download(`${path}/held-out`, `${modelStem(model)} ${partOf(model)} rows`, "csv");
  return [
    validation && thresholdCard(page, validation, `its ${count(validation.n_rows, "validation row")}, so that the test rows stay a fair check`),
    evaluationCards(page, { ...evaluation, part: partOf(model) }, model.classes ? null : await points(page)),
    h(".actions", {}, h("button", { onclick: guarded(status, save) }, `Download the ${partOf(model)} rows, with their predictions`)),
    status,
  ];
}

/** Each is [predicted, true]. */
async function points({ model, path }) {
  const limit = Math.min(MOST_POINTS, Math.ceil(MOST_CELLS / (model.features.length + model.ignored_columns.length)));
  const { rows } = await get(`${path}/held-out`, { format: "json", limit });
  const target = ADDED_COLUMNS.includes(model.target) ? `keep_${model.target}` : model.target;
  return rows.map((row) => [row.prediction, row[target]]);
}

function unavailable(error) {
  if (![403, 404, 413, 422].includes(error.status)) throw error;
  return caution(worded(error.sentences), " To see where it errs, evaluate rows with known answers under Files.");
}
