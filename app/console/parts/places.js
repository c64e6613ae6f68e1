// A table, a query or a file, in one of the connections that the operator has named.

import { get, nullOn, post } from "../api.js";
import { choice, controlOf, entry, field, group, refuse } from "../controls.js";
import { h } from "../dom.js";
import { LABELS } from "../labels.js";
import { guarded } from "../tasks.js";
import { card } from "../widgets.js";

const MODES = [["", "Replace it, if ptarl made it"], ["replace", "Replace it, whoever made it"], ["append", "Add rows to the table"]];

export const getConnections = async () => (await get("connections").catch(nullOn(403)))?.items ?? [];
export const placeName = ({ connection, table, path }) => `${table ?? path ?? "a query"} in ${connection}`;

/** `none` words the choice of no connection, for which `read` gives null. What `now` has beside these fields is kept. */
export function placeFields(title, connections, { now, none, writes } = {}) {
  const names = new Set([...connections.filter(({ write }) => write || !writes).map(({ name }) => name), now?.connection].filter(Boolean));
  const fields = {
    connection: choice("connection", [Boolean(none) && ["", none], ...names], now?.connection),
    table: entry("table", { value: now?.table }, writes ? "Its name, or schema.name." : "Its name; or leave it empty, and give a query."),
    path: entry("path", { value: now?.path }, writes ? "It ends in .parquet or .csv." : "A file, or a folder of Parquet files."),
    ...(writes ? { mode: choice("mode", MODES, now?.mode) } : { query: field(LABELS.query, h("textarea", { name: "query", rows: 2 }, now?.query), "One SELECT.") }),
  };
  fields.query?.classList.add("wide");
  const valueOf = (name) => (!fields[name].hidden && controlOf(fields[name]).value.trim()) || null;
  function update() {
    const isBucket = connections.find(({ name }) => name === valueOf("connection"))?.kind === "s3";
    for (const [name, one] of Object.entries(fields).slice(1)) one.hidden = !valueOf("connection") || (name !== "mode" && isBucket !== (name === "path"));
  }
  function read() {
    const place = { ...now, ...Object.fromEntries(Object.keys(fields).map((name) => [name, valueOf(name)])) };
    if (!place.connection) return null;
    if (!place.table && !place.path && !place.query) refuse(controlOf(fields.path.hidden ? fields.table : fields.path), "give one");
    return place;
  }
  fields.connection.addEventListener("change", update);
  update();
  return { element: group(title, Object.values(fields)), read };
}

export function importFromCard(connections) {
  const [status, source] = [h(".status"), placeFields("Where the rows are", connections)];
  async function start() {
    const job = await post("jobs", { kind: "import", source: source.read() });
    if (status.isConnected) location.hash = `#/jobs/${job.id}`;
  }
  return card("Import from a connection", null,
    h("form.stack", { onsubmit: guarded(status, start) }, source.element, h(".actions", {}, h("button.primary", {}, "Import it")), status));
}
