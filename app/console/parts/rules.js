import { h } from "../dom.js";
import { cell, largestFirst, number, percent, shareOf } from "../format.js";
import { card, meter, muted, table } from "../widgets.js";

export const isOneTree = ({ algorithm }) => ["cart", "cls", "id3", "c45"].includes(algorithm);

function sureness({ prediction, probabilities }) {
  const share = shareOf(probabilities, prediction);
  const rivals = largestFirst(probabilities).filter(([, rivalShare]) => rivalShare !== share && rivalShare >= 0.1).slice(0, 2);
  const hasMany = Object.keys(probabilities).length > 2;
  return [h(".share", {}, meter(share), percent(share)), hasMany && rivals.map(([label, rivalShare]) => muted(`${label}: ${percent(rivalShare)}`))];
}

export function rulesCard({ target, classes }, rules) {
  const rows = rules.toSorted((a, b) => b.n_rows - a.n_rows).map((rule) => [
    rule.conditions.map(({ text }) => text).join(" and ") || "Any row",
    h("strong", {}, classes ? cell(rule.prediction) : number(rule.prediction)),
    ...(classes ? [sureness(rule)] : []),
    number(rule.n_rows),
  ]);
  const headers = ["If", `Then ${target} is`, ...(classes ? ["How sure"] : []), "Training rows"];
  return card("Rules", "Every row meets exactly one. The largest come first; one with few rows is less to be trusted.", table("rules", headers, rows, { most: 20 }));
}
