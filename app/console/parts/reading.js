// The options by which a file is read.

import { amount, choice, controlOf, entry, field, group, numberIn } from "../controls.js";
import { h } from "../dom.js";
import { LABELS, optionsOf } from "../labels.js";

const DETECT = ["", "Detect"];
const FLAGS = ["has_header", "detect_missing_values"];
const OF_ONE_SHEET = ["skip_lines", "has_header", "column_names"];
const UNSEEN = { "\t": "tab", " ": "space" };
const FORMATS = [["csv", "CSV or text"], ["xlsx", "Excel"], ["xls", "Excel 97"], ["parquet", "Parquet"], ["json", "JSON"], ["jsonl", "JSON Lines"], ["arff", "ARFF"]];

/** `now` fills the form. Rows to predict take their names from the model. */
export function readingOptions(now = {}, { toPredict = false } = {}) {
  const pick = (name, options = optionsOf(name)) => choice(name, [DETECT, ...options], String(now[name] ?? ""));
  const lines = (name, hint) => field(LABELS[name], h("textarea", { name, rows: 2, placeholder: "Detect" }, now[name]?.join("\n")), hint);
  const typed = (name, more) => ({ value: now[name], placeholder: "Detect", ...more });
  const element = h(".stack", {},
    group("Where the table is",
      entry("sheet", typed("sheet", { oninput: () => clear(({ name }) => OF_ONE_SHEET.includes(name)) }), "Its name, in a workbook."),
      amount("skip_lines", typed("skip_lines", { min: 0, step: 1 }), "Above the header."),
      pick("has_header"),
      choice("ragged_rows", optionsOf("ragged_rows"), now.ragged_rows),
      pick("total_rows"),
      !toPredict && lines("column_names", "One on each line, in place of the header's."),
    ),
    group("What its cells mean",
      lines("missing_values", "One on each line, such as -999. They add to the usual ones."),
      pick("detect_missing_values"),
      pick("decimal"),
      pick("date_order"),
      amount("century_start", typed("century_start", { min: 1000, max: 9900, step: 1 }), "With 1930, 29 is 2029 and 30 is 1930."),
    ),
    group("How the file is written",
      pick("format", FORMATS),
      entry("delimiter", typed("delimiter", { value: UNSEEN[now.delimiter] ?? now.delimiter }), "Any one character, or tab, or space."),
      pick("quote"),
      entry("encoding", typed("encoding"), "Such as utf-8 or cp1252."),
    ),
  );
  const controls = [...element.querySelectorAll(".field")].map(controlOf);
  const atFirst = controls.map(({ value }) => value);
  const clear = (test) => controls.filter(test).forEach((control) => (control.value = control.options?.[0].value ?? ""));
  let file;

  /** The options that were changed; null for one that is now to be detected. Another sheet inherits no layout. */
  function changes() {
    function valueOf(control) {
      const { name, type, value, inputMode } = control;
      if (inputMode) return numberIn(control);
      if (value === "") return null;
      return type === "textarea" ? value.split("\n").filter(Boolean) : FLAGS.includes(name) ? value === "true" : value;
    }
    const isNewSheet = controls[0].value !== atFirst[0];
    const changed = controls.filter(({ name, value }, i) => value !== atFirst[i] || (isNewSheet && OF_ONE_SHEET.includes(name)));
    return Object.fromEntries(changed.map((control) => [control.name, valueOf(control)]));
  }

  /** Options are those of one file: the first that is dropped after they were set, or the one that they were set for. */
  function useFor(next) {
    if (file && (file.name !== next.name || file.size !== next.size)) clear(Boolean);
    file = next;
  }
  return { element, changes, useFor };
}

/** A stored dataset's `reading`, as options. */
export function optionsIn({ given, ...reading }) {
  const isLaidOut = ["csv", "xlsx", "xls"].includes(reading.format);
  const layout = isLaidOut && { has_header: reading.has_header, skip_lines: Math.max(0, reading.first_data_line - 1 - reading.has_header) };
  const { format, sheet, encoding, delimiter, quote, ragged_rows } = reading;
  return { format, sheet, encoding, delimiter, quote, ragged_rows, ...layout, ...given };
}
