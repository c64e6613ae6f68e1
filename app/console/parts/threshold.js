// Two classes: what each threshold would flag, miss and cost.

import { chart, COLOURS, titled } from "../charts.js";
import { amount, controlOf, field } from "../controls.js";
import { fill, h } from "../dom.js";
import { cell, number, percent } from "../format.js";
import { LABELS } from "../labels.js";
import { card, figure, muted } from "../widgets.js";

export function thresholdCard({ model, open }, evaluation) {
  const { thresholds: cuts, positive_class: positive } = evaluation;
  const served = model.threshold ?? 0.5;
  const start = cuts.reduce((best, cut, i) => (Math.abs(cut.threshold - served) < Math.abs(cuts[best].threshold - served) ? i : best), 0);
  const slider = h("input", { type: "range", min: 0, max: cuts.length - 1, value: start });
  const prices = ["false_positive", "false_negative"].map((name) => amount(name, { min: 0, value: model.config.costs?.[name] ?? 1 }));
  const [stats, counts] = [h(".stats"), h("")];

  const costOf = (cut) => {
    const [alarm, miss] = prices.map((price) => Math.max(0, Number(controlOf(price).value)));
    return alarm * cut.false_positives + miss * cut.false_negatives;
  };
  const plot = chart("Cost by threshold", () => {
    const line = (shown, more) => ({ x: shown.map((cut) => cut.threshold), y: shown.map(costOf), hovertemplate: "At %{x}: %{y:,.4~r}<extra></extra>", ...more });
    const traces = [line(cuts, { mode: "lines" }), line([cuts[slider.value]], { mode: "markers", marker: { size: 12, color: COLOURS[1] } })];
    return { traces, height: 210, showlegend: false, xaxis: titled("Threshold"), yaxis: titled("Cost", { rangemode: "tozero" }) };
  });

  function update() {
    const cut = cuts[slider.value];
    slider.ariaValueText = number(cut.threshold);
    fill(stats,
      figure("Flagged from", number(cut.threshold), `${percent(cut.share_flagged)} of the rows`),
      figure("Precision", percent(cut.precision), "of flags are right"),
      figure("Recall", percent(cut.recall), `of ${cell(positive)} are found`),
      figure("Cost", number(costOf(cut)), "of all errors"),
    );
    fill(counts, matrix(evaluation, cut));
    plot.redraw();
  }
  const moveTo = (find) => () => ((slider.value = find()), update());
  const cheapest = () => cuts.reduce((best, cut, i) => (costOf(cut) < costOf(cuts[best]) ? i : best), Number(slider.value));
  update();
  return card("Where to draw the line", `A row is flagged as ${cell(positive)} from this probability on. The model's own threshold is ${number(served)}.`,
    h(".stack", { oninput: update }, field(LABELS.threshold, slider), stats, h(".halves", {}, counts, h(".stack", {}, h(".fields", {}, prices), plot))),
    h(".actions", {},
      h("button", { onclick: moveTo(cheapest) }, "Find the cheapest"),
      h("button", { onclick: moveTo(() => start) }, "Back to the model's"),
      h("button", { onclick: () => open("files", { threshold: cuts[slider.value].threshold }) }, "Predict a file with this threshold"),
    ),
  );
}

function matrix({ classes, positive_class: positive, thresholds: [all], n_rows }, { false_positives: alarms, false_negatives: misses }) {
  // The lowest cut flags every row, so it tells each class's size, with any weights.
  const nNegative = all.false_positives;
  const nPositive = nNegative ? (nNegative * all.precision) / (1 - all.precision) : n_rows;
  const negative = classes.find((label) => label !== positive);
  const box = (kind, n, text) => h(`td.${kind}`, {}, h("span.figure", {}, number(Math.round(n * 100) / 100 + 0)), muted(text));
  const side = (scope, text, label) => h("th", { scope }, `${text} ${cell(label)}`);
  return h("table.matrix", { "aria-label": "Confusion matrix" },
    h("tr", {}, h("td"), side("col", "Predicted", positive), side("col", "Predicted", negative)),
    h("tr", {}, side("row", "Truly", positive), box("right", nPositive - misses, "found"), box("wrong", misses, "missed")),
    h("tr", {}, side("row", "Truly", negative), box("wrong", alarms, "false alarms"), box("right", nNegative - alarms, "rightly passed")),
  );
}
