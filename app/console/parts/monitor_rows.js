// The rows that a monitor holds, and their true answers.

import { call, get, nullOn, pages, post } from "../api.js";
import { controlOf, entry } from "../controls.js";
import { ask } from "../dialog.js";
import { fill, h } from "../dom.js";
import { count, moment, number, shortCell } from "../format.js";
import { LABELS } from "../labels.js";
import { caution, problem, success, warnings } from "../messages.js";
import { guarded, keepFresh, whenChanged } from "../tasks.js";
import { badge, card, empty, link, muted, table } from "../widgets.js";
import { shownCell } from "./rows.js";
import { rowSource } from "./source.js";

const N_ROWS = 20;
const MOST_COLUMNS = 50;
const EVERY_MS = 5000;

export function labelsCard({ name, id_column }, model, changed) {
  if (!id_column) return card("Send true answers", null, muted("They are matched to rows by an id. Set “", LABELS.id_column, "” under ", link("monitors", `${name}/settings`, "Settings"), " first."));
  const [status, next] = [h(".status"), h(".status")];
  const source = rowSource("Drop true answers here", () => fill(status));
  async function send() {
    const sent = await call("POST", `monitors/${name}/labels`, source.read().options());
    const { n_labels, n_matched, n_unmatched } = sent;
    await changed();
    const kept = n_unmatched > 0 && ` ${n_matched ? "The rest are" : `Check that ${id_column} has the ids that the rows were sent with. The answers are`} kept, for rows that may yet come.`;
    return [(n_labels && !n_unmatched ? success : caution)(`Of ${count(n_labels, "answer")}, ${n_matched ? number(n_matched) : "none"} matched a row.`, kept), warnings(sent)];
  }
  async function makeDataset() {
    const { version } = await get(`monitors/${name}/report`, { n_windows: 1 });
    const [served, dataset] = await Promise.all([get(`models/${name}:${version}`).catch(nullOn(404)), post(`monitors/${name}/datasets`, {})]);
    const retrain = served && [" ", link("models", `${served.id}/versions/${dataset.id}`, "Train the next version"), ` on it, from version ${version}, which is now served.`];
    return success("Made ", link("datasets", dataset.id, dataset.name), `, of ${count(dataset.n_rows, "row")}.`, retrain);
  }
  return [
    card("Send true answers", `A table with the columns ${id_column} and ${model?.target ?? "the target"}. Sending one twice does no harm.`,
      source.element, h(".actions", {}, h("button.primary", { onclick: guarded(status, send) }, "Send the answers")), status),
    card("Learn from them", ["Once, here; or again and again, by ", link("pipelines", name, "a pipeline"), "."],
      h(".actions", {}, h("button", { onclick: guarded(next, makeDataset) }, "Make a dataset of the answered rows")), next),
  ];
}

export function loggedRowsCard(name, signal, changed) {
  const [place, status, outage, search] = [h(".stack"), h(".status"), h(".status"), entry("row_id", { placeholder: "Any" })];
  const idOf = () => controlOf(search).value.trim() || null;
  let asked = { id: null, nPages: 1 };

  const show = whenChanged(place, ({ id, items, hasMore }) => {
    if (!items.length) return empty(id ? "No row has this id." : "No rows yet.");
    const names = [...new Set(items.flatMap(({ row }) => Object.keys(row)))].slice(0, MOST_COLUMNS);
    const truthOf = ({ label, prediction, probabilities }) => (label == null ? "–" : [shortCell(label), Boolean(probabilities) && label !== prediction && [" ", badge("wrong", "failed")]]);
    const rows = items.map((item) => [shownCell(item.id), moment(item.logged_at), item.version, shortCell(item.prediction), truthOf(item), ...names.map((column) => shownCell(item.row[column]))]);
    const older = () => load({ id, nPages: asked.nPages + 1 });
    return [
      table("logged rows", ["Id", "When", "Version", "Predicted", "True", ...names], rows, { grid: true, most: Infinity }),
      h(".actions", {}, hasMore && h("button.small", { onclick: guarded(status, older) }, "Show older"), muted(`${hasMore ? "The newest" : "In all,"} ${count(items.length, "row")}${id ? ` of ${id}` : ""}.`)),
    ];
  });
  async function load(question = asked) {
    asked = question;
    const found = await pages(`monitors/${name}/rows`, { id: question.id, limit: N_ROWS }, question.nPages);
    if (asked === question) show({ id: question.id, ...found });
  }
  async function erase() {
    const id = idOf();
    if (!id) throw new Error(`${LABELS.row_id}: give the one whose rows to erase.`);
    if (!(await ask(`Erase the rows of ${id}?`, h("p", {}, "Its true answer goes too, and the report forgets them. This cannot be undone."), "Erase"))) return;
    const { n_rows, n_labels, ...left } = await call("DELETE", `monitors/${name}/rows`, { query: { id } });
    await Promise.all([load(), changed()]);
    const holders = left.datasets.map((dataset) => h("li", {}, link("datasets", dataset.id, dataset.name)));
    const told = n_rows + n_labels ? success(`Erased ${count(n_rows, "row")} and ${count(n_labels, "answer")}.`) : caution(`Nothing was erased: the monitor has no row or answer of ${id}. Check its spelling.`);
    return [told, warnings(left), holders.length > 0 && h("ul", {}, holders)];
  }
  load().catch((error) => fill(outage, problem(error)));
  keepFresh(place, signal, outage, EVERY_MS, load);
  const form = h("form.inline", { onsubmit: guarded(status, () => load({ id: idOf(), nPages: 1 })) },
    search, h("button", {}, "Look up"), h("button.danger", { type: "button", onclick: guarded(status, erase) }, "Erase this id"));
  return card("Newest rows", null, form, status, outage, place);
}
