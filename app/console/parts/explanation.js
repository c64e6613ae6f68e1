// One row's answer, and its reasons.

import { bars, colourOf } from "../charts.js";
import { h } from "../dom.js";
import { cell, largestFirst, number, percent, positiveOf, shareOf, shortCell, signed } from "../format.js";
import { meter, muted, table } from "../widgets.js";
import { outputOf, tag } from "./prototypes.js";

const MOST_BARS = 8;
const LEAST_WEIGHT = 0.005;
const LEAST_WORD_SCORE = 1e-4;
const LONGEST_VALUE = 80;

const section = (title, note, ...content) => h(".reasons", {}, h("h3", {}, title), muted(note), content);

/** `found` is an explanation, or a bare prediction. */
export function explanation({ model, prototypes }, found, query) {
  const coordinates = found.prototypes?.map(({ coordinate }) => coordinate) ?? found.coordinates;
  return [verdict(model, found, query), coordinates && mix(model, prototypes, coordinates), found.features && byColumn(found)];
}

function verdict(model, { prediction, probabilities, interval }, query) {
  let note = interval && `${percent(query.interval)} interval: ${number(interval.lower)} to ${number(interval.upper)}`;
  if (model.task === "binary") {
    const [positive, threshold] = [positiveOf(model), query.threshold ?? model.threshold ?? 0.5];
    note = `The probability of ${cell(positive)} is ${percent(shareOf(probabilities, positive), 1)}, and the threshold ${percent(threshold, 1)}.`;
  } else if (probabilities) {
    note = largestFirst(probabilities).slice(0, 3).map(([label, share]) => `${label}: ${percent(share)}`).join(" · ");
  }
  return h(".verdict", {}, muted(model.target), h("output.figure", {}, probabilities ? cell(prediction) : number(prediction)), note && h("p", {}, note));
}

function mix(model, prototypes, coordinates) {
  const heaviest = prototypes.toSorted((a, b) => coordinates[b.index] - coordinates[a.index]).filter(({ index }, i) => !i || coordinates[index] >= LEAST_WEIGHT);
  const rows = heaviest.map((prototype) => [tag(prototype), h(".share", {}, meter(coordinates[prototype.index], colourOf(prototype.index)), percent(coordinates[prototype.index])), outputOf(model, prototype.output)]);
  const scale = model.classes ? ", as log-odds" : model.link === "identity" ? "" : ", as logarithms";
  return section("Its mix of prototypes", `The prediction is exactly this mix of their outputs${scale}.`, table("the mix", ["Prototype", "Weight", "Output"], rows, { most: 6 }));
}

function byColumn({ features, baseline, explained_class }) {
  const isShare = explained_class != null;
  const labelOf = ({ name, value }) => (shortCell(value).length > LONGEST_VALUE ? name : `${name} = ${shortCell(value)}`);
  const items = features.slice(0, MOST_BARS).map((feature) => ({
    name: labelOf(feature), value: feature.attribution, text: isShare ? `${signed(Math.round(1000 * feature.attribution) / 10)} points` : signed(feature.attribution),
  }));
  const start = isShare ? `the probability of ${cell(explained_class)} from its usual ${percent(baseline)}` : `the prediction from its usual ${number(baseline)}`;
  return section("Why", `How far each column moves ${start}.`, bars("Reasons by column", items, { isSigned: true }), features.map(tellingWords));
}

function tellingWords({ name, words }) {
  const telling = (words ?? []).filter(({ score }) => Math.abs(score) >= LEAST_WORD_SCORE);
  return telling.length > 0 && muted(`Words that tell most in ${name}: `, telling.map(({ text, score }) => `${text} (${signed(score)})`).join(", "));
}
