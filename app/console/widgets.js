// The pieces that pages are made of.

import { h } from "./dom.js";

const MOST_COLUMNS_ON_A_PHONE = 3;

export const muted = (...text) => h("p.muted.small", {}, text);
export const empty = (...text) => h("p.empty", {}, text);
export const loading = (text = "Loading…") => h("p.loading", { role: "status" }, text);
export const badge = (text, kind = text) => h(`span.badge.${kind}`, {}, text);
export const link = (section, id, ...text) => h("a", { href: `#/${section}/${id}` }, text);
export const details = (title, ...children) => h("details", {}, h("summary", {}, title), h(".stack", {}, children));
export const joined = (parts, between = " · ") => parts.filter(Boolean).map((part, i) => [i > 0 && between, part]);

/** A bar beside a figure that says the same, so it is hidden from a screen reader. */
export const meter = (share, colour = "var(--accent)") =>
  h("span.meter", { "aria-hidden": "true" }, h("span", { style: `width: ${100 * share}%; background: ${colour}` }));

export function card(title, note, ...children) {
  return h("section.card", { "aria-label": title }, h("", {}, h("h2", {}, title), note && muted(note)), children);
}

export function heading(title, note, ...actions) {
  document.title = `${title} · ptarl`;
  return h(".spread", {}, h(".title", {}, h("h1", {}, title), h("p.muted", {}, note)), h(".actions", {}, actions));
}

export const figure = (name, value, ...notes) =>
  h(".stat", { role: "group", "aria-label": name }, h("span.muted.small", {}, name), h("span.figure", {}, value), notes.map((note) => note && muted(note)));

/** `pairs` are [name, value]; those with no value are left out. */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value != null && value !== false && value !== "");
  return h("dl", {}, given.map(([name, value]) => h("", {}, h("dt", {}, name), h("dd", {}, value))));
}

/** On a phone its rows become cards, unless it is a `grid` of a user's own rows, which scrolls. */
export function table(label, headers, rows, { most = 100, grid = false } = {}) {
  const head = h("tr", {}, headers.map((name) => h("th", { scope: "col" }, name)));
  const line = (row) => h("tr", {}, row.map((cell, i) => h("td", { "data-label": headers[i] }, h("", {}, cell))));
  const kind = grid ? "table.grid" : headers.length > MOST_COLUMNS_ON_A_PHONE ? "table.cards" : "table";
  const region = { tabindex: 0, role: "group", "aria-label": `Table of ${label}` };
  const body = h("tbody", {}, rows.slice(0, most).map(line));
  const box = h(".scroll", region, h(kind, {}, h("thead", {}, head), body));
  if (rows.length <= most) return box;
  box.showAll = () => {
    body.append(...rows.slice(most).map(line));
    box.classList.add("whole");
    more.remove();
  };
  const onclick = () => (box.focus({ preventScroll: true }), box.showAll());
  const more = h("", {}, h("button.small", { type: "button", onclick }, `Show all ${rows.length}`));
  return [box, more];
}
