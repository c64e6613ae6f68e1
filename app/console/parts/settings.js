import { cell, number } from "../format.js";
import { LABELS, said } from "../labels.js";
import { card, facts } from "../widgets.js";

/** The `split` that was made, or until it is known, the one that was asked for. */
function splitOf({ split_by, time_column, group_column, split_column }, split) {
  const [by, column] = split ? [split.by, split.column] : [time_column ? "time" : group_column ? "group" : "column", time_column ?? group_column ?? split_column];
  if (column) return by === "column" ? `As ${column} says` : `By ${by}, on ${column}`;
  return split === undefined && split_by === "auto" ? "Detect" : "At random";
}

/** A job's `config` or a model's. A model's `ignored` also has what was left out unasked. */
export function settingsOf(config, task, split, ignored) {
  const labelled = (name, value = config[name]) => [LABELS[name], value];
  const listed = (items) => items?.join(", ");
  const pairs = (object, say) => listed(Object.entries(object ?? {}).map(say));
  const left = ignored?.map(({ name, reason }) => (reason === "requested" ? name : `${name} (${reason})`));
  return [
    labelled("target"),
    labelled("task", said("task", task)),
    labelled("algorithm", listed((config.algorithms ?? [config.algorithm]).map((name) => said("algorithm", name)))),
    // A blend's job has only its target; the rest is its comparison's.
    labelled("split", "time_column" in config && splitOf(config, split) + (config.hold_out_test === false ? ", with no test rows" : "")),
    ["Why this split", split?.reason],
    labelled("weight_column"),
    labelled("positive_class", config.positive_class != null && cell(config.positive_class)),
    labelled("threshold", config.tune_threshold ? "For the best F1" : config.threshold),
    labelled("false_positive", config.costs && number(config.costs.false_positive)),
    labelled("false_negative", config.costs && number(config.costs.false_negative)),
    labelled("class_weight", config.class_weight && "Yes"),
    labelled("loss", said("loss", config.loss)),
    labelled("quantile"),
    ["Free text", listed(config.text_columns)],
    ["Left out", listed(left ?? config.ignore_columns)],
    ["Types changed", pairs(config.column_types, ([name, type]) => `${name}: ${said("column_types", type)}`)],
    ["Monotone", pairs(config.monotone, ([name, direction]) => `${name}: ${said("monotone", direction).toLowerCase()}`)],
    labelled("recipe", config.recipe === "paper" && said("recipe", "paper")),
    labelled("backbone"),
    ["Hyper-parameters", !ignored && pairs(config.params, ([name, value]) => `${name} ${JSON.stringify(value)}`)], // a model has all of them
    labelled("refit", config.refit && "Yes"),
    labelled("blend", config.blend && "Yes"),
    labelled("time_limit_s"),
    labelled("max_epochs", !ignored && config.max_epochs), // a model has the recipe's, even if none was chosen
    labelled("seed", config.seed || null),
  ];
}

export const settingsCard = (...source) => card("What was chosen", null, facts(settingsOf(...source)));
