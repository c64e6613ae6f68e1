// Many rows' predictions: a file's at once, and a stored dataset's by a job, whatever its size.

import { post, request } from "../api.js";
import { h } from "../dom.js";
import { firstRows, save, stemOf } from "../downloads.js";
import { number, thresholdOf } from "../format.js";
import { warnings } from "../messages.js";
import { card, table } from "../widgets.js";

const N_SHOWN = 10;
const MOST_COLUMNS = 60;
const IS_ADDED = /^(prediction$|probability_|interval_|segment_name$|reason_\d)/;

export async function predictRows({ model, path, signal: left }, rows, extras, destination, signal) {
  if (rows.dataset) {
    const job = await post("jobs", { kind: "score", model_id: model.id, dataset_id: rows.dataset.id, ...extras, destination });
    if (!signal.aborted && !left.aborted) location.hash = `#/jobs/${job.id}`;
    return null;
  }
  if (destination) throw new Error("Only a stored dataset's predictions can be written to a connection. Upload the file under Datasets, or choose no connection.");
  const response = await request("POST", `${path}/predict`, { ...rows.options(extras), headers: { Accept: "text/csv" }, signal });
  const [notices, texts] = ["PTaRL-Notices", "PTaRL-Warnings"].map((name) => JSON.parse(response.headers.get(name)));
  const at = model.task === "binary" ? `, at the threshold ${number(extras.threshold ?? thresholdOf(model))}` : "";
  return preview(await response.blob(), { notices, warnings: texts ?? [] }, rows.name, at);
}

async function preview(blob, told, name, at) {
  const [header = [], ...rows] = await firstRows(blob, N_SHOWN + 1);
  const isAdded = (i) => IS_ADDED.test(header[i]);
  const order = [...header.keys()].filter((i) => !/^(segment|leans_to)_index$/.test(header[i])).toSorted((a, b) => isAdded(b) - isAdded(a)).slice(0, MOST_COLUMNS);
  const shown = (row) => order.map((i) => (isAdded(i) && /^-?\d+\.\d{5,}(e-?\d+)?$/.test(row[i]) ? number(Number(row[i])) : row[i]));
  return card("Predictions", `The first rows of ${name}${at}. The download has them all.`,
    warnings(told),
    h(".actions", {}, h("button.primary", { onclick: () => save(blob, `${stemOf(name)} predictions`, "csv") }, "Download CSV")),
    table("predictions", order.map((i) => header[i]), rows.map(shown), { grid: true }),
  );
}
