// Many rows' predictions: a file's at once, and a stored dataset's by a job, whatever its size.

import { post, request } from "../api.js";
import { h } from "../dom.js";
import { firstRows, save, stemOf } from "../downloads.js";
import { number } from "../format.js";
import { warnings } from "../messages.js";
import { card, table } from "../widgets.js";

const N_SHOWN = 10;
const MOST_COLUMNS = 60;
const IS_ADDED = /^(prediction$|probability_|interval_|segment_name$)/;

const namesOf = (columns) => columns.map(({ name }) => name);

export async function predictRows({ model, path, signal: left }, rows, { extras, copies, keep }, signal) {
  if (rows.dataset) {
    const names = [...(copies ? namesOf(rows.dataset.columns) : []), keep];
    const job = await post("jobs", { kind: "score", model_id: model.id, dataset_id: rows.dataset.id, ...extras, keep: names });
    if (!signal.aborted && !left.aborted) location.hash = `#/jobs/${job.id}`;
    return null;
  }
  function send(columns) {
    const names = copies ? namesOf(columns) : [];
    // A form has room for few fields, so only a name with a comma gets one of its own.
    const fields = [keep, names.filter((name) => !name.includes(",")).join(), ...names.filter((name) => name.includes(","))];
    return request("POST", `${path}/predict`, { ...rows.options({ ...extras, keep: fields.filter(Boolean) }), headers: { Accept: "text/csv" }, signal });
  }
  // The training table's identifiers and entity are worth copying, but this file need not have them.
  const identifiers = model.ignored_columns.filter(({ reason }) => reason === "identifier");
  const instead = (columns) => (error) => (error.message.startsWith("`keep` names") ? send(columns) : Promise.reject(error));
  const response = await send([...identifiers, ...model.features]).catch(instead(model.features)).catch(instead(model.features.filter(({ optional }) => !optional)));
  return preview(await response.blob(), JSON.parse(response.headers.get("PTaRL-Warnings") ?? "[]"), rows.name);
}

async function preview(blob, told, name) {
  const [header = [], ...rows] = await firstRows(blob, N_SHOWN + 1);
  const isAdded = (i) => IS_ADDED.test(header[i]);
  const order = [...header.keys()].filter((i) => header[i] !== "segment_index").toSorted((a, b) => isAdded(b) - isAdded(a)).slice(0, MOST_COLUMNS);
  const shown = (row) => order.map((i) => (isAdded(i) && /^-?\d+\.\d{5,}(e-?\d+)?$/.test(row[i]) ? number(Number(row[i])) : row[i]));
  return card("Predictions", `The first rows of ${name}. The download has them all.`,
    warnings(told),
    h(".actions", {}, h("button.primary", { onclick: () => save(blob, `${stemOf(name)} predictions`, "csv") }, "Download CSV")),
    table("predictions", order.map((i) => header[i]), rows.map(shown), { grid: true }),
  );
}
