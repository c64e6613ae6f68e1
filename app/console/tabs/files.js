import { call } from "../api.js";
import { amount, controlOf, entry, numberIn, tick } from "../controls.js";
import { fill, h } from "../dom.js";
import { modelStem, saveRows, stemOf } from "../downloads.js";
import { count, number, thresholdOf } from "../format.js";
import { warnings } from "../messages.js";
import { leading, metricName, score } from "../metrics.js";
import { answerOptions } from "../parts/answer_options.js";
import { driftCards } from "../parts/drift.js";
import { evaluationCards } from "../parts/evaluation.js";
import { groupCards } from "../parts/groups.js";
import { getConnections, placeFields } from "../parts/places.js";
import { predictRows } from "../parts/predictions.js";
import { partOf } from "../parts/scores.js";
import { rowSource } from "../parts/source.js";
import { thresholdCard } from "../parts/threshold.js";
import { answerPlace, guarded } from "../tasks.js";
import { card, figure, muted } from "../widgets.js";

export function filesTab(page) {
  const { model, prototypes } = page;
  const result = answerPlace();
  const [source, options] = [rowSource("Drop rows here", () => result.clear()), answerOptions(page)];
  const [copy, keep] = [tick("keep_features", true), entry("keep", { placeholder: "None" }, "Their names, with commas between.")];
  const reasons = amount("reasons", { min: 1, max: 100, step: 1, placeholder: "None" }, "The columns that speak most for its answer.");
  const [by, writing] = [entry("by", { placeholder: "None" }, "For Evaluate. Any column of these rows."), h(".part")];
  let destination;
  getConnections().then((connections) => {
    if (connections.some(({ write }) => write)) destination = placeFields("Write a stored dataset's predictions to", connections, { none: "None: only a download", writes: true });
    fill(writing, destination?.element);
  }, () => {}); // predictions can still be downloaded
  const kept = () => [controlOf(copy).checked ? "*" : controlOf(keep).value].filter(Boolean);
  const extras = () => ({ ...options.read(), segment: Boolean(prototypes), reasons: numberIn(controlOf(reasons)), keep: kept() });
  const changed = () => ((keep.hidden = controlOf(copy).checked), result.clear());
  changed();

  function action(label, note, work) {
    const onclick = guarded(h(""), async () => {
      await result.show(async (signal) => work(source.read(), signal).catch(tooLarge), "Working on the rows…");
      result.element.firstElementChild?.scrollIntoView({ block: "nearest" });
    });
    return h(".tile", {}, muted(note), h("button.primary", { onclick }, label));
  }
  return [
    card("Work on a file", "Columns are matched by name, and others are ignored.",
      source.element,
      h(".fields", { oninput: changed }, options.fields, reasons, copy, keep, by),
      writing,
      h(".tiles", {},
        action("Predict", "An answer for each row, as a file to download.", (rows, signal) => predictRows(page, rows, extras(), destination?.read(), signal)),
        action("Evaluate", `How right is the model on these rows? They need a column ${model.target} with the true answers.`, (rows, signal) => evaluate(page, rows, { threshold: options.read().threshold, by: controlOf(by).value.trim() || null }, signal)),
        action("Check drift", "Are these rows like those that it learned from? They need no true answers.", (rows, signal) => drift(page, rows, signal)),
      ),
    ),
    result.element,
  ];
}

function tooLarge(error) {
  if (error.code === "too_large") error.sentences.push([{ text: " To predict a file of any size, upload it under Datasets, and choose that dataset here." }]);
  throw error;
}

async function evaluate(page, rows, fields, signal) {
  const { model, path } = page;
  const evaluation = await call("POST", `${path}/evaluate`, { ...rows.options(fields), signal });
  const [{ metrics, n_rows }, part] = [evaluation, partOf(model)];
  const own = evaluation.threshold != null && evaluation.threshold !== thresholdOf(model) ? `, at its own ${thresholdOf(model, true)}` : "";
  const at = [evaluation.threshold != null && `, at the threshold ${number(evaluation.threshold)}`, evaluation.weight_column && `, each counted as its weight in ${evaluation.weight_column}`];
  const stats = leading(model.task, metrics).map((metric) =>
    figure(metricName(metric), score(metric, metrics[metric]), `${score(metric, model.metrics[part][metric])} on its ${part} rows${own}`));
  const lines = Object.entries(metrics).map(([metric, value]) => [metricName(metric), value, model.metrics[part][metric]]);
  if (evaluation.threshold != null) lines.unshift(["Threshold", evaluation.threshold, thresholdOf(model)]);
  const save = () => saveRows([["Score", rows.name, `Its ${part} rows`], ["Rows", n_rows, model.training.n_rows[part]], ...lines], `${stemOf(rows.name)} ${modelStem(model)} scores`);
  return [
    card("Scores on these rows", [`${count(n_rows, "row")} of ${rows.name}`, at, "."],
      warnings(evaluation), h(".stats", {}, stats), h(".actions", {}, h("button", { onclick: save }, "Download the scores"))),
    evaluation.groups && groupCards(model, evaluation),
    evaluation.thresholds && thresholdCard(page, evaluation, "these rows"),
    evaluationCards(page, evaluation),
  ];
}

async function drift(page, rows, signal) {
  return driftCards(page, await call("POST", `${page.path}/drift`, { ...rows.options(), signal }), rows.name);
}
