import { post } from "../api.js";
import { nameOf, numberOf } from "../controls.js";
import { fill, h } from "../dom.js";
import { count } from "../format.js";
import { guarded } from "../tasks.js";
import { card, empty, muted } from "../widgets.js";
import { isNetwork, targetsIn } from "./offers.js";
import { trainingFields } from "./training_fields.js";

/** The columns that have another use than to be learned from. */
function rolesOf({ target, group_column, split_column, weight_column }) {
  const roles = [[weight_column, "weights"], [group_column, "groups"], [split_column, "split"], [target, "to predict"]];
  return new Map(roles.filter(([name]) => name));
}

export function trainingCard(dataset, draft) {
  const [fields, summary, status] = [h(".stack"), muted(), h(".status")];
  let current;

  function draw() {
    const columns = draft.columns();
    current = targetsIn(columns).length ? trainingFields(columns, dataset.n_rows, draft.fields) : null;
    fill(fields, current?.element ?? empty("No column can be predicted: each holds dates, or only one value."));
    buttons.hidden = !current;
    const roles = rolesOf(current?.picked ?? {});
    fill(summary, `It learns from ${count(columns.filter(({ name, used }) => used && !roles.has(name)).length, "column")}, ticked below.`);
    draft.dispatchEvent(new CustomEvent("roles", { detail: roles }));
  }

  function note({ target: control }) {
    draft.fields[control.name] = control.type === "checkbox" ? control.checked : control.value;
    draft.save();
    if (control.tagName === "SELECT") draw();
  }

  async function submit({ submitter }) {
    const name = nameOf(form.querySelector("[name=name]").parentNode);
    const job = await post("jobs", { dataset_id: dataset.id, name, ...requestOf(submitter?.value ?? "train", draft, current) });
    if (form.isConnected) location.hash = `#/jobs/${job.id}`;
  }

  const buttons = h(".actions", {},
    h("button.primary", { value: "train" }, "Train"),
    h("button", { value: "tune" }, "Tune"),
    h("button", { value: "compare" }, "Compare all algorithms"),
    summary,
  );
  const form = h("form.stack", { novalidate: true, oninput: note, onsubmit: guarded(status, submit) }, fields, buttons, status);
  draft.addEventListener("columns", draw);
  draw();
  return card("Train a model", null, form);
}

function requestOf(kind, draft, { picked, task }) {
  const [columns, typed, roles] = [draft.columns(), draft.fields, rolesOf(picked)];
  const namesOf = (test) => columns.filter((column) => !roles.has(column.name) && test(column)).map(({ name }) => name);
  const { target, algorithm, split, decision } = picked;
  const loss = picked.loss === "squared_error" ? null : picked.loss;
  return {
    kind,
    target,
    ...(kind === "compare" ? { blend: Boolean(typed.blend) } : { algorithm }),
    ...(split === "random" ? { split_by: split } : split && { [split]: picked[split] }),
    task: picked.task || (loss ? task : null),
    weight_column: picked.weight_column || null,
    column_types: Object.fromEntries(columns.filter(({ isRetyped }) => isRetyped).map(({ name, type }) => [name, type])),
    ignore_columns: namesOf(({ used, type }) => !used && type !== "identifier"),
    text_columns: namesOf(({ used, type, isRetyped }) => used && isRetyped && type === "text"),
    loss,
    quantile: loss === "quantile" ? numberOf(typed.quantile) : null,
    positive_class: picked.positive_class || null,
    threshold: decision === "threshold" ? (numberOf(typed.threshold) ?? 0.5) : null,
    costs: decision === "costs" ? { false_positive: numberOf(typed.false_positive) ?? 1, false_negative: numberOf(typed.false_negative) ?? 1 } : null,
    tune_threshold: decision === "tune_threshold",
    class_weight: typed.class_weight && task !== "regression" ? "balanced" : null,
    refit: Boolean(typed.refit),
    seed: numberOf(typed.seed) ?? 0,
    max_epochs: isNetwork(algorithm) ? numberOf(typed.max_epochs) : null,
    time_limit_s: numberOf(typed.time_limit_s),
  };
}
