import { get } from "../api.js";
import { h } from "../dom.js";
import { download, modelStem } from "../downloads.js";
import { inPlainWords } from "../messages.js";
import { evaluationCards } from "../parts/evaluation.js";
import { allScoresCard, headlineCard, partOf } from "../parts/scores.js";
import { guarded, later } from "../tasks.js";

const MOST_POINTS = 1000;
const MOST_CELLS = 200_000;
const ADDED_COLUMNS = ["row", "prediction", "segment_index", "segment_name"];

export function scoresTab(page) {
  return [headlineCard(page.model), later(() => heldOut(page).catch(unavailable), "Scoring the held-out rows…"), allScoresCard(page.model)];
}

async function heldOut(page) {
  const [{ model, path }, status] = [page, h(".status")];
  const evaluation = await get(`${path}/held-out/evaluation`);
  const save = () => download(`${path}/held-out`, `${modelStem(model)} ${partOf(model)} rows`, "csv");
  return [
    evaluationCards(page, evaluation, model.classes ? null : await points(page)),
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
  return h("p.notice", {}, inPlainWords(error.message), " To see where it errs, evaluate rows with known answers under Files.");
}
