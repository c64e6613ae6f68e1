// A control for each of a model's columns.

import { call } from "../api.js";
import { field } from "../controls.js";
import { fill, h } from "../dom.js";
import { cell } from "../format.js";
import { details } from "../widgets.js";

const AT_FIRST = 24;
const MOST_CHOICES = 300;
const PLAIN_NUMBER = /^-?\d+(\.\d+)?(e[+-]?\d{1,2})?$/i;
let nLists = 0;

/** The columns that matter most come first. */
export function byImportance({ features, feature_importance }) {
  const ranks = new Map(feature_importance?.map(({ name }, rank) => [name, rank]));
  return features.toSorted((a, b) => (ranks.get(a.name) ?? ranks.size) - (ranks.get(b.name) ?? ranks.size));
}

export function rowForm(page) {
  const entries = byImportance(page.model).map((column) => ({ column, ...(column.type === "categorical" && !column.optional ? category : typed)(column) }));
  const fields = (some) => h(".fields.narrow", {}, some.map(({ element }) => element));
  const [first, rest] = [entries.slice(0, AT_FIRST), entries.slice(AT_FIRST)];
  const more = rest.length > 0 && details(`${rest.length} more columns`, fields(rest));
  if (more) more.addEventListener("toggle", () => offerCategories(page, rest), { once: true });
  offerCategories(page, first);
  return {
    element: [fields(first), more],
    read: () => Object.fromEntries(entries.map(({ column, read }) => [column.name, read()])),
    write: (row) => entries.forEach(({ column, write }) => write(Object.hasOwn(row, column.name) ? row[column.name] : null)),
  };
}

function typed({ name, type, unit, optional }) {
  const input = h(type === "text" ? "textarea" : "input", { placeholder: optional ? "a new one" : "missing", autocomplete: "off" });
  const element = field(name, input, unit && `In ${unit}`);
  element.classList.toggle("wide", type === "text");
  // What is not a plain number goes as text, and the service reads it or says why not.
  const valueOf = (text) => (type === "numeric" && PLAIN_NUMBER.test(text) ? Number(text) : text || null);
  return { element, read: () => valueOf(input.value.trim()), write: (value) => (input.value = value ?? "") };
}

/** A list of the categories. Where the model cannot list them all, they are typed, with hints. */
function category(column) {
  const [list, element] = [h("select"), h("")];
  let [known, byHand] = [[], null];
  const read = () => (byHand ? byHand.read() : JSON.parse(list.value));
  function write(value) {
    if (byHand) return byHand.write(value);
    const option = (label) => h("option", { value: JSON.stringify(label), selected: label === value }, label === null ? "(missing)" : cell(label));
    list.replaceChildren(...[...new Set([...known, value, null])].map(option));
  }
  function offer(values, areAll) {
    const value = read();
    known = values.toSorted((a, b) => cell(a).localeCompare(cell(b), undefined, { numeric: true }));
    if (!areAll) {
      const hints = h("datalist", { id: `categories-${++nLists}` }, known.map((label) => h("option", { value: cell(label) })));
      fill(element, (byHand = typed(column)).element, hints);
      element.querySelector("input").setAttribute("list", hints.id);
    }
    write(value);
  }
  fill(element, field(column.name, list));
  write(null);
  return { element, read, write, offer };
}

/** What-if runs over the model's own categories, so this needs no dataset, and no admin's key. */
async function offerCategories({ model, path, signal }, entries) {
  const json = { rows: [Object.fromEntries(model.features.map(({ name }) => [name, null]))] };
  for (const { column, offer } of entries.filter((entry) => entry.offer)) {
    const query = { column: column.name, n_points: MOST_CHOICES + 1 };
    const reply = await call("POST", `${path}/what-if`, { json, query, signal }).catch(() => null);
    const values = reply?.curves[0].points.map(({ value }) => value).filter((value) => value !== null);
    const hasRare = reply?.warnings.some((text) => text.endsWith("too few rows to name."));
    offer(values ?? [], values?.length <= MOST_CHOICES && !hasRare);
  }
}
