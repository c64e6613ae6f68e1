import { call } from "../api.js";
import { bars, chart, COLOURS, titled } from "../charts.js";
import { choice, controlOf } from "../controls.js";
import { h } from "../dom.js";
import { cell, number, percent, positiveOf, shareOf, statisticOf } from "../format.js";
import { answerPlace } from "../tasks.js";
import { card, muted } from "../widgets.js";
import { byImportance } from "./row_form.js";

const MOST_CATEGORIES = 15;

/** `show` takes the row that was answered, or null while there is none. */
export function whatIfCard({ model, path }) {
  const columns = byImportance(model).filter(({ type, optional }) => type !== "text" && !optional);
  if (!columns.length) return null;
  const [place, picker] = [answerPlace(), choice("column", columns.map(({ name }) => name))];
  let asked;

  async function sweep(signal) {
    const [{ json, query, found }, column] = [asked, columns[controlOf(picker).selectedIndex]];
    const isCategory = column.type === "categorical";
    const options = { json, signal, query: { ...query, column: column.name, n_points: isCategory ? MOST_CATEGORIES : null } };
    const [{ points }] = (await call("POST", `${path}/what-if`, options)).curves;
    const label = model.task === "binary" ? positiveOf(model) : found.prediction;
    const measure = model.classes
      ? { title: `Probability of ${cell(label)}`, of: (point) => shareOf(point.probabilities, label), say: percent, isShare: true }
      : { title: `Predicted ${statisticOf(model) ?? model.target}`, of: (point) => point.prediction, say: number };
    return (isCategory ? byCategory : curve)(column, points, { ...found, value: json.rows[0][column.name] }, measure);
  }

  function show(question) {
    asked = question;
    if (asked) place.show(sweep);
    else place.clear();
  }
  picker.addEventListener("change", () => show(asked));
  const note = "The other columns stay as they are, so a point may be a row that could not exist.";
  return { element: card("What if one column were different?", note, h(".fields", {}, picker), place.element), show };
}

function byCategory(column, points, answer, { title, of, say, isShare }) {
  const items = points.map((point) => {
    const isOwn = point.value === answer.value;
    return { name: cell(point.value) + (isOwn ? " (this row)" : ""), value: of(point), text: say(of(point)), colour: COLOURS[isOwn ? 1 : 0] };
  });
  return [muted(title, points.length >= MOST_CATEGORIES && ", for the commonest categories"), bars("What if", items, { most: isShare && 1 })];
}

function curve(column, points, answer, { title, of, say, isShare }) {
  const known = points.filter(({ value }) => value !== null);
  const [x, blank] = [known.map(({ value }) => value), points.find(({ value }) => value === null)];
  const edge = (end, more) => ({ x, y: known.map(({ interval }) => interval?.[end]), mode: "lines", line: { width: 0 }, hoverinfo: "skip", showlegend: false, ...more });
  const hovertemplate = `%{x}: %{y:${isShare ? ".1%" : ",.4~r"}}<extra></extra>`;
  const isOnTheAxis = column.type === "numeric" ? typeof answer.value === "number" : /^\d{4}-\d\d-\d\d/.test(answer.value);
  const traces = [
    answer.interval && [edge("lower"), edge("upper", { name: "Interval", showlegend: true, fill: "tonexty", fillcolor: `${COLOURS[0]}26` })],
    { x, y: known.map(of), mode: x.length < 12 ? "lines+markers" : "lines", line: { color: COLOURS[0] }, showlegend: false, hovertemplate },
    isOnTheAxis && { name: "This row", x: [answer.value], y: [of(answer)], mode: "markers", marker: { size: 12, color: COLOURS[1] }, hovertemplate },
  ].flat().filter(Boolean);
  const yaxis = titled(title, isShare && { tickformat: ".0%", autorangeoptions: { include: [0, 0.1], clipmin: 0 } });
  return [chart("What if", () => ({ traces, showlegend: true, xaxis: titled(column.name), yaxis })), blank && muted(`If it were missing: ${say(of(blank))}.`)];
}
