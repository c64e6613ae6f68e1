// Labelled controls. One that is made by an API field's name takes that field's label.

import { h, reveal } from "./dom.js";
import { labelOf, NAME_RULE } from "./labels.js";

const BOUNDS = [["min", "at least", (a, b) => a >= b], ["above", "above", (a, b) => a > b], ["max", "at most", (a, b) => a <= b], ["below", "below", (a, b) => a < b]];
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

export const choice = (name, options, chosen, hint) => field(labelOf(name), select(options, chosen, { name }), hint);
export const entry = (name, attributes, hint) => field(labelOf(name), h("input", { name, autocomplete: "off", ...attributes }), hint);
export const amount = (name, attributes, hint) => entry(name, { inputmode: "decimal", ...attributes }, hint); // a browser hides what it cannot read in a number's field
export const tick = (name, checked, hint) => entry(name, { type: "checkbox", checked: Boolean(checked) }, hint);
export const group = (title, ...fields) => h("fieldset", {}, h("legend", {}, title), h(".fields", {}, fields));

export const controlOf = (field) => field.querySelector("input, select, textarea");

/** Throws, with the focus on the control. */
export function refuse(control, cause) {
  reveal(control);
  throw new Error(`${control.ariaLabel}: ${cause}.`);
}

/** What is wrong with an `amount`'s text, by its `required`, `step`, and bounds `min`, `above`, `max` and `below`. */
export function faultOf(control) {
  const text = control.value.trim();
  if (!text) return control.required && "give a number";
  const value = Number(text);
  if (!/^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text) || !Number.isFinite(value)) return `“${text}” is not a plain number, such as 20 or 0.5`;
  if (control.step && !Number.isInteger(value)) return "it should be a whole number";
  const broken = BOUNDS.find(([name, , holds]) => control.hasAttribute(name) && !holds(value, Number(control.getAttribute(name))));
  return broken && `it should be ${broken[1]} ${control.getAttribute(broken[0])}`;
}

/** Null if it is empty or absent. While someone types, `focuses` is false. */
export function numberIn(control, focuses = true) {
  const fault = control && faultOf(control);
  if (fault && focuses) refuse(control, fault);
  if (fault) throw new Error(`${control.ariaLabel}: ${fault}.`);
  return control?.value.trim() ? Number(control.value) : null;
}

/** A model's or an alias's name, checked here because it may become part of a path. */
export function nameOf(field) {
  const control = controlOf(field);
  const name = control.value.trim();
  if (name ? /^[A-Za-z0-9][\w.-]{0,99}$/.test(name) : !control.required) return name || null;
  return refuse(control, NAME_RULE);
}
