import { colourOf } from "../charts.js";
import { h } from "../dom.js";
import { cell, count, largestFirst, number, percent, positiveOf, shareOf, shortCell } from "../format.js";
import { card, details, meter, muted } from "../widgets.js";

const AT_FIRST = 12;
const LINKS = { log: Math.exp, log1p: Math.expm1 };

// "53% 4" would read as two figures.
const ofClass = (share, label) => `${percent(share)}${/^-?\d/.test(label) ? " class" : ""}\u00a0${cell(label)}`;
const shareOfRows = ({ row_share, share }) => row_share ?? share;
export const bySize = (prototypes) => prototypes.toSorted((a, b) => shareOfRows(b) - shareOfRows(a) || b.share - a.share);

/** Its name, with the colour that it has everywhere. */
export const tag = ({ index, name }, after) => h("span.tag", {}, h("span.dot", { style: `background: ${colourOf(index)}` }), name, after);

export function prototypeCards(model, prototypes, tryRow) {
  const sorted = bySize(prototypes);
  const main = sorted.filter((prototype) => prototype.used && prototype.kind !== "extreme").slice(0, AT_FIRST);
  const others = sorted.filter((prototype) => !main.includes(prototype));
  const has = (wanted) => prototypes.some(({ kind }) => kind === wanted);
  const belongs = `A row belongs to the one ${has("segment") ? "whose rule it meets" : has("class") ? "of its predicted class" : "that it weighs most"}`;
  const tiles = (list) => h(".tiles", {}, list.map((prototype) => tile(model, prototype, tryRow)));
  return card("Who is in my data?", `Each card is a prototype. ${belongs}, and its prediction is a mix of their outputs.`,
    tiles(main), others.length > 0 && details(`${others.length} more: the small, the extreme and the unused`, tiles(others)));
}

export function outputOf(model, output) {
  const { classes, link } = model;
  if (!classes) return number((LINKS[link] ?? Number)(output[0]));
  const top = Math.max(...output);
  // Of two classes always the same one, so that the cards can be compared at a glance.
  const shown = classes.length === 2 ? classes.indexOf(positiveOf(model)) : output.indexOf(top);
  return ofClass(Math.exp(output[shown] - top) / output.reduce((sum, logit) => sum + Math.exp(logit - top), 0), classes[shown]);
}

const shownClass = (model, outcome) => (model.task === "binary" ? positiveOf(model) : largestFirst(outcome.classes)[0][0]);

export function outcomeOf(model, outcome) {
  if (!outcome?.classes) return number(outcome?.mean);
  return ofClass(shareOf(outcome.classes, shownClass(model, outcome)), shownClass(model, outcome));
}

function tile(model, prototype, tryRow) {
  const { index, name, outcome, features, rule, note, typical_row, described_rows, n_rows, kind } = prototype;
  const share = shareOfRows(prototype);
  const traits = features.filter((trait) => trait.share != null || trait.value !== trait.overall).slice(0, 3); // a median that is the usual one tells nothing
  const rows = n_rows == null ? "rows" : count(n_rows, "row");
  const whose = described_rows === "highest_on_it" ? `the ${rows} highest on it` : `its ${rows}`;
  const interval = outcome?.classes ? shareOf(outcome.intervals ?? {}, shownClass(model, outcome)) : outcome?.interval;
  const doubt = Array.isArray(interval) && ` (95% interval ${interval.map((end) => (model.classes ? percent : number)(end)).join(" to ")})`;
  const spread = outcome?.low != null && `, mostly ${number(outcome.low)} to ${number(outcome.high)}`;
  return h("article.tile", { "aria-label": name },
    h("h3", {}, tag(prototype)),
    h(".share", {}, meter(share, colourOf(index)), h("span.small", {}, share === 0 ? "no rows of its own" : `${percent(share)} of rows`)),
    h("", {},
      h("span.figure", {}, outcome ? outcomeOf(model, outcome) : outputOf(model, prototype.output)),
      muted(outcome ? [`${model.classes ? "" : "Mean "}${model.target} in ${whose}`, doubt, spread, `. Its output is ${outputOf(model, prototype.output)}.`] : "Its output."),
    ),
    rule && rule.text !== name && h(".rule", {}, h("p", {}, rule.text),
      kind !== "segment" && rule.precision != null && rule.coverage != null && muted(`${percent(rule.precision)} of the rows that meet this are its own, and ${percent(rule.coverage)} of its own meet it.`)),
    traits.length > 0 && h("ul", {}, traits.map(trait)),
    note && muted(note.replaceAll("`", "")),
    typical_row && h("button.small", { onclick: () => tryRow(typical_row), "aria-label": `Try a typical row of ${name}` }, "Try a typical row"),
  );
}

function trait({ name, value, overall, share, overall_share }) {
  const contrast = share == null ? `usually ${shortCell(overall)}` : `${percent(share)}, usually ${percent(overall_share)}`;
  return h("li", {}, `${name} `, h("strong", {}, shortCell(value)), " ", h("span.muted", {}, `(${contrast})`));
}
