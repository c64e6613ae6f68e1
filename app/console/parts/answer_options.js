// What may be asked of a prediction: a number's interval, or the threshold between two classes.

import { amount, choice, controlOf, numberOf } from "../controls.js";
import { number, percent } from "../format.js";

const LEVELS = [0.5, 0.8, 0.9, 0.95];

export function answerOptions({ task, threshold, metrics }) {
  const hasIntervals = task === "regression" && metrics.validation.coverage_90 != null;
  const fields = [
    task === "binary" && amount("threshold", { min: 0, max: 1, placeholder: number(threshold ?? 0.5) }),
    hasIntervals && choice("interval", [["", "None"], ...LEVELS.map((level) => [level, percent(level)])], 0.9),
  ].filter(Boolean);
  const controls = fields.map(controlOf);
  return {
    fields,
    read: () => Object.fromEntries(controls.map(({ name, value }) => [name, numberOf(value)])),
    write: (values) => controls.forEach((control) => (control.value = values[control.name] ?? control.value)),
  };
}
