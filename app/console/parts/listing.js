import { pages } from "../api.js";
import { h } from "../dom.js";
import { guarded, keepUp, whenChanged } from "../tasks.js";
import { empty, table } from "../widgets.js";

/** A list that follows the service while it is open. `rowOf` gives null for an item to leave out. */
export async function listing(section, signal, { headers, rowOf, whenEmpty, every = 5000 }) {
  const [place, status] = [h("section.card"), h(".status")];
  let nPages = 1;
  const older = guarded(status, () => ((nPages += 1), load()));
  const show = whenChanged(place, ({ items, hasMore }) => [
    items.length ? table(section, headers, items.map(rowOf).filter(Boolean), { most: Infinity }) : empty(whenEmpty),
    hasMore && h("", {}, h("button", { onclick: older }, "Show older")),
  ]);
  async function load() {
    const asked = nPages;
    const listed = await pages(section, {}, asked);
    if (asked === nPages) show(listed);
  }
  await load();
  setTimeout(() => keepUp(signal, status, every, load), every);
  return [status, place];
}
