// Labelled controls. One that is made by an API field's name takes that field's label.

import { h } from "./dom.js";
import { LABELS, NAME_RULE } from "./labels.js";

let nHints = 0;

export function field(label, control, hint) {
  const note = hint && h("span.hint", { id: `hint-${++nHints}` }, hint);
  if (note) control.setAttribute("aria-describedby", note.id);
  control.ariaLabel = label; // else a select's options would count as part of its label
  const isBox = control.type === "checkbox";
  return h(isBox ? ".field.box" : ".field", {}, h("label", {}, isBox ? [control, label] : [label, control]), note);
}

/** `options` are values, or [value, label, disabled]. */
export function select(options, chosen, attributes = {}) {
  const lists = options.filter((option) => option !== false).map((option) => (Array.isArray(option) ? option : [option, option]));
  return h("select", attributes, lists.map(([value, label, disabled]) => h("option", { value, selected: value === chosen, disabled }, label)));
}

export const choice = (name, options, chosen, hint) => field(LABELS[name], select(options, chosen, { name }), hint);
export const entry = (name, attributes, hint) => field(LABELS[name], h("input", { name, autocomplete: "off", ...attributes }), hint);
export const amount = (name, attributes, hint) => entry(name, { type: "number", step: "any", ...attributes }, hint);
export const tick = (name, checked, hint) => entry(name, { type: "checkbox", checked: Boolean(checked) }, hint);
export const group = (title, ...fields) => h("fieldset", {}, h("legend", {}, title), h(".fields", {}, fields));

export const controlOf = (field) => field.querySelector("input, select, textarea");
export const numberOf = (text) => (text == null || text === "" ? null : Number(text));

/** A model's or an alias's name, checked here because it may become part of a path. */
export function nameOf(field) {
  const control = controlOf(field);
  const name = control.value.trim();
  if (name ? /^[A-Za-z0-9][\w.-]{0,99}$/.test(name) : !control.required) return name || null;
  control.focus();
  throw new Error(`${control.ariaLabel}: ${NAME_RULE}.`);
}
