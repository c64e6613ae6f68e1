// The training form's fields. Which there are, and what each offers, follows from those before it.

import { amount, choice, entry, group, tick } from "../controls.js";
import { h } from "../dom.js";
import { cell } from "../format.js";
import { optionsOf, said } from "../labels.js";
import { details, muted } from "../widgets.js";
import { classesOf, isNetwork, SPLITS, splittersIn, suitsProblem, suitsTarget, targetsIn, tasksFor, weightsIn } from "./offers.js";

const DECISIONS = [["", "When it is the likelier class"], ["costs", "By what errors cost"], ["threshold", "From a probability on"], ["tune_threshold", "For the best F1"]];
const SPLIT_HINTS = { "": "By time or by entity, if the table has such a column.", random: "Only if the next rows are like any of these." };
const LOSS_HINTS = {
  squared_error: "The answer is the mean.",
  log: "For prices and the like, where 10% off is as bad on any row.",
  poisson: "For counts and amounts that are often 0.",
  quantile: "An answer that a share of the true values stay under.",
};

const namesOf = (columns) => columns.map(({ name }) => name);

/** `values` are what the user chose. `picked` has each choice as it stands, where that is no longer on offer too. */
export function trainingFields(columns, nRows, values) {
  const picked = {};
  function pick(name, options, hint, usual) {
    const offered = options.filter((option) => !Array.isArray(option) || !option[2]).map((option) => [option].flat()[0]);
    picked[name] = offered.includes(values[name]) ? values[name] : (usual ?? offered[0]);
    return choice(name, options, picked[name], hint?.(picked[name]));
  }
  const typed = (name, attributes, hint) => amount(name, { value: values[name], ...attributes }, hint);

  const targets = targetsIn(columns);
  const targetField = pick("target", namesOf(targets), null, (targets.findLast(({ used, type }) => used && type !== "text") ?? targets.at(-1)).name);
  const target = columns.find(({ name }) => name === picked.target);
  const tasks = tasksFor(target, nRows);
  const mayBeCount = target.type === "numeric" && tasks[0] === "multiclass";
  const guess = mayBeCount ? "A count is taken as a number; a rating or a code as classes." : `It looks like ${said("task", tasks[0]).toLowerCase()}.`;
  const taskField = pick("task", [["", "Detect"], ...tasks.map((task) => [task, said("task", task)])], (task) => !task && guess);
  const task = picked.task || tasks[0];

  const ofNumbers = () => [
    pick("loss", optionsOf("loss").filter(([loss]) => suitsTarget(loss, target)), (loss) => LOSS_HINTS[loss]),
    picked.loss === "quantile" && typed("quantile", { min: 0, max: 1, placeholder: "0.5" }, "0.9 is exceeded in one row of ten."),
  ];
  const ofTwoClasses = () => [
    pick("positive_class", [["", "Detect"], ...classesOf(target).map(cell)], (name) => !name && "Yes, true or 1, or else the rarer class."),
    pick("decision", DECISIONS),
    picked.decision === "threshold" && typed("threshold", { min: 0, max: 1, placeholder: "0.5" }, "From 0 to 1."),
    picked.decision === "costs" && [
      typed("false_positive", { min: 0, placeholder: "1" }, "A row is flagged, wrongly."),
      typed("false_negative", { min: 0, placeholder: "1" }, "A row should have been flagged."),
    ],
  ];
  const goal = task === "regression" ? ofNumbers() : task === "binary" && ofTwoClasses();

  const lacking = Object.keys(SPLITS).filter((split) => !splittersIn(columns, target, split).length);
  const splits = Object.entries(SPLITS).map(([split, { label }]) => [split, label, lacking.includes(split)]);
  const usualSplit = lacking.includes("split_column") ? "" : "split_column"; // such a column has no other use
  const rows = [
    pick("split", [["", "Detect"], ["random", "At random"], ...splits], (split) => SPLITS[split]?.hint ?? SPLIT_HINTS[split], usualSplit),
    SPLITS[picked.split] && pick(picked.split, namesOf(splittersIn(columns, target, picked.split))),
    pick("weight_column", [["", "All rows count alike"], ...namesOf(weightsIn(columns, target))]),
  ];

  const element = [
    group("What to predict", targetField, taskField, goal),
    h("", {}, group("Which rows count", rows), lacking.map((split) => muted(`“${SPLITS[split].label}” needs ${SPLITS[split].needs}.`))),
    group("The model",
      entry("name", { value: values.name, placeholder: "Optional" }, "A name that is in use gets its next version."),
      pick("algorithm", optionsOf("algorithm").filter(([name]) => suitsProblem(name, task, picked.loss)), () => "Only PTaRL has prototypes."),
      typed("time_limit_s", { min: 1, placeholder: "None" }, "It ends with the best model so far."),
    ),
    details("More options", h(".fields", {},
      task !== "regression" && tick("class_weight", values.class_weight, "However few its rows."),
      tick("refit", values.refit, "After it has been scored."),
      tick("blend", values.blend, "As one candidate more."),
      isNetwork(picked.algorithm) && typed("max_epochs", { min: 1, step: 1, placeholder: "Automatic" }, "Of a network, in each phase."),
      typed("seed", { min: 0, step: 1, placeholder: "0" }),
    )),
  ];
  return { element, picked, task };
}
