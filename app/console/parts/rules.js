import { h } from "../dom.js";
import { cell, largestFirst, number, percent, positiveOf, shareOf, thresholdOf } from "../format.js";
import { card, meter, muted, table } from "../widgets.js";

export const isOneTree = ({ algorithm }) => ["cart", "cls", "id3", "c45"].includes(algorithm);

export const conditionsOf = ({ conditions }) => h("p", {}, conditions.map(({ text }) => text).join(" and ") || "Any row");

function probability(label, probabilities) {
  const share = shareOf(probabilities, label);
  const rivals = largestFirst(probabilities).filter(([, rivalShare]) => rivalShare !== share && rivalShare >= 0.1).slice(0, 2);
  const hasMany = Object.keys(probabilities).length > 2;
  return [h(".share", {}, meter(share), percent(share)), hasMany && rivals.map(([rival, rivalShare]) => muted(`${rival}: ${percent(rivalShare)}`))];
}

export function rulesCard(model, rules) {
  const { target, classes } = model;
  const positive = model.task === "binary" ? positiveOf(model) : null;
  const rows = rules.toSorted((a, b) => b.n_rows - a.n_rows).map((rule) => [
    conditionsOf(rule),
    h("strong", {}, classes ? cell(rule.prediction) : number(rule.prediction)),
    ...(classes ? [probability(positive ?? rule.prediction, rule.probabilities)] : []),
    number(rule.n_rows),
  ]);
  const headers = ["If", `Then ${target} is`, ...(classes ? [positive == null ? "Its probability" : `Probability of ${cell(positive)}`] : []), "Training rows"];
  const note = [
    "Every row meets exactly one. The largest come first; one with few rows is less to be trusted.",
    positive != null && ` A rule says ${cell(positive)} from a probability of ${percent(thresholdOf(model), 1)} on, which is the model's threshold.`,
  ];
  return card("Rules", note, table("rules", headers, rows, { most: 20 }));
}
