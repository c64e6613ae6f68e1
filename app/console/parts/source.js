// Rows to work on: a dropped file, or a stored dataset.

import { pages, withFile } from "../api.js";
import { choice, controlOf } from "../controls.js";
import { fill, h } from "../dom.js";
import { datasetName, moment } from "../format.js";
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
    if (file) reading.useFor(file);
    const name = (file ?? dataset())?.name;
    fill(chosen, name && ["Chosen: ", h("strong", {}, name)]);
    how.hidden = Boolean(dataset());
    changed();
  }
  async function offerDatasets() {
    const { items } = await pages("datasets", {}, N_PAGES);
    const added = items.filter((item) => !datasets.some(({ id }) => id === item.id));
    datasets = [...added, ...datasets];
    list.options[0].after(...added.map((item) => h("option", { value: item.id }, `${datasetName(item)}, ${moment(item.created_at)}`)));
  }
  const how = details("How to read the file", reading.element);
  const element = h(".stack", {}, h(".source", {}, dropZone(title, TABLES, take), picker), chosen, how);
  const refresh = () => offerDatasets().catch((error) => (picker.hidden = error.status === 403));
  how.addEventListener("input", () => changed());
  list.addEventListener("change", () => take(null));
  list.addEventListener("focus", refresh);
  refresh();

  async function choose(datasetId) {
    await refresh();
    list.value = datasetId;
    take(null);
  }

  /** What is chosen now. `options(fields)` sends it in a request. */
  function read() {
    if (!file && !dataset()) throw new Error("Drop a file, or choose a dataset, first.");
    const [stored, sent] = [dataset(), file];
    const given = !stored && reading.changes();
    const options = (fields) => (stored ? { json: { dataset_id: stored.id }, query: fields } : withFile(sent, { ...given, ...fields }));
    return { name: (stored ?? file).name, dataset: stored, options };
  }
  return { element, read, choose };
}
