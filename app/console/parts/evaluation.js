// Where a model errs: on its held-out rows, or on a file.

import { chart, colourOf, COLOURS, GREY, heatMap, titled } from "../charts.js";
import { h } from "../dom.js";
import { cell, count, number, percent, statisticOf } from "../format.js";
import { leading, metricName } from "../metrics.js";
import { badge, card, meter, table } from "../widgets.js";
import { outcomeOf, tag } from "./prototypes.js";

const FEWEST_ROWS = 10;
const MOST_CLASSES_DRAWN = 100;
const MOST_CLASSES_WRITTEN = 12;

/** `evaluation.part` names held-out rows. `points` are single rows of a regression, as [predicted, true]. */
export function evaluationCards(page, evaluation, points) {
  const { per_class, residuals, per_prototype } = evaluation;
  return [
    per_class && h(".halves", {}, confusion(evaluation), byClass(evaluation)),
    residuals && predictedAgainstTrue(page.model, evaluation, points),
    per_prototype && byPrototype(page.model, evaluation),
  ];
}

/** What its figures are of. `weighted` names those in which a row counts as its weight. */
function basisOf({ n_rows, part, threshold, weight_column: column }, weighted) {
  const weights = weighted ? ` In ${weighted}, each row counts as its weight in ${column}.` : ` Each counts once here, whatever its weight in ${column}.`;
  return `Of ${count(n_rows, part ? `${part} row` : "row")}${threshold == null ? "" : `, at the threshold ${number(threshold)}`}.${column ? weights : ""}`;
}

function confusion(evaluation) {
  const { classes, confusion_matrix: counts } = evaluation;
  if (!counts || classes.length > MOST_CLASSES_DRAWN) return null;
  const names = classes.map(cell);
  const z = counts.map((row) => {
    const total = row.reduce((sum, n) => sum + n, 0);
    return row.map((n) => n / (total || 1));
  });
  const texts = classes.length <= MOST_CLASSES_WRITTEN ? counts.map((row) => row.map(number)) : undefined;
  return card("Confusion matrix", `${basisOf(evaluation)} The diagonal is right. The shade is a cell's share of its true class.`,
    heatMap("Confusion matrix", { z, texts, zmax: 1, rows: names, columns: names, xaxis: titled("Predicted"), yaxis: titled("True") }));
}

function byClass(evaluation) {
  const rows = evaluation.per_class.map(({ label, n_rows, precision, recall }) => [cell(label), number(n_rows), percent(recall), percent(precision)]);
  return card("By class", `${basisOf(evaluation, "recall and precision")} Recall is the share of its rows that are found. Precision is how often predicting it is right.`,
    table("classes", ["Class", "Rows", "Recall", "Precision"], rows, { most: 15, grid: true }));
}

function predictedAgainstTrue(model, evaluation, points) {
  const { by_prediction: tenths, quantiles } = evaluation.residuals;
  const [{ target }, statistic] = [model, statisticOf(model)];
  const x = tenths.map((tenth) => tenth.mean_prediction);
  const predicted = [...x, ...(points ?? []).map(([value]) => value)];
  const ends = [Math.min(...predicted), Math.max(...predicted)];
  const hovertemplate = "Predicted %{x:,.4~r}<br>True %{y:,.4~r}<extra></extra>";
  const traces = [
    points && { name: "Rows", mode: "markers", x: points.map(([value]) => value), y: points.map(([, value]) => value), marker: { size: 6, opacity: 0.45, color: COLOURS[0] }, hovertemplate },
    { name: "True equals predicted", mode: "lines", x: ends, y: ends, line: { color: GREY, dash: "dash", width: 1.5 }, hoverinfo: "skip" },
    { name: "Mean of each tenth", mode: "lines+markers", x, y: tenths.map((tenth) => tenth.mean_prediction + tenth.mean_residual), line: { color: COLOURS[1] }, hovertemplate },
  ].filter(Boolean);
  return card("Predicted against true", `${basisOf(evaluation)} In nine rows of ten, the true value less the prediction is from ${number(quantiles[0.05])} to ${number(quantiles[0.95])}.${statistic ? ` It predicts the ${statistic}, so the means of the true values are not meant to lie on the line.` : ""}`,
    chart("Predicted against true", () => ({ traces, height: 380, xaxis: titled(`Predicted ${statistic ?? target}`), yaxis: titled(`True ${target}`) })));
}

function byPrototype(model, evaluation) {
  const [metric] = leading(model.task, evaluation.metrics);
  const errorOf = (part) => (model.classes ? part.error : part.metrics?.[metric]);
  const isFew = ({ n_rows }) => n_rows < FEWEST_ROWS;
  const sorted = evaluation.per_prototype.filter(({ n_rows }) => n_rows).toSorted((a, b) => isFew(a) - isFew(b) || (isFew(a) ? b.n_rows - a.n_rows : errorOf(b) - errorOf(a)));
  const rows = sorted.map((part) => [
    tag(part),
    number(part.n_rows),
    outcomeOf(model, part.outcome),
    outcomeOf(model, part.predicted),
    h(".share", {}, isFew(part) ? badge("few rows", "plain") : meter(errorOf(part) / (errorOf(sorted[0]) || 1), colourOf(part.index)), (model.classes ? percent : number)(errorOf(part))),
  ]);
  return card("Errors by prototype", [`For whom it is wrong, the worst first. Those of under ${FEWEST_ROWS} rows tell little, and come last. `, basisOf(evaluation, "the error")],
    table("errors by prototype", ["Prototype", "Rows", model.classes ? "True" : "True mean", "Predicted", model.classes ? "Wrong class" : metricName(metric)], rows, { most: 20 }));
}
