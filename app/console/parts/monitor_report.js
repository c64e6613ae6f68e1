import { chart, COLOURS, GREY, plain, titled } from "../charts.js";
import { h } from "../dom.js";
import { count, number, percent } from "../format.js";
import { warnings } from "../messages.js";
import { leading, metricName, score } from "../metrics.js";
import { reference } from "../references.js";
import { card, empty, figure, link, table } from "../widgets.js";
import { driftBadge, driftVerdict, GAP_NOTE, gapOf } from "./drift.js";
import { tag } from "./prototypes.js";

const MOST_LINES = 4;
const FEWEST_WINDOWS = 5;
const PREDICTED = { value: "Mean prediction", probability: "Mean probability", confidence: "Mean confidence" };

export function reportCards(report) {
  const { name, total, versions, n_dropped } = report;
  if (!total.n_rows) {
    const hint = [`No rows yet. They come when a caller asks ${name} for predictions, or when you drop a file to predict under its `, link("models", `${name}/files`, "Files"), "."];
    return h("section.card", {}, empty(hint));
  }
  const scores = total.metrics ?? total.expected_metrics ?? {};
  const metrics = leading("rmse" in scores ? "regression" : "roc_auc" in scores ? "binary" : "multiclass", scores).slice(0, 2);
  const stats = [
    figure("Rows", number(total.n_rows), `${number(total.n_labelled)} with a true answer`, n_dropped > 0 && `${number(n_dropped)} more were dropped under load`),
    metrics.map((metric) => {
      const expected = total.expected_metrics?.[metric];
      return figure(metricName(metric), score(metric, total.metrics?.[metric]), expected != null && `${score(metric, expected)} expected on the rows with no answer`);
    }),
  ];
  return [
    card("All the rows that it holds", null, h(".stats", {}, stats), driftVerdict(total), warnings(report.warnings)),
    h(".halves", {}, metrics.length > 0 && scoreCard(report, metrics[0]), driftCard(report), predictionsCard(report), rowsCard(report)),
    total.prototypes && byPrototype(total),
    byColumn(total),
    versions.length > 1 && byVersion(versions, metrics),
  ];
}

/** Plotly knows no time zones, so it is given the clock's own time. */
const onTheClock = (milliseconds) => new Date(milliseconds - 60_000 * new Date(milliseconds).getTimezoneOffset()).toISOString().slice(0, 19);

/** Each of `lines` is a trace with `of`, which gives its value in a window. */
function overTime(label, { windows, window_s }, lines, yaxis, layout) {
  const [starts, step] = [windows.map(({ start }) => Date.parse(start)), 1000 * window_s];
  const range = starts.length ? [Math.min(starts[0], starts.at(-1) - FEWEST_WINDOWS * step) - 0.7 * step, starts.at(-1) + 0.7 * step].map(onTheClock) : undefined;
  const traces = lines.map(({ of, ...trace }) => ({ x: starts.map(onTheClock), y: windows.map((window) => of(window) ?? null), mode: "lines+markers", ...trace }));
  const tickformat = window_s < 86_400 ? "%H:%M<br>%b %-d" : "%b %-d";
  return chart(label, () => ({ traces, height: 250, showlegend: true, xaxis: { type: "date", range, tickformat, nticks: 6 }, yaxis, ...layout }));
}

function scoreCard(report, metric) {
  const lines = [
    { name: "On answered rows", of: (window) => window.metrics?.[metric] },
    { name: "Expected on the rest", of: (window) => window.expected_metrics?.[metric], line: { dash: "dot", color: GREY } },
  ];
  return card("Score over time", "The expected score holds if the model's own probabilities or intervals are right.",
    overTime("Score over time", report, lines, titled(metricName(metric), metric === "accuracy" ? { tickformat: ".1~%", autorangeoptions: { clipmin: 0, clipmax: 1.03 } } : { rangemode: "tozero" })));
}

function driftCard(report) {
  const lines = report.total.columns.slice(0, MOST_LINES).map(({ name }) => {
    const columnIn = (window) => window.columns.find((column) => column.name === name);
    const symbol = report.windows.map((window) => (columnIn(window)?.drifted ? "circle" : "circle-open"));
    return { name: plain(name, 30), of: (window) => columnIn(window)?.score, marker: { symbol, size: 9 } };
  });
  return card("Drift over time", "The columns that have moved most. A filled point has drifted.",
    overTime("Drift over time", report, lines, titled("Gap", { tickformat: ".0%", rangemode: "tozero" })));
}

function predictionsCard(report) {
  const { predictions } = report.total;
  const lines = [
    { name: "These rows", of: (window) => window.predictions?.mean },
    predictions?.reference_mean != null && { name: "Validation rows", of: (window) => window.predictions?.reference_mean, line: { dash: "dot", color: GREY } },
  ];
  return predictions && card("Predictions over time", null, overTime("Predictions over time", report, lines.filter(Boolean), titled(PREDICTED[predictions.of])));
}

function rowsCard(report) {
  const bar = (name, color, of) => ({ type: "bar", name, of, width: 800 * report.window_s, marker: { color } });
  const lines = [bar("Answered", COLOURS[0], (window) => window.n_labelled), bar("Not yet", GREY, (window) => window.n_rows - window.n_labelled)];
  return card("Rows over time", null, overTime("Rows over time", report, lines, titled("Rows"), { barmode: "stack" }));
}

function byColumn({ columns }) {
  const rows = columns.map((column) => [[column.name, driftBadge(column)], gapOf(column), number(column.n_missing), number(column.n_unseen)]);
  return card("By column", GAP_NOTE, table("drift by column", ["Column", "Gap", "Missing", "Never seen"], rows, { most: 8 }));
}

function byPrototype({ prototypes, predictions, model_id }) {
  const say = predictions?.of === "value" ? number : percent;
  const rows = prototypes.filter((prototype) => prototype.n_rows || prototype.drifted).toSorted((a, b) => b.share - a.share).map((prototype) => [
    tag(prototype, driftBadge(prototype)), percent(prototype.share), percent(prototype.reference_share), say(prototype.error), say(prototype.expected_error),
  ]);
  return card("By prototype", ["Those of ", reference(model_id), ", which answered the most rows."],
    table("prototypes", ["Prototype", "Share of rows", "In training", "Error", "Expected error"], rows, { most: 8 }));
}

function byVersion(versions, metrics) {
  const rows = versions.map((version) => [
    [reference(version.model_id, `Version ${version.version}`), driftBadge(version)],
    `${count(version.n_rows, "row")}, ${number(version.n_labelled)} answered`,
    ...metrics.map((metric) => score(metric, version.metrics?.[metric])),
  ]);
  return card("By version", null, table("versions", ["Version", "Rows", ...metrics.map(metricName)], rows));
}
