// What may be asked of a prediction: a number's interval, or the threshold between two classes.

import { amount, choice, controlOf, numberIn } from "../controls.js";
import { percent, thresholdOf } from "../format.js";

const LEVELS = ["0.5", "0.8", "0.9", "0.95"];

/** `changed` hears of a change that was made on another tab. */
export function answerOptions({ model, choices }, changed) {
  const hasIntervals = model.task === "regression" && model.metrics.validation.coverage_90 != null;
  const fields = [
    model.task === "binary" && amount("threshold", { min: 0, max: 1, placeholder: `The model's: ${thresholdOf(model, true)}` }),
    hasIntervals && choice("interval", [["", "None"], ...LEVELS.map((level) => [level, percent(level)])], "0.9"),
  ].filter(Boolean);
  const controls = fields.map(controlOf);
  const stale = () => controls.filter(({ name, value }) => (choices.values[name] ?? value) !== value);
  const follow = () => stale().map((control) => (control.value = choices.values[control.name])).length;
  const listener = () => follow() && changed?.();
  for (const control of controls) control.addEventListener("input", () => choices.set({ [control.name]: control.value }, listener));
  choices.onChange(listener);
  follow();
  return { fields, read: () => Object.fromEntries(controls.map((control) => [control.name, numberIn(control, false)])) };
}
