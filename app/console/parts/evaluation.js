// Where a model errs: on its held-out rows, or on a file.

import { chart, colourOf, COLOURS, GREY, heatMap, titled } from "../charts.js";
import { h } from "../dom.js";
import { cell, number, percent } from "../format.js";
import { card, meter, table } from "../widgets.js";
import { outcomeOf, tag } from "./prototypes.js";
import { thresholdCard } from "./threshold.js";

const MOST_CLASSES_DRAWN = 100;
const MOST_CLASSES_WRITTEN = 12;

/** `points` are single rows of a regression, as [predicted, true]. */
export function evaluationCards(page, evaluation, points) {
  const { thresholds, per_class, residuals, per_prototype } = evaluation;
  return [
    thresholds && thresholdCard(page, evaluation),
    !thresholds && per_class && h(".halves", {}, confusion(evaluation), byClass(per_class)),
    residuals && predictedAgainstTrue(page.model, residuals, points),
    per_prototype && byPrototype(page.model, per_prototype),
  ];
}

function confusion({ classes, confusion_matrix: counts }) {
  if (!counts || classes.length > MOST_CLASSES_DRAWN) return null;
  const names = classes.map(cell);
  const z = counts.map((row) => {
    const total = row.reduce((sum, n) => sum + n, 0);
    return row.map((n) => n / (total || 1));
  });
  const texts = classes.length <= MOST_CLASSES_WRITTEN ? counts.map((row) => row.map(number)) : undefined;
  return card("Confusion matrix", "The diagonal is right. The shade is a cell's share of its true class.",
    heatMap("Confusion matrix", { z, texts, zmax: 1, rows: names, columns: names, xaxis: titled("Predicted"), yaxis: titled("True") }));
}

function byClass(classes) {
  const rows = classes.map(({ label, n_rows, precision, recall }) => [cell(label), number(n_rows), percent(recall), percent(precision)]);
  return card("By class", "Recall is the share of its rows that are found. Precision is how often predicting it is right.",
    table("classes", ["Class", "Rows", "Recall", "Precision"], rows, { most: 15, grid: true }));
}

function predictedAgainstTrue({ target }, { by_prediction: tenths, quantiles }, points) {
  const x = tenths.map((tenth) => tenth.mean_prediction);
  const predicted = [...x, ...(points ?? []).map(([value]) => value)];
  const ends = [Math.min(...predicted), Math.max(...predicted)];
  const hovertemplate = "Predicted %{x:,.4~r}<br>True %{y:,.4~r}<extra></extra>";
  const traces = [
    points && { name: "Rows", mode: "markers", x: points.map(([value]) => value), y: points.map(([, value]) => value), marker: { size: 6, opacity: 0.45, color: COLOURS[0] }, hovertemplate },
    { name: "Perfect", mode: "lines", x: ends, y: ends, line: { color: GREY, dash: "dash", width: 1.5 }, hoverinfo: "skip" },
    { name: "Mean of each tenth", mode: "lines+markers", x, y: tenths.map((tenth) => tenth.mean_prediction + tenth.mean_residual), line: { color: COLOURS[1] }, hovertemplate },
  ].filter(Boolean);
  return card("Predicted against true", `In nine rows of ten, the true value less the prediction is from ${number(quantiles[0.05])} to ${number(quantiles[0.95])}.`,
    chart("Predicted against true", () => ({ traces, height: 380, xaxis: titled(`Predicted ${target}`), yaxis: titled(`True ${target}`) })));
}

function byPrototype(model, prototypes) {
  const sorted = prototypes.filter(({ n_rows }) => n_rows).toSorted((a, b) => b.error - a.error);
  const rows = sorted.map((part) => [
    tag(part),
    number(part.n_rows),
    outcomeOf(model, part.outcome),
    outcomeOf(model, part.predicted),
    h(".share", {}, meter(part.error / (sorted[0].error || 1), colourOf(part.index)), model.classes ? percent(part.error) : number(part.error)),
  ]);
  return card("Errors by prototype", "For whom it is wrong, the worst first.",
    table("errors by prototype", ["Prototype", "Rows", "True", "Predicted", model.classes ? "Wrong class" : "RMSE"], rows, { most: 20 }));
}
