// A dataset's rows as they were understood, and the way to have them understood otherwise.

import { get, post } from "../api.js";
import { h } from "../dom.js";
import { cell, number } from "../format.js";
import { answerPlace, guarded } from "../tasks.js";
import { card, details, muted, table } from "../widgets.js";
import { carryOver } from "./draft.js";
import { optionsIn, readingOptions } from "./reading.js";

const N_ROWS = 5;
const MOST_COLUMNS = 200;

export const shownCell = (value) => (value == null ? h("em.muted", {}, "missing") : cell(value));

export function rowsCard(dataset) {
  const place = answerPlace();
  const names = dataset.columns.slice(0, MOST_COLUMNS).map(({ name }) => name);

  async function page(offset) {
    const { rows } = await get(`datasets/${dataset.id}/rows`, { offset, limit: N_ROWS });
    const turn = (label, to) => h("button.small.repeats", { disabled: to < 0 || to >= dataset.n_rows, onclick: () => place.show(() => page(to)) }, label);
    const cut = names.length < dataset.columns.length && `, in the first ${MOST_COLUMNS} columns`;
    return [
      table("rows", names, rows.map((row) => names.map((name) => shownCell(row[name]))), { grid: true }),
      h(".actions", {}, turn("Earlier", offset - N_ROWS), turn("Later", offset + N_ROWS),
        muted(`Rows ${number(offset + 1)} to ${number(offset + rows.length)} of ${number(dataset.n_rows)}`, cut)),
    ];
  }
  place.show(() => page(0));
  return card("Rows", "As they were understood.", place.element, details("Read it differently", rereading(dataset)));
}

export async function readAgain(dataset, changes, status) {
  const read = await post(`datasets/${dataset.id}/reread`, changes);
  carryOver(dataset.id, read.id);
  if (status.isConnected) location.hash = `#/datasets/${read.id}`;
}

function rereading(dataset) {
  const [status, options] = [h(".status"), readingOptions(optionsIn(dataset.reading))];
  async function reread() {
    const changes = options.changes();
    if (!Object.keys(changes).length) throw new Error("Change an option first.");
    await readAgain(dataset, changes, status);
  }
  return h("form.stack", { novalidate: true, onsubmit: guarded(status, reread) },
    options.element,
    h(".actions", {}, h("button.primary", {}, "Read it again"), muted("This makes a new dataset. The present one stays as it is.")),
    status,
  );
}
