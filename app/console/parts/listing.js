import { pages } from "../api.js";
import { h } from "../dom.js";
import { guarded, keepFresh, whenChanged } from "../tasks.js";
import { empty, table } from "../widgets.js";

/** A list that follows the service while it is open. `rowOf` gives false for an item to leave out. */
export async function listing(section, signal, { query, headers, rowOf, whenEmpty, every = 5000 }) {
  const [place, status] = [h("section.card"), h(".status")];
  let [nPages, nAsked] = [1, 0];
  const older = guarded(status, () => ((nPages += 1), load()));
  const show = whenChanged(place, ({ items, hasMore }) => [
    items.length ? table(section.split("/").at(-1), headers, items.map(rowOf).filter(Boolean), { most: Infinity }) : empty(whenEmpty),
    hasMore && h("", {}, h("button", { onclick: older }, "Show older")),
  ]);
  async function load() {
    const turn = ++nAsked;
    const listed = await pages(section, query, nPages);
    if (turn === nAsked) show(listed);
  }
  await load();
  keepFresh(place, signal, status, every, load);
  return { element: [status, place], load };
}
