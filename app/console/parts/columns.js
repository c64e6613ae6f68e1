import { select } from "../controls.js";
import { fill, h } from "../dom.js";
import { cell, percent } from "../format.js";
import { LABELS, optionsOf } from "../labels.js";
import { badge, card, table } from "../widgets.js";

/** It tells `draft` of a change by the event "columns", and hears of columns' other uses by "roles". */
export function columnsCard(dataset, draft) {
  const rows = draft.columns().map((column) => {
    const { name } = column;
    const change = (choices, value) => (choices.set(name, value), draft.save(), draft.dispatchEvent(new Event("columns")));
    const use = h("input", { type: "checkbox", "aria-label": `Use ${name}`, onchange: () => change(draft.uses, use.checked) });
    const type = select(optionsOf("column_types"), column.type, { "aria-label": `Type of ${name}`, onchange: () => change(draft.types, type.value) });
    const role = h("span");
    const cells = [
      [h("strong", {}, name), " ", role],
      use,
      type,
      percent(column.n_missing / dataset.n_rows),
      column.n_distinct.toLocaleString("en") + (column.n_distinct_is_exact ? "" : "+"),
      h("span.muted.clamped", {}, column.min == null ? column.top_values.slice(0, 5).map(({ value }) => cell(value)).join(", ") : `${column.min} to ${column.max}`),
    ];
    return { use, role, cells };
  });

  draft.addEventListener("roles", ({ detail: roles }) => {
    draft.columns().forEach(({ name, type, used }, i) => {
      Object.assign(rows[i].use, { checked: used && !roles.has(name), disabled: roles.has(name) || type === "identifier" });
      fill(rows[i].role, roles.has(name) && badge(roles.get(name), "accent"));
    });
  });
  const headers = ["Name", LABELS.ignore_columns, LABELS.column_types, "Missing", "Distinct", "Values"];
  return card("Columns", "Untick what will not be known at the time of a prediction. Free text is used where its words help. An identifier is used only if it names an entity with several rows.",
    table("columns", headers, rows.map(({ cells }) => cells)));
}
