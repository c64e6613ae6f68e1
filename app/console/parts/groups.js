// An evaluation by group.

import { h } from "../dom.js";
import { cell, number } from "../format.js";
import { caution } from "../messages.js";
import { leading, metricName, range, score } from "../metrics.js";
import { badge, card, muted, table } from "../widgets.js";

const MEASURES = { binary: ["share_positive", "share_flagged", "false_positive_rate", "false_negative_rate"], multiclass: [], regression: ["mean_residual"] };

export function groupCards(model, { by, groups, gaps, metrics, threshold, weight_column, positive_class }) {
  const measures = [leading(model.task, metrics)[0], ...MEASURES[model.task]];
  const figureOf = (group, measure) => [score(measure, group[measure] ?? group.metrics[measure]), group.intervals[measure] && muted(range(measure, group.intervals[measure]))];
  const rows = groups.map((group) => [h("strong", {}, cell(group.value)), number(group.n_rows), ...measures.map((measure) => figureOf(group, measure))]);
  const note = [
    "Under each figure is its 95% interval, where the rows are enough.",
    threshold != null && ` A row is flagged as ${cell(positive_class)} from the threshold ${number(threshold)}.`,
    weight_column && ` Each row counts as its weight in ${weight_column}.`,
  ];
  const differences = gaps.map(({ measure, highest, lowest, difference, interval, verdict }) =>
    [metricName(measure), cell(highest), cell(lowest), [score(measure, difference), muted(range(measure, interval))], badge(verdict === "clear" ? "clear" : "may be chance", verdict === "clear" ? "failed" : "plain")]);
  return [
    card(`By ${by}`, note, table("groups", [by, "Rows", ...measures.map(metricName)], rows)),
    card("The largest gaps", "Among groups with enough rows, the largest that is clear, or else the largest. A gap is clear if chance does not explain it. That none is clear does not show that there is none.",
      gaps.length ? table("gaps", ["Measure", "Higher in", "Than in", "Gap", "Verdict"], differences) : caution("No two groups have enough rows to be compared.")),
  ];
}
