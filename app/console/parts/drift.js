import { COLOURS, GREY } from "../charts.js";
import { h } from "../dom.js";
import { modelStem, saveRows, stemOf } from "../downloads.js";
import { count, percent } from "../format.js";
import { caution, success, warnings } from "../messages.js";
import { badge, card, meter, table } from "../widgets.js";
import { tag } from "./prototypes.js";

export const GAP_NOTE = "The gap is the largest difference from the training data, as a share of the rows. One that may be chance, or is too slight to matter, is no drift.";

export const driftBadge = ({ drifted }) => drifted && [" ", badge("drifted", "failed")];
export const gapOf = ({ score, drifted }) => (score == null ? "–" : h(".share", {}, meter(score, drifted ? COLOURS[1] : GREY), percent(score)));

export function driftVerdict({ verdict, n_rows, columns, prototypes }) {
  if (verdict === "too_few_rows") return caution(`Too few rows to tell: on ${count(n_rows, "row")}, even a large change may not show.`);
  if (verdict === "stable") return success("No drift: these rows are like the training data.");
  const moved = [[columns, "column"], [prototypes ?? [], "prototype"]].map(([items, noun]) => [items.filter((item) => item.drifted).length, noun]);
  return caution(`Drift in ${moved.filter(([n]) => n).map(([n, noun]) => count(n, noun)).join(" and ")}.`);
}

export function driftCards({ model, prototypes }, report, name) {
  const moves = report.prototypes?.map((prototype) => ({ ...prototype, name: prototypes[prototype.index].name })).toSorted((a, b) => Math.abs(b.change) - Math.abs(a.change));
  const lines = [
    ["Kind", "Name", "Drifted", "p-value", "Gap", "Share in training", "Share now"],
    ...report.columns.map((column) => ["column", column.name, column.drifted, column.p_value, column.score, null, null]),
    ...(moves ?? []).map((prototype) => ["prototype", prototype.name, prototype.drifted, prototype.p_value, null, prototype.reference_share, prototype.share]),
  ];
  const save = () => saveRows(lines, `${stemOf(name)} ${modelStem(model)} drift`);
  return [
    card("Drift", `${count(report.n_rows, "row")} of ${name}.`, driftVerdict(report), warnings(report), h(".actions", {}, h("button", { onclick: save }, "Download the report"))),
    h(".halves", {},
      card("By column", GAP_NOTE, table("drift by column", ["Column", "Gap", "Importance"], report.columns.map((column) => [[column.name, driftBadge(column)], gapOf(column), percent(column.importance)]), { most: 12 })),
      moves && card("By prototype", "Each one's mean weight, in training and on these rows. They also catch columns that changed together.",
        table("drift by prototype", ["Prototype", "Was", "Now"], moves.map((prototype) => [tag(prototype, driftBadge(prototype)), percent(prototype.reference_share), percent(prototype.share)]), { most: 12 })),
    ),
  ];
}
