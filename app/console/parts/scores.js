// The scores that a model was stored with.

import { h } from "../dom.js";
import { answerName, count, statisticOf, thresholdOf } from "../format.js";
import { leading, meaning, metricName, range, score, testedRows } from "../metrics.js";
import { card, figure, muted, table } from "../widgets.js";

export const partOf = ({ metrics }) => (metrics.test ? "test" : "validation");
export const scoredRows = (model) => count(model.metrics.n_test_rows || model.training.n_rows[partOf(model)], `${partOf(model)} row`);

export function headlineCard(model) {
  const { metrics, task, classes, split, config } = model;
  const [tested, known] = testedRows(split);
  const scores = metrics[partOf(model)];
  const stats = leading(task, scores).map((metric) =>
    figure(metricName(metric), score(metric, scores[metric]),
      metrics.test_intervals?.[metric] && `95% interval ${range(metric, metrics.test_intervals[metric])}`,
      metrics.test_baseline?.[metric] != null && `Baseline ${score(metric, metrics.test_baseline[metric])}`,
      metrics.test_known && `${score(metric, metrics.test_known[metric])} on ${known}`));
  const note = [
    split && `${split.reason} `,
    `On ${scoredRows(model)}${metrics.test ? "" : ", which also settled its choices, so they may flatter it"}.`,
    model.metrics_of === "model_before_refit" && " They are of the model before its refit on all rows.",
    metrics.test_baseline && ` The baseline gives every row the ${classes ? "commonest class" : (statisticOf(model) ?? "mean")}`,
    metrics.test_baseline && (metrics.test_baseline.cost == null ? "." : ", and for the cost, the cheaper one."),
    task === "binary" && ` A row counts as flagged from the model's own threshold, ${thresholdOf(model, true)}.`,
    config.weight_column && ` Each row counts as its weight in ${config.weight_column}.`,
    statisticOf(model) && ` Its answer is ${answerName(model)}, and not the mean.`,
  ];
  return card(metrics.test ? (known ? `Test scores, on ${tested}` : "Test scores") : "Validation scores", note, h(".stats", {}, stats));
}

export function allScoresCard({ metrics, phase1_metrics, metrics_note, split }) {
  const part = partOf({ metrics });
  const scoresIn = (scores) => scores && ((metric) => score(metric, scores[metric]));
  const differs = phase1_metrics && Object.entries(metrics[part]).some(([metric, value]) => score(metric, value) !== score(metric, phase1_metrics[part][metric]));
  const columns = [
    ["Test", metrics.test && ((metric) => h("strong", {}, score(metric, metrics.test[metric])))],
    ["95% interval", metrics.test_intervals && ((metric) => range(metric, metrics.test_intervals[metric]))],
    ["Baseline", scoresIn(metrics.test_baseline)],
    [`On ${testedRows(split)[1]}`, scoresIn(metrics.test_known)],
    ["Backbone alone", differs && scoresIn(phase1_metrics[part])],
    ["Validation", scoresIn(metrics.validation)],
  ].filter(([, cellOf]) => cellOf);
  const rows = Object.keys(metrics.validation).map((metric) => [[metricName(metric), muted(meaning(metric))], ...columns.map(([, cellOf]) => cellOf(metric))]);
  return card("All scores", metrics_note, table("scores", ["Score", ...columns.map(([name]) => name)], rows));
}
