import { post } from "../api.js";
import { nameOf, numberIn, refuse } from "../controls.js";
import { fill, h } from "../dom.js";
import { count } from "../format.js";
import { guarded } from "../tasks.js";
import { card, empty, muted } from "../widgets.js";
import { targetsIn } from "./offers.js";
import { trainingFields } from "./training_fields.js";

/** The columns that have another use than to be learned from. */
function rolesOf({ target, group_column, split_column, weight_column }) {
  const roles = [[weight_column, "weights"], [group_column, "groups"], [split_column, "split"], [target, "to predict"]];
  return new Map(roles.filter(([name]) => name));
}

export function trainingCard(dataset, draft, algorithms) {
  const [fields, summary, status] = [h(".stack"), muted(), h(".status")];
  let current;

  function draw() {
    const columns = draft.columns();
    current = targetsIn(columns).length ? trainingFields(columns, dataset.n_rows, draft.fields, algorithms) : null;
    draft.save();
    fill(fields, current?.element ?? empty("No column can be predicted: each holds dates, or only one value."));
    buttons.hidden = !current;
    const roles = rolesOf(current?.picked ?? {});
    fill(summary, `It learns from ${count(columns.filter(({ name, used }) => used && !roles.has(name)).length, "column")}, ticked below.`);
    draft.dispatchEvent(new CustomEvent("roles", { detail: roles }));
  }

  function note({ target: control }) {
    draft.fields[control.dataset.key ?? control.name] = control.type === "checkbox" ? control.checked : control.value;
    if (control.name === "target") for (const name of ["task", "positive_class"]) delete draft.fields[name];
    draft.save();
    if (control.tagName === "SELECT") draw();
  }

  async function submit({ submitter }) {
    const [kind, control] = [submitter?.value ?? "train", (name) => form.querySelector(`[name=${name}]`)];
    const stale = current.stale.find((name) => name !== "algorithm" || kind !== "compare");
    if (stale) refuse(control(stale), "what is chosen does not suit the columns or the other choices. Choose another");
    const job = await post("jobs", { dataset_id: dataset.id, name: nameOf(control("name").parentNode), ...requestOf(kind, draft, current, control) });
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

function requestOf(kind, draft, { picked, stale, task, params }, control) {
  const number = (name) => numberIn(control(name));
  const [columns, typed, roles] = [draft.columns(), draft.fields, rolesOf(picked)];
  const namesOf = (test) => columns.filter((column) => !roles.has(column.name) && test(column)).map(({ name }) => name);
  const { target, algorithm, split, decision } = picked;
  const given = params.read();
  const loss = picked.loss === "squared_error" ? null : picked.loss;
  return {
    kind,
    target,
    ...(kind === "compare" ? { blend: Boolean(typed.blend), params: stale.includes("algorithm") || !Object.keys(given).length ? {} : { [algorithm]: given } } : { algorithm, params: given }),
    ...(picked.recipe && { recipe: picked.recipe, backbone: picked.backbone || null }),
    ...(split === "random" ? { split_by: split } : split && { [split]: picked[split] }),
    task: picked.task || (loss ? task : null),
    weight_column: picked.weight_column || null,
    column_types: Object.fromEntries(columns.filter(({ isRetyped }) => isRetyped).map(({ name, type }) => [name, type])),
    ignore_columns: namesOf(({ used, type }) => !used && type !== "identifier"),
    text_columns: namesOf(({ used, type, isRetyped }) => used && isRetyped && type === "text"),
    loss,
    monotone: Object.fromEntries(columns.filter(({ name, direction }) => direction && !roles.has(name)).map(({ name, direction }) => [name, direction])),
    quantile: number("quantile"),
    positive_class: control("positive_class")?.value || null,
    threshold: number("threshold"),
    costs: decision === "costs" ? { false_positive: number("false_positive"), false_negative: number("false_negative") } : null,
    tune_threshold: decision === "tune_threshold",
    class_weight: typed.class_weight && task !== "regression" ? "balanced" : null,
    refit: Boolean(typed.refit),
    seed: number("seed") ?? 0,
    max_epochs: number("max_epochs"),
    time_limit_s: number("time_limit_s"),
  };
}
