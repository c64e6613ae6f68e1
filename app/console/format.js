export function number(value) {
  if (value == null) return "–";
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 1e15)) return value.toExponential(2);
  return value.toLocaleString("en", size < 1000 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: 0 });
}

export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const percent = (share) => (share == null ? "–" : `${(100 * share).toFixed(share && share < 0.01 ? 1 : 0)}%`);
export const cell = (value) => (value == null ? "missing" : String(value));
export const moment = (iso) => new Date(iso).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const modelName = (model) => (model.name ? `${model.name}:${model.version}` : `${model.algorithm} for ${model.target}`);
export const shellQuote = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export const METRICS = {
  accuracy: "Accuracy",
  log_loss: "Log-loss",
  roc_auc: "ROC AUC",
  average_precision: "Average precision",
  cost: "Cost a row",
  f1_macro: "F1, macro",
  calibration_error: "Calibration error",
  rmse: "RMSE",
  mae: "MAE",
  r2: "R²",
  log_rmse: "RMSE of logarithms",
  poisson_deviance: "Poisson deviance",
  pinball_loss: "Pinball loss",
  coverage_90: "90% coverage",
};
