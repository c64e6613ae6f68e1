import { h } from "./dom.js";

/**
 * `builders` maps each tab's name to [label, build]. A tab is built when it is first opened, and then kept. It gets the `page`,
 * on which `open(tab, given)` goes to another tab, and `onGiven(take)` hears what another tab, or the address, sent.
 */
export function tabs(visit, label, builders, page) {
  const [names, place, panels] = [[...builders.keys()], h(""), new Map()];
  const links = [...builders].map(([name, [title]]) => h("a", { href: `#/${visit.section}/${visit.id}/${name}` }, title));

  function showTab(asked, given) {
    const name = builders.has(asked) ? asked : names[0];
    links.forEach((link, i) => (link.ariaCurrent = names[i] === name ? "page" : null));
    if (!panels.has(name)) {
      const panel = h("");
      const onGiven = (take) => panel.addEventListener("given", ({ detail }) => take(detail));
      panel.append(h(".stack", {}, builders.get(name)[1]({ ...page, open, onGiven })));
      panels.set(name, place.appendChild(panel));
    }
    for (const [tab, panel] of panels) panel.hidden = tab !== name;
    if (given) panels.get(name).dispatchEvent(new CustomEvent("given", { detail: given }));
  }

  function open(name, given) {
    const link = links[names.indexOf(name)];
    location.hash = link.hash;
    showTab(name, given);
    link.focus();
    scrollTo(0, 0);
  }

  showTab(visit.tab, visit.given);
  visit.showTab = showTab;
  return [h("nav.tabs", { "aria-label": label }, links), place];
}
