// The paper's figures.

import { chart, colourOf, heatMap, plain } from "../charts.js";
import { field, select } from "../controls.js";
import { fill, h } from "../dom.js";
import { cell, shortCell } from "../format.js";
import { card, details } from "../widgets.js";
import { bySize, tag } from "./prototypes.js";

const MOST_IN_A_LEGEND = 12;

export function mapCard(model, prototypes, { map }) {
  if (!map) return null;
  const leads = map.prototypes?.map((index) => prototypes[index]); // not in a model that was stored without
  const colour = select([Boolean(leads) && ["prototype", "Prototype"], ["target", model.target]]);
  const space = select([["after", "Prototypes' space"], ["before", "Backbone's space"]]);
  const [legend, rows] = [h(".key"), [...map.targets.keys()]];

  /** Null where the colour is a number's. */
  function groups() {
    if (colour.value === "prototype") return bySize(prototypes).map((prototype) => ({ ...prototype, rows: rows.filter((i) => leads[i] === prototype) }));
    return model.classes?.map((label, index) => ({ index, name: cell(label), rows: rows.filter((i) => map.targets[i] === label) }));
  }
  const hoverOf = (i) => [leads?.[i]?.name, `${model.target}: ${shortCell(map.targets[i])}`].filter(Boolean).map((text) => plain(text)).join("<br>");
  const trace = (indices, marker) => ({
    mode: "markers", marker: { size: 7, opacity: 0.8, ...marker }, hoverinfo: "text", hovertext: indices.map(hoverOf),
    x: indices.map((i) => map[space.value][i][0]), y: indices.map((i) => map[space.value][i][1]),
  });
  const plot = chart("Map of rows", () => {
    const shown = groups()?.filter((group) => group.rows.length);
    fill(legend, shown?.slice(0, MOST_IN_A_LEGEND).map((group) => tag(group)));
    const scale = { color: map.targets, colorscale: "Viridis", colorbar: { thickness: 10, outlinewidth: 0 } };
    const traces = shown?.map((group) => trace(group.rows, { color: colourOf(group.index) })) ?? [trace(rows, scale)];
    return { traces, height: 300, showlegend: false, xaxis: { visible: false }, yaxis: { visible: false } };
  });
  return card("Map", "Validation rows, laid out by t-SNE. Rows that lie close are alike to the model.",
    h(".fields", { onchange: plot.redraw }, field("Colour by", colour), field("Space", space)), plot, legend);
}

export function pspaceFigures(model, prototypes, { mean_coordinates: means, prototype_cosines: cosines }) {
  const short = prototypes.map(({ index }) => `P${index}`);
  const byOutcome = { z: means.map((row) => row.coordinates), rows: means.map((row) => cell(row.label)), columns: short };
  return details("The paper's figures", h(".halves", {},
    card("Coordinates by outcome", "Each outcome's mean weight on each prototype.", heatMap("Mean coordinates", byOutcome)),
    card("Overlap of prototypes", "Absolute cosines of their vectors. Only a learned P-Space is trained to keep these low.",
      heatMap("Cosines of prototypes", { z: cosines, rows: short, columns: short, zmax: 1 })),
  ), h(".key", {}, prototypes.map(({ index, name }) => tag({ index, name: `P${index}: ${name}` }))));
}
