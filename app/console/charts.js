import { fill, h, problem } from "./dom.js";

export const COLOURS = ["#2f6bed", "#ea6a1e", "#0d9488", "#a855f7", "#db2777", "#ca8a04", "#0891b2", "#65a30d", "#64748b", "#b91c1c"];
const BLUES = [[0, "rgba(47,107,237,0.04)"], [1, "#2457d6"]];

let library;

function plotly() {
  library ??= new Promise((resolve, reject) => {
    const onerror = () => ((library = null), reject(new Error("The charts could not be loaded.")));
    document.head.append(h("script", { src: "console/plotly.min.js", onload: () => resolve(window.Plotly), onerror }));
  });
  return library;
}

/** Plotly reads tags in its labels, so users' text must pass through this. */
export function plain(value, most = 28) {
  const text = String(value);
  const short = text.length > most ? `${text.slice(0, most - 1)}…` : text;
  return short.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

export function chart(label, traces, layout = {}) {
  const element = h(".chart", { role: "img", "aria-label": label });
  draw(element, traces, layout);
  new ResizeObserver(() => element.data && element.offsetWidth && window.Plotly.Plots.resize(element)).observe(element);
  return element;
}

export async function draw(element, traces, { xaxis, yaxis, height = 300, ...layout } = {}) {
  element.style.height = `${height}px`;
  const style = getComputedStyle(document.documentElement);
  const line = style.getPropertyValue("--line");
  const axis = { automargin: true, gridcolor: line, zerolinecolor: line };
  const shared = {
    margin: { t: 10, r: 10, b: 10, l: 10 },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    font: { family: style.fontFamily, size: 12, color: style.getPropertyValue("--muted") },
    colorway: COLOURS,
    legend: { orientation: "h", y: 1, yanchor: "bottom" },
    xaxis: { ...axis, ...xaxis },
    yaxis: { ...axis, ...yaxis },
  };
  try {
    await (await plotly()).react(element, traces, { ...shared, ...layout }, { displayModeBar: false });
  } catch (error) {
    fill(element, problem(error));
  }
}

export function purge(root) {
  root.querySelectorAll(".js-plotly-plot").forEach((element) => window.Plotly.purge(element));
}

function named(labels) {
  const step = Math.ceil(labels.length / 26);
  const tickvals = [...labels.keys()].filter((i) => i % step === 0);
  return { tickvals, ticktext: tickvals.map((i) => plain(labels[i])), showgrid: false, zeroline: false };
}

export function bars(label, names, values, title) {
  const trace = {
    type: "bar",
    orientation: "h",
    x: values,
    marker: { color: values.map((value) => COLOURS[value < 0 ? 1 : 0]) },
    hovertext: names.map((name) => plain(name, 80)),
    hovertemplate: "%{hovertext}: %{x:.4~g}<extra></extra>",
  };
  const yaxis = { ...named(names), autorange: "reversed", ticklabelstandoff: 6 };
  return chart(label, [trace], { height: 80 + 24 * names.length, yaxis, xaxis: { title: { text: plain(title, 70) } } });
}

export function heatMap(label, z, rows, columns, zmax) {
  const hovertext = rows.map((row) => columns.map((column) => `${plain(row)}, ${plain(column)}`));
  const gap = columns.length < 40 ? 2 : 0;
  const trace = {
    type: "heatmap", z, zmin: 0, zmax: zmax ?? Math.max(...z.map((row) => Math.max(...row))), xgap: gap, ygap: gap,
    colorscale: BLUES, colorbar: { thickness: 10, outlinewidth: 0 },
    hovertext, hovertemplate: "%{hovertext}: %{z:.3f}<extra></extra>",
  };
  return chart(label, [trace], { xaxis: named(columns), yaxis: { ...named(rows), autorange: "reversed" } });
}
