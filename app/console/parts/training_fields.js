// The training form's fields. Which there are, and what each offers, follows from those before it.

import { amount, choice, entry, group, tick } from "../controls.js";
import { h } from "../dom.js";
import { cell } from "../format.js";
import { optionsOf, said } from "../labels.js";
import { details, muted } from "../widgets.js";
import { hyperParameters } from "./hyper_parameters.js";
import { classesOf, SPLITS, splittersIn, suitsProblem, suitsTarget, targetsIn, tasksFor, weightsIn } from "./offers.js";

const DECISIONS = [["", "When it is the likelier class"], ["costs", "By what errors cost"], ["threshold", "From a probability on"], ["tune_threshold", "For the best F1"]];
const SPLIT_HINTS = { "": "By time or by entity, if the table has such a column.", random: "Only if the next rows are like any of these." };
const LOSS_HINTS = {
  squared_error: "The answer is the mean.",
  log: "For prices and the like, where 10% off is as bad on any row.",
  poisson: "For counts and amounts that are often 0.",
  quantile: "An answer that a share of the true values stay under.",
};

const namesOf = (columns) => columns.map(({ name }) => name);
const folded = (title, isOpen, fields) => Object.assign(details(title, h(".fields", {}, fields)), { open: Boolean(isOpen) });

/** `picked` has each choice. One that is no longer on offer stays, and is named in `stale`: no other takes its place unasked. */
export function trainingFields(columns, nRows, values, algorithms) {
  const [picked, stale] = [{}, []];
  function pick(name, options, hint, usual) {
    const offered = options.filter((option) => !Array.isArray(option) || !option[2]).map((option) => [option].flat()[0]);
    const value = (picked[name] = values[name] ?? usual ?? offered[0]);
    if (offered.includes(value)) return choice(name, options, value, hint?.(value));
    stale.push(name);
    const others = options.filter((option) => [option].flat()[0] !== value);
    const made = choice(name, [[value, SPLITS[value]?.label ?? said(name, value)], ...others], value, "This does not suit the columns or the other choices. Choose another.");
    made.classList.add("stale");
    return made;
  }
  const typed = (name, attributes, hint) => amount(name, { ...attributes, value: values[name] ?? attributes.value }, hint);

  const targets = targetsIn(columns);
  values.target ??= (targets.findLast(({ used, type }) => used && type !== "text") ?? targets.at(-1)).name;
  const targetField = pick("target", namesOf(targets));
  if (stale.length) return { element: group("What to predict", targetField), picked, stale };
  const target = columns.find(({ name }) => name === picked.target);
  const tasks = tasksFor(target, nRows);
  const mayBeCount = target.type === "numeric" && tasks[0] === "multiclass";
  const guess = mayBeCount ? "A count is taken as a number; a rating or a code as classes." : `It looks like ${said("task", tasks[0]).toLowerCase()}.`;
  const taskField = pick("task", [["", "Detect"], ...tasks.map((task) => [task, said("task", task)])], (task) => !task && !target.isRetyped && guess);
  const task = picked.task || tasks[0];

  const ofNumbers = () => [
    pick("loss", optionsOf("loss").filter(([loss]) => suitsTarget(loss, target)), (loss) => LOSS_HINTS[loss]),
    picked.loss === "quantile" && typed("quantile", { above: 0, below: 1, value: 0.5, required: true }, "0.9 is exceeded in one row of ten."),
  ];
  const ofTwoClasses = () => [
    target.isRetyped // its classes are known only once it has been read as that type
      ? entry("positive_class", { value: values.positive_class, placeholder: "Detect" }, "As the table spells it.")
      : pick("positive_class", [["", "Detect"], ...classesOf(target).map(cell)], (name) => !name && "Yes, true or 1, or else the rarer class."),
    pick("decision", DECISIONS),
    picked.decision === "threshold" && typed("threshold", { min: 0, max: 1, value: 0.5, required: true }, "From 0 to 1."),
    picked.decision === "costs" && [
      typed("false_positive", { above: 0, value: 1, required: true }, "A row is flagged, wrongly."),
      typed("false_negative", { above: 0, value: 1, required: true }, "A row should have been flagged."),
    ],
  ];
  const goal = task === "regression" ? ofNumbers() : task === "binary" && ofTwoClasses();

  const lacking = Object.keys(SPLITS).filter((split) => !splittersIn(columns, target, split).length);
  const splits = Object.entries(SPLITS).map(([split, { label }]) => [split, label, lacking.includes(split)]);
  const usualSplit = lacking.includes("split_column") ? "" : "split_column"; // such a column has no other use
  if (SPLITS[values.split] && !lacking.includes(values.split)) values[values.split] ??= splittersIn(columns, target, values.split)[0].name;
  const rows = [
    pick("split", [["", "Detect"], ["random", "At random"], ...splits], (split) => SPLITS[split]?.hint ?? SPLIT_HINTS[split], usualSplit),
    SPLITS[picked.split] && !stale.includes("split") && pick(picked.split, namesOf(splittersIn(columns, target, picked.split))),
    pick("weight_column", [["", "All rows count alike"], ...namesOf(weightsIn(columns, target))]),
  ];

  const isMonotone = columns.some(({ name, direction }) => direction && name !== target.name);
  const able = algorithms.filter((algorithm) => suitsProblem(algorithm, task, picked.loss, isMonotone));
  const algorithmField = pick("algorithm", able.map(({ name }) => [name, said("algorithm", name)]), () => "Only PTaRL has prototypes.", "ptarl");
  const algorithm = algorithms.find(({ name }) => name === picked.algorithm);
  const ofNetworks = algorithm.backbones && [
    pick("recipe", optionsOf("recipe")),
    pick("backbone", [["", "The recipe's"], ...Object.keys(algorithm.backbones)]),
    typed("max_epochs", { min: 1, step: 1, placeholder: "Automatic" }, "In each phase."),
  ];
  const params = hyperParameters(algorithm, picked.backbone || (picked.recipe === "paper" ? "mlp" : "tabm"), values);

  const element = [
    group("What to predict", targetField, taskField, goal),
    h("", {}, group("Which rows count", rows), lacking.map((split) => muted(`“${SPLITS[split].label}” needs ${SPLITS[split].needs}.`))),
    group("The model",
      entry("name", { value: values.name, placeholder: "Optional" }, "A name that is in use gets its next version."),
      algorithmField,
      typed("time_limit_s", { above: 0, placeholder: "None" }, "It ends with the best model so far."),
    ),
    folded("More options", ["class_weight", "refit", "blend", "seed", "max_epochs", "backbone"].some((name) => values[name]) || picked.recipe === "paper", [
      ofNetworks,
      typed("seed", { min: 0, step: 1, placeholder: "0" }),
      task !== "regression" && tick("class_weight", values.class_weight, "However few its rows."),
      tick("refit", values.refit, "After it has been scored."),
      tick("blend", values.blend, "As one candidate more."),
    ]),
    folded(`Hyper-parameters of ${said("algorithm", algorithm.name)}`, params.areSet, params.fields),
  ];
  return { element, picked, stale, task, params };
}
