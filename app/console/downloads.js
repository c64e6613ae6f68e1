// Files are fetched and then saved, since a plain link cannot send a key.

import { request } from "./api.js";

const ENDINGS = /(\.[a-z]{2,7})?(\.gz|\.zip)?$/i;

export const stemOf = (filename) => filename.replace(ENDINGS, "");
export const modelStem = ({ name, version, target, algorithm }) => (name ? `${name}-v${version}` : `${target}-${algorithm}`);

export function save(blob, stem, ending) {
  const href = URL.createObjectURL(blob);
  const words = stem.slice(0, 150).match(/[\p{L}\p{M}\p{N}_]+/gu) ?? ["ptarl"];
  Object.assign(document.createElement("a"), { href, download: `${words.join("-")}.${ending}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export async function download(path, stem, ending, query) {
  save(await (await request("GET", path, { query })).blob(), stem, ending);
}

/** Text that a spreadsheet would run as a formula gets an apostrophe, as in the service's own CSV. */
export function saveRows(rows, stem) {
  const quoted = (text) => `"${text.replace(/^(?=\s*[=+\-@]|[\t\r\n])/, "'").replaceAll('"', '""')}"`;
  const lines = rows.map((row) => `${row.map((value) => (typeof value === "string" ? quoted(value) : (value ?? ""))).join(",")}\r\n`);
  save(new Blob(lines, { type: "text/csv" }), stem, "csv");
}

/** The first rows of a CSV file that the service wrote. */
export async function firstRows(blob, nRows) {
  const rows = [[]];
  for (const [, quoted, bare, end] of (await blob.slice(0, 2 ** 20).text()).matchAll(/(?:"((?:[^"]|"")*)"|([^",\r\n]*))(,|\r?\n)/gy)) {
    rows.at(-1).push(quoted?.replaceAll('""', '"') ?? bare);
    if (end !== "," && rows.push([]) > nRows) break;
  }
  return rows.slice(0, -1);
}
