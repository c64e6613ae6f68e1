// The options by which a file is read.

import { amount, choice, controlOf, entry, field, group } from "../controls.js";
import { h } from "../dom.js";
import { LABELS, optionsOf } from "../labels.js";

const DETECT = ["", "Detect"];
const FLAGS = ["has_header", "detect_missing_values"];
const DELIMITERS = [[",", "Comma"], [";", "Semicolon"], ["\t", "Tab"], ["|", "Bar"], [" ", "Space"], [":", "Colon"], ["~", "Tilde"], ["^", "Caret"]];
const FORMATS = [["csv", "CSV or text"], ["xlsx", "Excel"], ["xls", "Excel 97"], ["parquet", "Parquet"], ["json", "JSON"], ["jsonl", "JSON Lines"], ["arff", "ARFF"]];

/** `now` fills the form. Rows to predict take their names from the model. */
export function readingOptions(now = {}, { toPredict = false } = {}) {
  const pick = (name, options) => choice(name, [DETECT, ...options], String(now[name] ?? ""));
  const lines = (name, hint) => field(LABELS[name], h("textarea", { name, rows: 2, placeholder: "Detect" }, now[name]?.join("\n")), hint);
  const typed = (name, more) => ({ value: now[name], placeholder: "Detect", ...more });
  const isOdd = now.delimiter && !DELIMITERS.some(([mark]) => mark === now.delimiter);
  const element = h(".stack", {},
    group("Where the table is",
      entry("sheet", typed("sheet"), "Its name, in a workbook."),
      amount("skip_lines", typed("skip_lines", { min: 0, step: 1 }), "Above the header."),
      pick("has_header", optionsOf("has_header")),
      choice("ragged_rows", optionsOf("ragged_rows"), now.ragged_rows),
      pick("total_rows", [["skip", "Skip them"], ["keep", "Keep them"]]),
      !toPredict && lines("column_names", "One on each line, in place of the header's."),
    ),
    group("What its cells mean",
      lines("missing_values", "One on each line, such as -999. They add to the usual ones."),
      pick("detect_missing_values", [["false", "Keep them as labels"]]),
      pick("decimal", [[".", "Point: 1.5"], [",", "Comma: 1,5"]]),
      pick("date_order", optionsOf("date_order")),
      amount("century_start", typed("century_start", { min: 1000, max: 9900, step: 1 }), "With 1930, 29 is 2029 and 30 is 1930."),
    ),
    group("How the file is written",
      pick("format", FORMATS),
      pick("delimiter", [...DELIMITERS, Boolean(isOdd) && now.delimiter]),
      pick("quote", [['"', 'Double: "'], ["'", "Single: '"], ["none", "None"]]),
      entry("encoding", typed("encoding"), "Such as utf-8 or cp1252."),
    ),
  );
  const controls = [...element.querySelectorAll(".field")].map(controlOf);
  const atFirst = controls.map(({ value }) => value);

  /** The options that were changed; null for one that is now to be detected. */
  function changes() {
    function valueOf({ name, type, value }) {
      if (value === "") return null;
      if (type === "textarea") return value.split("\n").filter(Boolean);
      return type === "number" ? Number(value) : FLAGS.includes(name) ? value === "true" : value;
    }
    return Object.fromEntries(controls.filter(({ value }, i) => value !== atFirst[i]).map((control) => [control.name, valueOf(control)]));
  }
  return { element, changes };
}

/** A stored dataset's `reading`, as options. */
export function optionsIn({ given, ...reading }) {
  const isLaidOut = ["csv", "xlsx", "xls"].includes(reading.format);
  const layout = isLaidOut && { has_header: reading.has_header, skip_lines: Math.max(0, reading.first_data_line - 1 - reading.has_header) };
  const { format, sheet, encoding, delimiter, quote, ragged_rows } = reading;
  return { format, sheet, encoding, delimiter, quote, ragged_rows, ...layout, ...given };
}
