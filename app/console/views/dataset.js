import { algorithms, get, post } from "../api.js";
import { card, field, guarded, h, heading, later, select, table, warnings } from "../dom.js";
import { cell, count, percent } from "../format.js";
import { deleteButton } from "../parts/deletion.js";

const TYPES = ["numeric", "categorical", "datetime", "text", "identifier"];
const DELIMITERS = { ",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces" };

export async function datasetPage(id) {
  const [dataset, choices] = await Promise.all([get(`datasets/${id}`), algorithms()]);
  const { columns, reading } = dataset;
  const status = h(".status");
  const how = [
    count(dataset.n_rows, "row"),
    count(columns.length, "column"),
    reading.format,
    reading.format === "csv" && [reading.encoding, `split by ${DELIMITERS[reading.delimiter] ?? reading.delimiter}`],
    !reading.has_header && "no header",
  ];
  const controls = columns.map(({ name, type }) => ({
    type: select(TYPES, type, { "aria-label": `Type of ${name}` }),
    use: h("input", { type: "checkbox", checked: true, "aria-label": `Use ${name}` }),
  }));
  for (const { type, use } of controls) {
    const follow = () => (use.checked = !(use.disabled = ["text", "identifier"].includes(type.value)));
    type.addEventListener("change", follow);
    follow();
  }
  const rows = columns.map((column, i) => [
    controls[i].use,
    h("strong", {}, column.name),
    controls[i].type,
    percent(column.n_missing / dataset.n_rows),
    column.n_distinct.toLocaleString("en") + (column.n_distinct_is_exact ? "" : "+"),
    column.min == null ? column.top_values.map(({ value }) => cell(value)).join(", ") : `${column.min} to ${column.max}`,
  ]);
  return [
    heading(dataset.name, how.flat().filter(Boolean).join(" · "), deleteButton("datasets", id, status)),
    status,
    warnings(dataset.warnings),
    trainingForm(dataset, controls, choices),
    card("Columns", "Change a type that was guessed wrong. Text and identifiers are left out of training.",
      table("columns", ["Use", "Name", "Type", "Missing", "Distinct", "Values"], rows)),
    card("First rows", "As they were understood.", later(() => preview(dataset))),
  ];
}

async function preview({ id, columns }) {
  const { rows } = await get(`datasets/${id}/rows?limit=8`);
  const names = columns.slice(0, 100).map(({ name }) => name);
  const shown = (value) => (value == null ? h("em.muted", {}, "missing") : cell(value));
  return table("rows", names, rows.map((row) => names.map((name) => shown(row[name]))));
}

function trainingForm({ id, columns }, controls, choices) {
  const names = columns.map(({ name }) => name);
  const target = select(names, names.at(-1));
  const task = select([["", "Infer"], "binary", "multiclass", "regression"]);
  const algorithm = select(choices, "ptarl");
  const split = select([["", "At random"], ...names.map((name) => [name, `By ${name}`])]);
  const name = h("input", { placeholder: "Optional", pattern: "[A-Za-z0-9][A-Za-z0-9._\\-]*", title: "Letters, digits, . _ and -" });
  const limit = h("input", { type: "number", min: 1, placeholder: "None" });
  const status = h(".status");

  async function submit({ submitter }) {
    const kind = submitter?.value ?? "train";
    const retyped = names.map((column, i) => [column, controls[i].type.value]).filter(([, type], i) => type !== columns[i].type);
    const job = await post("jobs", {
      kind,
      dataset_id: id,
      target: target.value,
      algorithm: kind === "train" ? algorithm.value : undefined,
      task: task.value || null,
      name: name.value || null,
      split_column: split.value || null,
      time_limit_s: limit.valueAsNumber || null,
      column_types: Object.fromEntries(retyped),
      ignore_columns: names.filter((column, i) => !controls[i].use.checked && !controls[i].use.disabled && column !== target.value),
    });
    location.hash = `#/jobs/${job.id}`;
  }

  const fields = { Target: target, Task: task, Algorithm: algorithm, Split: split, "Model name": name, "Time limit, seconds": limit };
  return card("Train a model", null, h("form.stack", { onsubmit: guarded(status, submit) },
    h(".fields", {}, Object.entries(fields).map(([label, control]) => field(label, control))),
    h(".actions", {}, h("button.primary", { value: "train" }, "Train"), h("button", { value: "compare" }, "Compare all algorithms")),
    status,
  ));
}
