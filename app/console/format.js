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

/** What is not usual in how a dataset was read, which tells two readings of one file apart. */
export function readingOf({ reading }) {
  const { sheet, delimiter, quote, encoding, has_header, header, fields, first_data_line, ragged_rows, skipped_rows, given } = reading;
  return [
    sheet && `sheet ${sheet}`,
    delimiter && delimiter !== "," && `split at ${JSON.stringify(delimiter)}`,
    quote === "'" ? "single quotes" : delimiter && !["'", '"'].includes(quote) && "no quotes",
    encoding && !/^utf-?8/.test(encoding) && encoding,
    !has_header && "no header",
    header.some((name, i) => name.trim() && name.trim() !== fields[i]) && "renamed columns",
    delimiter && first_data_line > 1 + has_header && `from line ${first_data_line}`,
    ragged_rows !== "error" && `odd rows ${ragged_rows === "pad" ? "padded" : "skipped"}`,
    skipped_rows.length > 0 && "no totals",
    given.decimal && `decimal ${given.decimal === "," ? "comma" : "point"}`,
    given.date_order && said("date_order", given.date_order).toLowerCase(),
    given.century_start && `years from ${given.century_start}`,
    given.missing_values?.length > 0 && `${given.missing_values.slice(0, 3).join(" ")} as missing`,
    given.detect_missing_values === false && "no markers detected",
    ...Object.entries(given.column_types).slice(0, 3).map(([name, type]) => `${name} as ${said("column_types", type).toLowerCase()}`),
  ].filter(Boolean);
}

export const datasetName = (dataset) => `${dataset.name} (${[`${number(dataset.n_rows)}\u00a0×\u00a0${dataset.columns.length}`, ...readingOf(dataset)].join(", ")})`;

export function jobTitle({ kind, config }) {
  if (kind === "import") return `Import from ${config.source.connection}`;
  if (kind === "score") return "Predict a dataset";
  if (kind === "compare") return `Compare algorithms for ${config.target}`;
  return `${kind === "tune" ? "Tune" : "Train"} ${said("algorithm", config.algorithm)} for ${config.target}`;
}

/** The class that thresholds and costs speak of. */
export const positiveOf = (model) => model.positive_class ?? model.classes[1];

export const thresholdOf = ({ threshold }, inWords) => (inWords ? number : Number)(threshold ?? 0.5);

/** What a regression's answer is, where that is not the mean. */
export function statisticOf({ config: { loss, quantile } }) {
  if (loss !== "quantile") return loss === "log" ? "geometric mean" : null;
  const rank = Number((100 * (quantile ?? 0.5)).toPrecision(12));
  const ending = { one: "st", two: "nd", few: "rd" }[new Intl.PluralRules("en", { type: "ordinal" }).select(rank)] ?? "th";
  return rank === 50 ? "median" : `${rank}${ending} percentile`;
}

export const answerName = (model) => (statisticOf(model) ? `the ${statisticOf(model)} of ${model.target}` : model.target);

/** Shares are keyed by labels as the table spells them, such as `TRUE` for true. */
export function shareOf(shares, label) {
  const means = (text) => (typeof label === "boolean" ? text.toLowerCase() === String(label) : typeof label === "number" && Number(text) === label);
  return Object.hasOwn(shares, label) ? shares[label] : (Object.entries(shares).find(([text]) => means(text))?.[1] ?? 0);
}

export const largestFirst = (shares) => Object.entries(shares).sort((a, b) => b[1] - a[1]);
