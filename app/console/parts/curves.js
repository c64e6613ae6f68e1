import { chart, COLOURS, titled } from "../charts.js";
import { h } from "../dom.js";
import { metricName } from "../metrics.js";
import { card } from "../widgets.js";

const nameOf = ({ phase, refit }) => (refit ? "Refit " : "") + (phase ? `Phase ${phase}` : "Validation");

/** Both phases on one axis, the second after the first. */
export function curves(unit) {
  let [epochs, metric] = [[], null];
  function plot(title, valueOf) {
    const stages = [...Map.groupBy(epochs.map((epoch, i) => ({ ...epoch, x: epoch.phase ? i + 1 : epoch.epoch })), nameOf)];
    const traces = stages.map(([name, records], i) => ({
      name, x: records.map(({ x }) => x), y: records.map(valueOf),
      mode: epochs.length < 25 ? "lines+markers" : "lines", line: { color: COLOURS[i] },
    }));
    return { traces, showlegend: true, xaxis: titled(epochs[0]?.phase ? "Epoch" : unit), yaxis: titled(title) };
  }
  const charts = [
    chart("Validation score by epoch", () => plot(metricName(metric), (epoch) => epoch.validation?.[metric])),
    chart("Training loss by epoch", () => plot("Loss", (epoch) => epoch.losses.task)),
  ];
  const cards = [
    card("Validation", "On rows held out of training.", charts[0]),
    card("Training loss", "Phase 1 learns to predict. Phase 2 learns the prototypes, so its loss is on another scale.", charts[1]),
  ];
  const element = h(".halves", { hidden: true }, cards);

  function update(all) {
    epochs = all;
    [metric] = Object.keys(epochs.find((epoch) => epoch.validation)?.validation ?? {});
    cards[0].hidden = !metric;
    cards[1].hidden = !epochs[0]?.phase;
    element.hidden = cards.every(({ hidden }) => hidden);
    charts.forEach(({ redraw }) => redraw());
  }
  return { element, update };
}
