import { chart, COLOURS, draw } from "../charts.js";
import { card, h } from "../dom.js";
import { METRICS } from "../format.js";

const nameOf = ({ phase, refit }) => (refit ? "Refit " : "") + (phase ? `Phase ${phase}` : "Validation");

/** Both phases on one axis, the second after the first. */
export function curves(unit) {
  const [scores, losses] = [chart("Validation score by epoch", []), chart("Training loss by epoch", [])];
  const cards = [card("Validation", "On rows held out of training.", scores), card("Training loss", "The task's loss alone. With segments, phase 2's task is to name them.", losses)];
  const element = h(".halves", { hidden: true }, cards);

  function update(epochs) {
    const metric = Object.keys(epochs.find((epoch) => epoch.validation)?.validation ?? {})[0];
    const stages = [...Map.groupBy(epochs.map((epoch, i) => ({ ...epoch, x: epoch.phase ? i + 1 : epoch.epoch })), nameOf)];
    const traces = (valueOf) =>
      stages.map(([name, own], i) => ({
        name, x: own.map(({ x }) => x), y: own.map(valueOf),
        mode: epochs.length < 25 ? "lines+markers" : "lines", line: { color: COLOURS[i] },
      }));
    const layout = (title) => ({ showlegend: true, xaxis: { title: { text: epochs[0]?.phase ? "Epoch" : unit } }, yaxis: { title: { text: title } } });
    cards[0].hidden = !metric;
    cards[1].hidden = !epochs[0]?.phase;
    element.hidden = cards.every(({ hidden }) => hidden);
    draw(scores, traces((epoch) => epoch.validation?.[metric]), layout(METRICS[metric]));
    draw(losses, traces((epoch) => epoch.losses.task), layout("Loss"));
  }
  return { element, update };
}
