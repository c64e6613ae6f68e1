import { call } from "../api.js";
import { h } from "../dom.js";
import { number } from "../format.js";
import { answerPlace } from "../tasks.js";
import { card, muted, table } from "../widgets.js";
import { byImportance } from "./row_form.js";
import { shownCell } from "./rows.js";

const MOST_COLUMNS = 50;

/** `show` takes the row that was answered, or null while there is none. A search reads the whole dataset, so it waits to be asked. */
export function neighboursCard({ model, path }) {
  if (!model.dataset_id) return null;
  const place = answerPlace();
  const identifiers = model.ignored_columns.filter(({ reason }) => reason === "identifier");
  const names = [...identifiers, ...byImportance(model)].slice(0, MOST_COLUMNS).map(({ name }) => name);

  async function search(json, signal) {
    const [{ neighbours }] = (await call("POST", `${path}/neighbours`, { json, signal })).rows;
    const rows = neighbours.map(({ index, distance, target, row }) =>
      [number(index + 1), distance.toFixed(3), h("strong", {}, shownCell(target)), ...names.map((name) => shownCell(row[name]))]);
    return [table("similar rows", ["Row", "Distance", model.target, ...names], rows, { grid: true }), muted("A distance runs from 0, for a row that the model cannot tell from this one, to 1.")];
  }
  function show(asked) {
    const find = () => place.show((signal) => search(asked.json, signal), "Searching…");
    place.clear(asked && h("", {}, h("button", { onclick: find }, "Find similar rows")));
  }
  return { element: card("Which real rows are like it?", "From the dataset that the model was trained on, with their true answers.", place.element), show };
}
