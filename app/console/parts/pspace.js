import { chart, heatMap, plain } from "../charts.js";
import { card, h } from "../dom.js";

const MOST_CLASSES_IN_A_LEGEND = 10;

export function pspaceFigures(model, { map, mean_coordinates: means, prototype_cosines: cosines }) {
  const prototypes = cosines.map((_, k) => `P${k}`);
  return [
    map && h(".halves", {},
      card("Before: the backbone's space", "Validation rows after phase 1, laid out by t-SNE.", scatter("Map before PTaRL", map.before, map.targets, model)),
      card("After: P-space", "The same rows, as mixes of the prototypes.", scatter("Map in P-space", map.after, map.targets, model)),
    ),
    h(".halves", {},
      card("Coordinates by outcome", "Each outcome's mean weight on each prototype.",
        heatMap("Mean coordinates", means.map((row) => row.coordinates), means.map((row) => row.label), prototypes)),
      card("Overlap of prototypes", "Absolute cosines of their vectors. Only a learned P-space is trained to keep these low.",
        heatMap("Cosines of prototypes", cosines, prototypes, prototypes, 1)),
    ),
  ];
}

function scatter(label, points, targets, { classes }) {
  const trace = (rows, marker, name) => ({
    name, mode: "markers", marker: { size: 7, opacity: 0.8, ...marker },
    x: rows.map((i) => points[i][0]), y: rows.map((i) => points[i][1]),
    hovertext: rows.map((i) => plain(targets[i], 80)), hoverinfo: "text",
  });
  const rows = [...targets.keys()];
  const scale = { color: targets, colorscale: "Viridis", colorbar: { thickness: 10, outlinewidth: 0 } };
  const traces = classes
    ? classes.map((name) => trace(rows.filter((i) => targets[i] === name), {}, plain(name))).filter(({ x }) => x.length)
    : [trace(rows, scale)];
  const showlegend = Boolean(classes) && classes.length <= MOST_CLASSES_IN_A_LEGEND;
  return chart(label, traces, { showlegend, xaxis: { visible: false }, yaxis: { visible: false } });
}
