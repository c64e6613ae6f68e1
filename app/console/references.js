// Links that are named after what they lead to, and that say so when it has been deleted.

import { get, nullOn } from "./api.js";
import { fill, h } from "./dom.js";
import { datasetName, jobTitle, modelName } from "./format.js";
import { link } from "./widgets.js";

const KINDS = {
  ds: ["dataset", datasetName],
  job: ["job", jobTitle],
  mdl: ["model", modelName],
};
const [asked, known] = [new Map(), new Map()];
const kindOf = (id) => KINDS[id.split("_")[0]];

export const forgetReferences = () => (asked.clear(), known.clear());

/** Null if it has been deleted. It is asked for once on each page. */
export function lookUp(id) {
  const keep = (found) => (known.set(id, found), found);
  const forget = (error) => (asked.delete(id), Promise.reject(error));
  if (!asked.has(id)) asked.set(id, get(`${kindOf(id)[0]}s/${id}`).catch(nullOn(404)).then(keep, forget));
  return asked.get(id);
}

export function reference(id, text) {
  const [noun, nameOf] = kindOf(id);
  const place = h("span", {}, text ?? `a ${noun}`);
  const show = (found) => fill(place, found ? link(`${noun}s`, id, text ?? nameOf(found)) : h("span.muted", {}, `a deleted ${noun}`));
  if (known.has(id)) return show(known.get(id)); // at once, so that a redrawn link can keep the focus
  lookUp(id).then(show, () => {}); // else it stays plain text
  return place;
}
