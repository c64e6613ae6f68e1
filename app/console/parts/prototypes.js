import { card, fill, h, muted } from "../dom.js";
import { cell, number, percent } from "../format.js";

const AT_FIRST = 10;
const isExtreme = ({ kind }) => kind === "extreme";

export function prototypeCards(model, prototypes, tryRow) {
  const sorted = prototypes.toSorted((a, b) => isExtreme(a) - isExtreme(b) || b.used - a.used || b.row_share - a.row_share || b.share - a.share);
  const tilesOf = (list) => list.map((prototype) => tile(model, prototype, tryRow));
  const tiles = h(".tiles", {}, tilesOf(sorted.slice(0, AT_FIRST)));
  const showAll = () => (fill(tiles, tilesOf(sorted)), more.remove());
  const more = sorted.length > AT_FIRST && h("button", { onclick: showAll }, `Show all ${sorted.length}`);
  return card("Prototypes", "Every prediction is a mix of their outputs. A row belongs to the one that it weighs most.", tiles, more);
}

export function outputOf({ classes, link }, output) {
  if (!classes) return number(({ log: Math.exp, log1p: Math.expm1 }[link] ?? Number)(output[0]));
  const top = Math.max(...output);
  const probability = 1 / output.reduce((sum, logit) => sum + Math.exp(logit - top), 0);
  // Of two classes always the second, so that the cards can be compared at a glance.
  if (classes.length === 2) return `${percent(output[1] === top ? probability : 1 - probability)} ${cell(classes[1])}`;
  return `${percent(probability)} ${cell(classes[output.indexOf(top)])}`;
}

function tile(model, prototype, tryRow) {
  const { index, name, kind, used, share, row_share, outcome, features, rule, note, typical_row } = prototype;
  const size = row_share === 0 ? "no rows of its own" : `${percent(row_share ?? share)} of rows`;
  const top = [
    h(".spread", {}, h("span.muted", {}, `P${index}`), h("span.badge", {}, used || isExtreme(prototype) ? size : "unused")),
    h("h3", {}, name),
  ];
  if (!used && !isExtreme(prototype)) return h("article.tile.unused", {}, top, note ?? "Almost no row has weight on it.");
  return h(kind === "extreme" ? "article.tile.extreme" : "article.tile", {},
    top,
    h("p", {}, h("span.muted", {}, "Output "), h("span.figure", {}, outputOf(model, prototype.output))),
    muted(`${percent(share)} of all weight. `, outcome && outcomeOf(outcome, prototype.described_rows)),
    h("ul", {}, features.slice(0, 3).map(trait)),
    rule && h("", {}, h("code", {}, rule.text), muted(`Precision ${percent(rule.precision)}, coverage ${percent(rule.coverage)}`)),
    note && muted(note),
    typical_row && h("", {}, h("button.small", { onclick: () => tryRow(typical_row), "aria-label": `Try a typical row of P${index}` }, "Try a typical row")),
  );
}

function outcomeOf({ mean, low, high, classes }, described) {
  const whose = described === "highest_on_it" ? "The rows highest on it" : "Its rows";
  if (!classes) return `${whose} average ${number(mean)}, mostly ${number(low)} to ${number(high)}.`;
  const commonest = Object.entries(classes).sort((a, b) => b[1] - a[1]).slice(0, 2);
  return `${whose}: ${commonest.map(([label, share]) => `${percent(share)} ${label}`).join(", ")}.`;
}

function trait({ name, value, overall, share, overall_share }) {
  const short = (x) => (typeof x === "number" && !Number.isInteger(x) ? number(x) : cell(x));
  const contrast = share == null ? `usually ${short(overall)}` : `${percent(share)}, usually ${percent(overall_share)}`;
  return h("li", {}, `${name} `, h("strong", {}, short(value)), " ", h("span.muted", {}, `(${contrast})`));
}
