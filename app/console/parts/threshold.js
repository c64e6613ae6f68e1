// Two classes: what each threshold would flag, miss and cost.

import { chart, COLOURS, titled } from "../charts.js";
import { amount, controlOf, faultOf, field, numberIn } from "../controls.js";
import { fill, h } from "../dom.js";
import { cell, number, percent, thresholdOf } from "../format.js";
import { LABELS } from "../labels.js";
import { problem } from "../messages.js";
import { card, figure, muted } from "../widgets.js";
import { thresholdIn } from "./decision.js";

/** `whose` says which rows these are. */
export function thresholdCard({ model, choices }, evaluation, whose) {
  const { thresholds: cuts, positive_class: positive, weight_column: weights } = evaluation;
  const slider = h("input", { type: "range", min: 0, max: cuts.length - 1 });
  const prices = ["false_positive", "false_negative"].map((name) => amount(name, { min: 0, required: true, value: model.config.costs?.[name] ?? 1 }));
  const [controls, stats, counts, status] = [prices.map(controlOf), h(".stats"), h(""), h(".status")];
  const lowest = (valueOf, start) => cuts.reduce((best, cut, i) => (valueOf(cut) < valueOf(cuts[best]) ? i : best), start);

  const arePriced = () => !controls.some(faultOf);
  const costOf = (cut) => (arePriced() ? controls[0].value * cut.false_positives + controls[1].value * cut.false_negatives : null);
  const plot = chart("Cost by threshold", () => {
    const line = (shown, more) => ({ x: shown.map((cut) => cut.threshold), y: shown.map(costOf), hovertemplate: "At %{x}: %{y:,.4~r}<extra></extra>", ...more });
    const traces = [line(cuts, { mode: "lines" }), line([cuts[slider.value]], { mode: "markers", marker: { size: 12, color: COLOURS[1] } })];
    return { traces, height: 210, showlegend: false, xaxis: titled("Threshold"), yaxis: titled("Cost", { rangemode: "tozero" }) };
  });

  function update() {
    const chosen = thresholdIn(model, choices);
    const cut = cuts[(slider.value = lowest(({ threshold }) => Math.abs(threshold - chosen), 0))];
    slider.ariaValueText = number(cut.threshold);
    for (const control of controls) control.value = choices.values[control.name] ?? control.value;
    try {
      for (const control of controls) numberIn(control, false);
      fill(status);
    } catch (error) {
      fill(status, problem(error));
    }
    fill(stats,
      figure("Flagged from", number(cut.threshold), `${percent(cut.share_flagged)} of the ${weights ? "weight" : "rows"}`, cut.threshold !== chosen && `The step nearest to ${chosen}`),
      figure("Precision", percent(cut.precision), "of flags are right"),
      figure("Recall", percent(cut.recall), `of ${cell(positive)} are found`),
      figure("Cost", number(costOf(cut)), weights ? "of all errors, each times its weight" : "of all errors"),
    );
    fill(counts, matrix(evaluation, cut));
    cheapest.disabled = !arePriced();
    plot.redraw();
  }
  const choose = (i) => choices.set({ threshold: String(cuts[i].threshold) });
  const oninput = ({ target }) => (target === slider ? choose(slider.value) : choices.set({ [target.name]: target.value }));
  const cheapest = h("button", { onclick: () => choose(lowest(costOf, Number(slider.value))) }, "Find the cheapest");
  choices.onChange(update);
  update();
  const note = [
    `On ${whose}. A row is flagged as ${cell(positive)} from this probability on. The model's own threshold is ${thresholdOf(model, true)}.`,
    weights && ` Each row counts as its weight in ${weights}, so the matrix has shares of the total weight.`,
  ];
  return card("Where to draw the line", note,
    h(".stack", { oninput }, field(LABELS.threshold, slider), stats, h(".halves", {}, counts, h(".stack", {}, h(".fields", {}, prices), status, plot))),
    h(".actions", {}, cheapest),
  );
}

function matrix({ classes, positive_class: positive, thresholds, weight_column }, { false_positives: alarms, false_negatives: misses }) {
  // The lowest cut flags every row, and any that finds only some tells how many there are to find.
  const [all, some] = [thresholds[0], thresholds.at(-1)];
  const nNegative = all.false_positives;
  const nPositive = some.recall < 1 ? some.false_negatives / (1 - some.recall) : (nNegative * all.precision) / (1 - all.precision);
  const size = (n) => (weight_column ? percent(Math.max(0, n) / (nPositive + nNegative), 1) : number(Math.round(n) + 0));
  const negative = classes.find((label) => label !== positive);
  const box = (kind, n, text) => h(`td.${kind}`, {}, h("span.figure", {}, size(Math.abs(n) < 1e-9 * nPositive ? 0 : n)), muted(text));
  const side = (scope, text, label) => h("th", { scope }, `${text} ${cell(label)}`);
  return h("table.matrix", { "aria-label": "Confusion matrix" },
    h("tr", {}, h("td"), side("col", "Predicted", positive), side("col", "Predicted", negative)),
    h("tr", {}, side("row", "Truly", positive), box("right", nPositive - misses, "found"), box("wrong", misses, "missed")),
    h("tr", {}, side("row", "Truly", negative), box("wrong", alarms, "false alarms"), box("right", nNegative - alarms, "rightly passed")),
  );
}
