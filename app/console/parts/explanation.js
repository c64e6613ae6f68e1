// One row's answer, and its reasons.

import { bars, colourOf } from "../charts.js";
import { h } from "../dom.js";
import { answerName, cell, largestFirst, number, percent, positiveOf, shareOf, shortCell, signed } from "../format.js";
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
  return [verdict(model, found, query), found.segment && segmentOf(found.segment), found.features && byColumn(model, found), coordinates && mix(model, prototypes, coordinates)];
}

function verdict(model, { prediction, probabilities, interval }, query) {
  let note = interval && `${percent(query.interval)} interval: ${number(interval.lower)} to ${number(interval.upper)}`;
  if (model.task === "binary") {
    const [positive, threshold] = [positiveOf(model), query.threshold ?? model.threshold ?? 0.5];
    note = `The probability of ${cell(positive)} is ${percent(shareOf(probabilities, positive), 1)}, and the threshold ${percent(threshold, 1)}.`;
  } else if (probabilities) {
    note = largestFirst(probabilities).slice(0, 3).map(([label, share]) => `${label}: ${percent(share)}`).join(" · ");
  }
  return h(".verdict", {}, muted(answerName(model)), h("output.figure", {}, probabilities ? cell(prediction) : number(prediction)), note && h("p", {}, note));
}

function segmentOf({ leans_to, ...segment }) {
  return h(".reasons", {}, h("h3", {}, "Its segment"), h("p", {}, tag(segment)), leans_to && muted("Its answer leans to ", tag(leans_to), ", on which it has the most weight."));
}

function mix(model, prototypes, coordinates) {
  const heaviest = prototypes.toSorted((a, b) => coordinates[b.index] - coordinates[a.index]).filter(({ index }, i) => !i || coordinates[index] >= LEAST_WEIGHT);
  const rows = heaviest.map((prototype) => [tag(prototype), h(".share", {}, meter(coordinates[prototype.index], colourOf(prototype.index)), percent(coordinates[prototype.index])), outputOf(model, prototype.output)]);
  const scale = model.classes ? ", as log-odds" : model.link === "identity" ? "" : ", as logarithms";
  return section("Its mix of prototypes", `The prediction is exactly this mix of their outputs${scale}.`, table("the mix", ["Prototype", "Weight", "Output"], rows, { most: 6 }));
}

function byColumn(model, { features, reasons, reasons_baseline, prediction }) {
  const labelOf = ({ column, value }) => (shortCell(value).length > LONGEST_VALUE ? column : `${column} = ${shortCell(value)}`);
  const strongest = new Set(reasons.toSorted((a, b) => Math.abs(b.attribution) - Math.abs(a.attribution)).slice(0, MOST_BARS));
  const items = reasons.filter((reason) => strongest.has(reason)).map((reason) => ({
    name: labelOf(reason), value: reason.attribution, text: model.classes ? `${signed(Math.round(1000 * reason.attribution) / 10)} points` : signed(reason.attribution),
  }));
  const start = model.classes
    ? `the probability of ${cell(prediction)} from ${percent(reasons_baseline)}, its mean among the rows that get another answer`
    : `the prediction from ${number(reasons_baseline)}, the mean of the model's answers`;
  return section(model.classes ? `Why ${cell(prediction)}` : "Why", `How far each column moves ${start}.`, bars("Reasons by column", items, { isSigned: true }), features.map(tellingWords));
}

function tellingWords({ name, words }) {
  const telling = (words ?? []).filter(({ score }) => Math.abs(score) >= LEAST_WORD_SCORE);
  return telling.length > 0 && muted(`Words that tell most in ${name}: `, telling.map(({ text, score }) => `${text} (${signed(score)})`).join(", "));
}
