// Every string becomes a text node, so no column name or cell is ever read as markup.

export function h(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name || "div");
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(key, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

export const muted = (...text) => h("p.muted.small", {}, text);
export const empty = (...text) => h("p.empty", {}, text);
export const badge = (status) => h(`span.badge.${status}`, {}, status);
export const problem = (error) => h("p.notice.error", { role: "alert" }, error.message);
export const warnings = (list) => list.map((text) => h("p.notice", {}, text));
export const field = (label, control) => h("label.field", {}, label, control);
export const link = (section, id, ...text) => h("a", { href: `#/${section}/${id}` }, text);

export function card(title, note, ...children) {
  return h("section.card", { "aria-label": title }, h("", {}, h("h2", {}, title), note && muted(note)), children);
}

export function heading(title, note, ...actions) {
  document.title = `${title} · ptarl`;
  return h(".spread", {}, h("", {}, h("h1", {}, title), h("p.muted", {}, note)), h(".actions", {}, actions));
}

export function table(label, headers, rows) {
  const head = h("tr", {}, headers.map((name) => h("th", { scope: "col" }, name)));
  const body = rows.map((row) => h("tr", {}, row.map((cell) => h("td", {}, cell))));
  const region = { tabindex: 0, role: "group", "aria-label": `Table of ${label}` };
  return h(".scroll", region, h("table", {}, h("thead", {}, head), h("tbody", {}, body)));
}

/** `options` are values, or [value, label] pairs. */
export function select(options, chosen, attributes = {}) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  return h("select", attributes, pairs.map(([value, label]) => h("option", { value, selected: value === chosen }, label)));
}

/** A part of a page that loads by itself, so that its failure spoils no other. */
export function later(build) {
  const place = h(".stack", {}, h("p.loading", { role: "status" }, "Loading…"));
  build().then(
    (content) => (fill(place, content).hidden = !place.firstChild),
    (error) => fill(place, problem(error)),
  );
  return place;
}

/** A handler that runs once at a time, and shows its failure in `status`. */
export function guarded(status, action) {
  return async (event) => {
    event.preventDefault();
    const button = event.submitter ?? event.currentTarget;
    if (button.ariaDisabled === "true") return;
    button.ariaDisabled = "true"; // `disabled` would drop the keyboard's focus
    fill(status);
    try {
      await action(event);
    } catch (error) {
      fill(status, problem(error));
    }
    button.ariaDisabled = "false";
  };
}
