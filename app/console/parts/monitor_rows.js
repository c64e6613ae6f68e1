// The rows that a monitor holds, and their true answers.

import { call, get, post } from "../api.js";
import { controlOf, entry } from "../controls.js";
import { ask } from "../dialog.js";
import { fill, h } from "../dom.js";
import { count, moment, number, shortCell } from "../format.js";
import { LABELS } from "../labels.js";
import { success, warnings } from "../messages.js";
import { answerPlace, guarded } from "../tasks.js";
import { card, empty, link, muted, table } from "../widgets.js";
import { shownCell } from "./rows.js";
import { rowSource } from "./source.js";

const N_ROWS = 10;
const MOST_COLUMNS = 50;

export function labelsCard({ name, id_column }, model, changed) {
  if (!id_column) return card("Send true answers", null, muted(`They are matched to rows by an id. Set “${LABELS.id_column}” first.`));
  const status = h(".status");
  const source = rowSource("Drop true answers here", () => fill(status));
  async function send() {
    const sent = await call("POST", `monitors/${name}/labels`, source.read().options());
    await changed();
    const waiting = sent.n_unmatched > 0 && ` The other ${number(sent.n_unmatched)} are kept, for rows that may yet come.`;
    return [success(`Of ${count(sent.n_labels, "answer")}, ${number(sent.n_matched)} matched a row.`, waiting), warnings(sent.warnings)];
  }
  async function makeDataset() {
    const dataset = await post(`monitors/${name}/datasets`, {});
    const retrain = model && [" To learn from it, choose it under ", link("models", `${model.id}/versions`, "Train the next version"), "."];
    return success("Made ", link("datasets", dataset.id, dataset.name), `, of ${count(dataset.n_rows, "row")}.`, retrain);
  }
  return card("Send true answers", `A table with the columns ${id_column} and ${model?.target ?? "the target"}. Sending one twice does no harm.`,
    source.element,
    h(".actions", {},
      h("button.primary", { onclick: guarded(status, send) }, "Send the answers"),
      h("button", { onclick: guarded(status, makeDataset) }, "Make a dataset of the answered rows"),
    ),
    status,
  );
}

export function loggedRowsCard(name, changed) {
  const [place, status, search] = [answerPlace(), h(".status"), entry("row_id", { placeholder: "Any" })];
  const idOf = () => controlOf(search).value.trim() || null;

  async function list() {
    const id = idOf();
    const { items } = await get(`monitors/${name}/rows`, { id, limit: N_ROWS });
    if (!items.length) return empty(id ? "No row has this id." : "No rows yet.");
    const names = Object.keys(items[0].row).slice(0, MOST_COLUMNS);
    const rows = items.map((item) =>
      [shownCell(item.id), moment(item.logged_at), item.version, shortCell(item.prediction), item.label == null ? "–" : shortCell(item.label), ...names.map((column) => shownCell(item.row[column]))]);
    return table("logged rows", ["Id", "When", "Version", "Predicted", "True", ...names], rows, { grid: true });
  }
  const refresh = () => place.show(list);
  async function erase() {
    const id = idOf();
    if (!id) throw new Error(`${LABELS.row_id}: give the one whose rows to erase.`);
    if (!(await ask(`Erase the rows of ${id}?`, h("p", {}, "Its true answer goes too, and the report forgets them. This cannot be undone."), "Erase"))) return;
    const { n_rows, n_labels, ...left } = await call("DELETE", `monitors/${name}/rows`, { query: { id } });
    await Promise.all([refresh(), changed()]);
    const holders = left.datasets.map((dataset) => h("li", {}, link("datasets", dataset.id, dataset.name)));
    return [success(`Erased ${count(n_rows, "row")} and ${count(n_labels, "answer")}.`), warnings(left.warnings), holders.length > 0 && h("ul", {}, holders)];
  }
  refresh();
  const form = h("form.inline", { onsubmit: (event) => (event.preventDefault(), refresh()) },
    search, h("button", {}, "Look up"), h("button.danger", { type: "button", onclick: guarded(status, erase) }, "Erase this id"));
  return { element: card("Newest rows", null, form, status, place.element), refresh };
}
