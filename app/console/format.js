import { said } from "./labels.js";

export function number(value) {
  if (value == null) return "–";
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 1e15)) return value.toExponential(2);
  return value.toLocaleString("en", size < 1000 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: 0 });
}

export function percent(share, digits = 0) {
  if (share == null) return "–";
  const isNearAnEnd = share > 0 && share < 1 && Math.min(share, 1 - share) < 0.01;
  if (isNearAnEnd && Math.min(share, 1 - share) < 0.0005) return share < 0.5 ? "<0.1%" : ">99.9%";
  return `${(100 * share).toFixed(isNearAnEnd ? 1 : digits)}%`;
}

export const signed = (value) => (value > 0 ? `+${number(value)}` : number(value === 0 ? 0 : value));
export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const cell = (value) => (value == null ? "missing" : String(value));
export const shortCell = (value) => (typeof value === "number" && !Number.isInteger(value) ? number(value) : cell(value));
export const moment = (iso) => new Date(iso).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const modelName = (model) => (model.name ? `${model.name}:${model.version}` : `${said("algorithm", model.algorithm)} for ${model.target}`);

export function jobTitle({ kind, config }) {
  if (kind === "score") return "Predict a dataset";
  if (kind === "compare") return `Compare algorithms for ${config.target}`;
  return `${kind === "tune" ? "Tune" : "Train"} ${said("algorithm", config.algorithm)} for ${config.target}`;
}

/** The class that thresholds and costs speak of. */
export const positiveOf = (model) => model.positive_class ?? model.classes[1];

/** Shares are keyed by labels as the table spells them, such as `TRUE` for true. */
export function shareOf(shares, label) {
  const means = (text) => (typeof label === "boolean" ? text.toLowerCase() === String(label) : typeof label === "number" && Number(text) === label);
  return Object.hasOwn(shares, label) ? shares[label] : (Object.entries(shares).find(([text]) => means(text))?.[1] ?? 0);
}

export const largestFirst = (shares) => Object.entries(shares).sort((a, b) => b[1] - a[1]);
