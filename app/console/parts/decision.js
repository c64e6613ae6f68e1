// The threshold and costs that someone is trying on a model. They hold on all its tabs, for as long as the browser's tab.

import { post } from "../api.js";
import { entry, nameOf } from "../controls.js";
import { fill, h } from "../dom.js";
import { cell, positiveOf, thresholdOf } from "../format.js";
import { guarded } from "../tasks.js";

/** `values` has each field's text, and `set(values, origin)` tells every listener but `origin`. */
export function choicesOf({ id }) {
  const key = `ptarl-choices-${id}`;
  const [values, listeners] = [JSON.parse(sessionStorage.getItem(key) ?? "{}"), []];
  function set(changes, origin) {
    sessionStorage.setItem(key, JSON.stringify(Object.assign(values, changes)));
    for (const listener of listeners) if (listener !== origin) listener();
  }
  return { values, set, onChange: (listener) => listeners.push(listener) };
}

/** The one that is being tried, if it is a threshold; else the model's own. */
export function thresholdIn(model, { values: { threshold } }) {
  return threshold?.trim() && threshold >= 0 && threshold <= 1 ? Number(threshold) : thresholdOf(model);
}

export function thresholdBanner({ model, choices, signal }) {
  const [text, status] = [h("p"), h(".status")];
  const name = !model.name && entry("name", { required: true });
  async function save() {
    const json = { name: model.name ?? nameOf(name), threshold: thresholdIn(model, choices) };
    const version = await post(`models/${model.id}/versions`, json);
    if (!signal.aborted) location.hash = `#/models/${version.id}/versions`;
  }
  // The copy is scored again, which takes the model's dataset.
  const form = h("form.inline", { novalidate: true, onsubmit: guarded(status, save) },
    text, model.dataset_id && [name, h("button", {}, "Save as a new version")], h("button", { type: "button", onclick: () => choices.set({ threshold: "" }) }, "Back to the model's"));
  const element = h("section.verdict.stack", { "aria-label": "The threshold that you are trying" }, form, status);
  function update() {
    const threshold = thresholdIn(model, choices);
    element.hidden = threshold === thresholdOf(model);
    fill(text, "Files and rows that you try here are flagged as ", cell(positiveOf(model)), " from a probability of ", h("strong", {}, threshold), `. Callers still get the model's own threshold, ${thresholdOf(model, true)}.`);
  }
  choices.onChange(update);
  update();
  return element;
}
