import { number, percent } from "./format.js";

const METRICS = {
  accuracy: ["Accuracy", "The share of rows that got the right class."],
  roc_auc: ["ROC AUC", "How well it ranks rows: 0.5 is chance, and 1 is perfect."],
  average_precision: ["Average precision", "How often a flag is right, over all thresholds."],
  f1_macro: ["F1, macro", "Precision and recall together, with each class counted alike."],
  log_loss: ["Log-loss", "How wrong its probabilities are. Lower is better."],
  calibration_error: ["Calibration error", "How far its confidence is from how often it is right. Lower is better."],
  cost: ["Cost a row", "By the costs of a false alarm and a miss. Lower is better."],
  rmse: ["RMSE", "The usual error, with large errors counting more. Lower is better."],
  mae: ["Mean error", "How far off it is on average (MAE). Lower is better."],
  r2: ["R²", "The share of the variation that it accounts for: 1 is perfect."],
  log_rmse: ["RMSE of logarithms", "The usual relative error. Lower is better."],
  poisson_deviance: ["Poisson deviance", "The error on counts. Lower is better."],
  pinball_loss: ["Pinball loss", "The error of a percentile, which counts misses on one side more. Lower is better."],
  coverage_90: ["90% coverage", "The share of rows inside their 90% interval."],
  share_positive: ["Truly positive"],
  share_flagged: ["Flagged"],
  false_positive_rate: ["Negatives flagged"],
  false_negative_rate: ["Positives missed"],
  mean_residual: ["True less predicted"],
};
const SHARES = ["accuracy", "coverage_90", "share_positive", "share_flagged", "false_positive_rate", "false_negative_rate"];
const LEADING = {
  binary: ["cost", "accuracy", "roc_auc", "log_loss"],
  multiclass: ["accuracy", "f1_macro", "log_loss"],
  regression: ["log_rmse", "poisson_deviance", "rmse", "mae", "r2"],
};

export const metricName = (metric) => (Object.hasOwn(METRICS, metric) ? METRICS[metric][0] : metric);
export const meaning = (metric) => METRICS[metric]?.[1];
export const score = (metric, value) => (SHARES.includes(metric) ? percent(value, 1) : number(value));
export const range = (metric, interval) => interval?.map((end) => score(metric, end)).join(" to ") ?? "–";

/** The three of `scores` to lead with, the model's own loss first. A quantile is not meant to be near the truth, so it has no other. */
export const leading = (task, scores) => ("pinball_loss" in scores ? ["pinball_loss"] : LEADING[task].filter((metric) => metric in scores).slice(0, 3));

/** What the test scores, and then the `test_known` ones, are of. */
export const testedRows = (split) => ({ time: ["later rows", "rows of the same period"], group: ["new entities", "known entities"] })[split?.by] ?? ["test rows"];

/** The one score that stands for a model, in lists as on its page. */
export function headline({ task, metrics, split }) {
  const [metric] = leading(task, metrics.validation);
  const part = metrics.test ? "test" : "validation";
  return `${metricName(metric)} ${score(metric, metrics[part][metric])} on ${metrics.test ? testedRows(split)[0] : "validation rows"}`;
}
