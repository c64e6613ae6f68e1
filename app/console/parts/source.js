// Rows to work on: a dropped file, or a stored dataset.

import { pages, withFile } from "../api.js";
import { choice, controlOf } from "../controls.js";
import { fill, h } from "../dom.js";
import { count, moment } from "../format.js";
import { details } from "../widgets.js";
import { dropZone, TABLES } from "./drop.js";
import { readingOptions } from "./reading.js";

const N_PAGES = 4;

/** `changed` is called whenever the rows, or the way to read them, become others. */
export function rowSource(title, changed) {
  const [picker, reading, chosen] = [choice("dataset_id", [["", "None"]]), readingOptions({}, { toPredict: true }), h("p.status", { role: "status" })];
  const list = controlOf(picker);
  let [file, datasets] = [null, []];
  const dataset = () => datasets.find(({ id }) => id === list.value);

  function take(dropped) {
    file = dropped;
    if (file) list.value = "";
    const name = (file ?? dataset())?.name;
    fill(chosen, name && ["Chosen: ", h("strong", {}, name)]);
    how.hidden = Boolean(dataset());
    changed();
  }
  async function offerDatasets() {
    datasets = (await pages("datasets", {}, N_PAGES)).items;
    list.append(...datasets.map(({ id, name, n_rows, created_at }) => h("option", { value: id }, `${name} (${count(n_rows, "row")}, ${moment(created_at)})`)));
  }
  const how = details("How to read the file", reading.element);
  how.addEventListener("input", () => changed());
  list.addEventListener("change", () => take(null));
  offerDatasets().catch(() => (picker.hidden = true)); // as for a key that may only predict

  /** What is chosen now. `options(fields)` sends it in a request. */
  function read() {
    if (!file && !dataset()) throw new Error("Drop a file, or choose a dataset, first.");
    const stored = dataset();
    const options = (fields) => (stored ? { json: { dataset_id: stored.id }, query: fields } : withFile(file, { ...reading.changes(), ...fields }));
    return { name: (stored ?? file).name, dataset: stored, options };
  }
  return { element: h(".stack", {}, h(".source", {}, dropZone(title, TABLES, take), picker), chosen, how), read };
}
