import { COLOURS, GREY } from "../charts.js";
import { h } from "../dom.js";
import { modelStem, saveRows, stemOf } from "../downloads.js";
import { count, percent } from "../format.js";
import { success, warnings } from "../messages.js";
import { badge, card, meter, table } from "../widgets.js";
import { tag } from "./prototypes.js";

export const GAP_NOTE = "The gap is the largest difference from the training data, as a share of the rows. With many rows, even a slight one counts as drift.";

export const driftBadge = ({ drifted }) => drifted && [" ", badge("drifted", "failed")];
export const gapOf = ({ score, drifted }) => (score == null ? "–" : h(".share", {}, meter(score, drifted ? COLOURS[1] : GREY), percent(score)));

export function driftVerdict({ drifted, columns, prototypes }) {
  if (!drifted) return success("No drift: these rows are like the training data.");
  const moved = [[columns, "column"], [prototypes ?? [], "prototype"]].map(([items, noun]) => [items.filter((item) => item.drifted).length, noun]);
  return h("p.notice", { role: "status" }, `Drift in ${moved.filter(([n]) => n).map(([n, noun]) => count(n, noun)).join(" and ")}.`);
}

export function driftCards({ model, prototypes }, report, name) {
  const moves = report.prototypes?.map((own) => ({ ...own, name: prototypes[own.index].name })).toSorted((a, b) => Math.abs(b.change) - Math.abs(a.change));
  const lines = [
    ["Kind", "Name", "Drifted", "p-value", "Gap", "Share in training", "Share now"],
    ...report.columns.map((own) => ["column", own.name, own.drifted, own.p_value, own.score, null, null]),
    ...(moves ?? []).map((own) => ["prototype", own.name, own.drifted, own.p_value, null, own.reference_share, own.share]),
  ];
  const save = () => saveRows(lines, `${stemOf(name)} ${modelStem(model)} drift`);
  return [
    card("Drift", `${count(report.n_rows, "row")} of ${name}.`, driftVerdict(report), warnings(report.warnings), h(".actions", {}, h("button", { onclick: save }, "Download the report"))),
    h(".halves", {},
      card("By column", GAP_NOTE, table("drift by column", ["Column", "Gap"], report.columns.map((own) => [[own.name, driftBadge(own)], gapOf(own)]), { most: 12 })),
      moves && card("By prototype", "Each one's mean weight, in training and on these rows. They also catch columns that changed together.",
        table("drift by prototype", ["Prototype", "Was", "Now"], moves.map((own) => [tag(own, driftBadge(own)), percent(own.reference_share), percent(own.share)]), { most: 12 })),
    ),
  ];
}
