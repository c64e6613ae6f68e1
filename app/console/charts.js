import { fill, h } from "./dom.js";
import { problem } from "./messages.js";

export const COLOURS = ["#2f6bed", "#ea6a1e", "#0d9488", "#a855f7", "#db2777", "#ca8a04", "#06b6d4", "#65a30d", "#b91c1c", "#4338ca", "#92400e", "#f472b6"];
export const GREY = "#8793a6";
export const colourOf = (index) => COLOURS[index % COLOURS.length];
const BLUES = [[0, "rgba(47,107,237,0.04)"], [1, "#4f83f1"]];
const LETTER = 7; // pixels, with some to spare
const LINE = 16;
const MOST_LINES = 4;
const HEIGHT = 280;
const USUAL_WIDTH = 520;

let library;

function plotly() {
  library ??= new Promise((resolve, reject) => {
    const onerror = () => ((library = null), reject(new Error("The charts could not be loaded.")));
    document.head.append(h("script", { src: "console/plotly.min.js", onload: () => resolve(window.Plotly), onerror }));
  });
  return library;
}

/** Plotly reads tags in its labels, so users' text must pass through this. It wraps, and is not cut. */
export function plain(value, width = 40) {
  const lines = String(value).replace(/\s+/g, " ").match(new RegExp(`.{1,${width}}(?= |$)|.{1,${width}}`, "gu")) ?? [];
  return lines.map((line) => line.trim().replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;")).join("<br>");
}

/** Labels for an axis or a legend. One of many lines loses its middle, and is numbered if it then has a twin. */
function labelsOf(values, width) {
  const half = Math.floor((width * MOST_LINES) / 2);
  const short = values.map(String).map((text) => (text.length > 2 * half ? `${text.slice(0, half)}…${text.slice(-half)}` : text));
  return short.map((text, i) => plain(short.indexOf(text) === short.lastIndexOf(text) ? text : `${text} (${i + 1})`, width));
}

const lettersIn = (pixels) => Math.max(8, Math.floor(pixels / LETTER));
export const titled = (text, more) => ({ title: { text: plain(text), standoff: 10 }, ...more });

/** `describe` gives the traces and layout for a width. It is asked again by `redraw`, and at a new width. */
export function chart(label, describe) {
  const element = h(".chart", { role: "img", "aria-label": label });
  element.style.height = `${describe(USUAL_WIDTH).height ?? HEIGHT}px`; // so that the page does not jump when it is drawn
  let width = 0;
  const failed = (error) => fill(element, problem(error), h("button", { onclick: () => (fill(element), element.redraw()) }, "Try again"));
  element.redraw = () => width && draw(element, width, describe).catch(failed);
  const observer = new ResizeObserver(() => {
    if (!element.isConnected && width) {
      observer.disconnect();
      window.Plotly?.purge(element);
    } else if (element.clientWidth && element.clientWidth !== width) {
      width = element.clientWidth;
      requestAnimationFrame(element.redraw);
    }
  });
  observer.observe(element);
  return element;
}

async function draw(element, width, describe) {
  const { traces, xaxis, yaxis, height = HEIGHT, ...layout } = describe(width);
  element.style.height = `${height}px`;
  const style = getComputedStyle(document.documentElement);
  const line = style.getPropertyValue("--line");
  const axis = { automargin: true, fixedrange: true, gridcolor: line, zerolinecolor: line };
  const shared = {
    width,
    height,
    margin: { t: 10, r: 10, b: 10, l: 10 },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    font: { family: style.fontFamily, size: 12, color: style.getPropertyValue("--text") },
    colorway: COLOURS,
    dragmode: false,
    legend: { orientation: "h", y: 1, yanchor: "bottom" },
    hoverlabel: { namelength: -1 },
    xaxis: { ...axis, ...xaxis },
    yaxis: { ...axis, ...yaxis },
  };
  await (await plotly()).react(element, traces, { ...shared, ...layout }, { displayModeBar: false });
}

/** Each of `items` is {name, value, text, colour}. Its name stands above its bar, where it has the whole width. */
export function bars(label, items, { most, isSigned } = {}) {
  const reach = Math.max(...items.map(({ value }) => Math.abs(value)));
  const range = isSigned ? [-reach, reach] : most ? [0, most] : undefined;
  const element = chart(label, (width) => {
    const names = labelsOf(items.map(({ name }) => name), lettersIn(width - 70));
    let height = 0;
    const y = names.map((name) => (height += 20 + LINE * name.split("<br>").length) - 12);
    const note = (i, text, x, xanchor) => ({ text, x, xanchor, align: "left", xref: "paper", y: y[i] - 5, yanchor: "bottom", showarrow: false, borderpad: 0 });
    const trace = {
      type: "bar", orientation: "h", y, x: items.map(({ value }) => value), width: 9, hoverinfo: "skip",
      marker: { color: items.map(({ value, colour }) => colour ?? COLOURS[value < 0 ? 1 : 0]), cornerradius: 3 },
    };
    return {
      traces: [trace],
      height: Math.max(height, 10),
      margin: { t: 0, r: 0, b: 0, l: 0 },
      annotations: items.flatMap(({ text }, i) => [note(i, names[i], 0, "left"), note(i, `<b>${plain(text)}</b>`, 1, "right")]),
      xaxis: { visible: false, range },
      yaxis: { visible: false, range: [height, 0] },
    };
  });
  element.ariaDescription = items.map(({ name, text }) => `${name}: ${text}`).join("; ");
  return element;
}

/** `texts` are written in the cells, where they fit. */
export function heatMap(label, { z, rows, columns, texts, zmax, xaxis, yaxis }) {
  return chart(label, (width) => {
    const ticks = (names, letters, most) => {
      const tickvals = [...names.keys()].filter((i) => i % Math.ceil(names.length / most) === 0);
      return { tickvals, ticktext: labelsOf(tickvals.map((i) => names[i]), letters), showgrid: false, zeroline: false };
    };
    const down = ticks(rows, lettersIn(width / 3), 30);
    const across = ticks(columns, lettersIn((0.7 * width) / Math.min(columns.length, 5)), 26);
    const nLines = Math.max(...down.ticktext.map((text) => text.split("<br>").length));
    const gap = columns.length < 40 ? 2 : 0;
    const trace = {
      type: "heatmap", z, zmin: 0, zmax: zmax ?? z.flat().reduce((a, b) => Math.max(a, b), 0), xgap: gap, ygap: gap,
      colorscale: BLUES, showscale: !texts, colorbar: { thickness: 10, outlinewidth: 0 },
      text: texts, texttemplate: texts && "%{text}", textfont: { color: getComputedStyle(document.body).color },
      hovertext: rows.map((row) => columns.map((column) => plain(`${row}, ${column}`))),
      hovertemplate: `%{hovertext}: ${texts ? "%{text}" : "%{z:.3f}"}<extra></extra>`, hoverongaps: false,
    };
    const height = Math.max(240, 100 + down.tickvals.length * (8 + LINE * nLines));
    return { traces: [trace], height, xaxis: { ...across, ...xaxis }, yaxis: { ...down, autorange: "reversed", ...yaxis } };
  });
}
