import { select } from "../controls.js";
import { fill, h } from "../dom.js";
import { cell, percent } from "../format.js";
import { LABELS, optionsOf } from "../labels.js";
import { guarded } from "../tasks.js";
import { badge, card, muted, table } from "../widgets.js";
import { readAgain } from "./rows.js";

/** It tells `draft` of a change by the event "columns", and hears of columns' other uses by "roles". */
export function columnsCard(dataset, draft) {
  const rows = draft.columns().map((column) => {
    const { name } = column;
    const change = (choices, value) => (choices.set(name, value), draft.save(), draft.dispatchEvent(new Event("columns")));
    const use = h("input", { type: "checkbox", name: "ignore_columns", "aria-label": `Use ${name}`, onchange: () => change(draft.uses, use.checked) });
    const type = select(optionsOf("column_types"), column.type, { name: "column_types", "aria-label": `Type of ${name}`, onchange: () => change(draft.types, type.value) });
    const direction = select([["", "No"], ...optionsOf("monotone")], draft.directions.get(name), { name: "monotone", "aria-label": `Monotone in ${name}`, onchange: () => change(draft.directions, direction.value) });
    const role = h("span");
    const cells = [
      [h("strong", {}, name), " ", role],
      use,
      type,
      direction,
      percent(column.n_missing / dataset.n_rows),
      column.n_distinct.toLocaleString("en") + (column.n_distinct_is_exact ? "" : "+"),
      h("span.muted.clamped", {}, column.min == null ? column.top_values.slice(0, 5).map(({ value }) => cell(value)).join(", ") : `${column.min} to ${column.max}`),
    ];
    return { use, role, direction, cells };
  });

  const status = h(".status");
  const reread = () => readAgain(dataset, { column_types: { ...dataset.reading.given.column_types, ...Object.fromEntries(draft.columns().filter(({ isRetyped }) => isRetyped).map(({ name, type }) => [name, type])) } }, status);
  const retyping = h(".actions", {}, h("button", { onclick: guarded(status, reread) }, "Read it again with these types"), muted("Training uses them already. The rows and values shown here are of the old types."));

  draft.addEventListener("roles", ({ detail: roles }) => {
    draft.columns().forEach(({ name, type, used }, i) => {
      Object.assign(rows[i].use, { checked: used && !roles.has(name), disabled: roles.has(name) || type === "identifier" });
      fill(rows[i].role, roles.has(name) && badge(roles.get(name), "accent"));
      rows[i].direction.hidden = !used || roles.has(name) || type !== "numeric";
    });
    retyping.hidden = !draft.columns().some(({ isRetyped }) => isRetyped);
  });
  const headers = ["Name", "Use", LABELS.column_types, LABELS.monotone, "Missing", "Distinct", "Values"];
  return card("Columns", "Untick what will not be known at the time of a prediction. Free text is used where its words help. An identifier is used only if it names an entity with several rows. With a monotone column, the answer may only rise, or only fall, as the column rises.",
    table("columns", headers, rows.map(({ cells }) => cells)), retyping, status);
}
