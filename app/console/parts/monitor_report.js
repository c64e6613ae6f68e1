// A monitor's report, as the answers to two questions: does it still do well, and have its rows changed?

import { chart, COLOURS, GREY, plain, titled } from "../charts.js";
import { h } from "../dom.js";
import { count, number, percent } from "../format.js";
import { warnings } from "../messages.js";
import { metricName, score } from "../metrics.js";
import { reference } from "../references.js";
import { badge, card, empty, figure, link, muted, table } from "../widgets.js";
import { driftBadge, driftVerdict, GAP_NOTE, gapOf } from "./drift.js";
import { tag } from "./prototypes.js";
import { conditionsOf } from "./rules.js";
import { partOf } from "./scores.js";

const MOST_LINES = 4;
const FEWEST_WINDOWS = 5;
const FEWEST_TO_MARK = 20;
const DAY_S = 86_400;
const PREDICTED = { value: "Mean prediction", probability: "Mean probability", confidence: "Mean confidence" };
const HEALTH = { ok: ["p.notice.good", "Healthy"], worse: ["p.notice.error", "Worse"], unknown: ["p.notice", "Not known"] };

function noRows({ name, version }) {
  const files = link("models", `${name}:${version}/files`, "Files");
  return h("section.card", {}, empty(`Version ${version} has no rows yet. They come when a caller asks it for predictions, or when you predict a file under its `, files, "."));
}

/** `model` is the version that the report is of, unless that has been deleted. */
export function healthCards(report, model) {
  const { name, total, versions, n_dropped } = report;
  const others = versions.some(({ version }) => version !== report.version) && byVersion(versions);
  if (!total.n_rows) return [noRows(report), others];
  const tested = (metric) => model?.metrics[partOf(model)][metric] != null && `${score(metric, model.metrics[partOf(model)][metric])} on its ${partOf(model)} rows`;
  const foretold = ["accuracy", "mae"].filter((metric) => !total.checks.length && total.expected_metrics?.[metric] != null);
  const stats = [
    total.checks.map(({ metric, score: real, expected }) => figure(metricName(metric), score(metric, real), `${score(metric, expected)} expected on the same rows`, tested(metric))),
    foretold.map((metric) => figure(`${metricName(metric)}, expected`, score(metric, total.expected_metrics[metric]), "if its own answers are right", tested(metric))),
    figure("Rows", number(total.n_rows), `${number(total.n_labelled)} with a true answer`, n_dropped > 0 && `${number(n_dropped)} more were dropped under load`),
  ];
  const [notice, word] = HEALTH[total.health];
  const next = { worse: "Train the next version on the answered rows", unknown: "Send true answers" }[total.health];
  const metric = total.checks[0]?.metric ?? foretold[0];
  return [
    card(`How is version ${report.version} doing?`, null,
      h(notice, { role: "status" }, h("strong", {}, `${word}. `), total.summary),
      h(".stats", {}, stats),
      muted("These figures are of all its rows that the monitor holds. ", total.drifted && [link("monitors", `${name}/drift`, "Its rows have drifted"), ". "], next && [link("monitors", `${name}/answers`, next), "."]),
      warnings(report)),
    total.causes.length > 0 && causesCard(total),
    h(".halves", {}, metric && scoreCard(report, metric), rowsCard(report)),
    total.prototypes && total.n_labelled > 0 && errorsByPrototype(total),
    others,
  ];
}

export function driftOverTime(report) {
  const { total } = report;
  if (!total.n_rows) return noRows(report);
  const columns = total.columns.map((column) => [[column.name, driftBadge(column)], gapOf(column), percent(column.importance), number(column.n_missing), number(column.n_unseen)]);
  const shares = total.prototypes?.filter((prototype) => prototype.n_rows || prototype.drifted).toSorted((a, b) => b.drifted - a.drifted || b.share - a.share);
  return [
    card(`Have the rows of version ${report.version} changed?`, "Drift needs no true answers, and so does not say whether the model is still right.", driftVerdict(total)),
    h(".halves", {}, driftCard(report), predictionsCard(report)),
    card("By column", GAP_NOTE, table("drift by column", ["Column", "Gap", "Importance", "Missing", "Never seen"], columns, { most: 8 })),
    shares && card("By prototype", "Each one's mean weight.", table("drift by prototype", ["Prototype", "In training", "Now"],
      shares.map((prototype) => [tag(prototype, driftBadge(prototype)), percent(prototype.reference_share), percent(prototype.share)]), { most: 8 })),
  ];
}

const errorWords = ({ predictions }) => (predictions?.of === "value" ? ["Mean error", number] : ["Wrong class", percent]);

function causesCard(total) {
  const [header, say] = errorWords(total);
  const rows = total.causes.map(({ rule, n_rows, error, expected_error }) => [conditionsOf(rule), number(n_rows), badge(say(error), "failed"), say(expected_error)]);
  return card("For whom?", "The rows where the extra error lies, the most first.", table("causes", ["Rows where", "Answered rows", header, "Expected"], rows));
}

function errorsByPrototype(total) {
  const [header, say] = errorWords(total);
  const isMarked = ({ n_labelled, error, expected_error: expected }) => {
    const noise = (say === percent ? Math.sqrt(error * (1 - error)) : error) / Math.sqrt(n_labelled);
    return total.health === "worse" && n_labelled >= FEWEST_TO_MARK && error > Math.max(1.1 * expected, expected + 3 * noise);
  };
  const rows = total.prototypes.filter(({ n_labelled }) => n_labelled).toSorted((a, b) => b.error_change - a.error_change).map((prototype) =>
    [tag(prototype, isMarked(prototype) && [" ", badge("worse", "failed")]), number(prototype.n_labelled), say(prototype.error), say(prototype.expected_error)]);
  return card("By prototype", "Those that add most to the error above what was expected come first.", table("errors by prototype", ["Prototype", "Answered rows", header, "Expected"], rows, { most: 8 }));
}

/** Each of `lines` is a trace with `of`, which gives its value in a window. */
function overTime(label, { windows, window_s }, lines, yaxis, layout) {
  // Plotly knows no time zones, so it is given the clock's own time. But a day begins in UTC, and has its date there.
  const isByDay = window_s >= DAY_S;
  const onTheClock = (milliseconds) => new Date(milliseconds - (isByDay ? 0 : 60_000 * new Date(milliseconds).getTimezoneOffset())).toISOString().slice(0, 19);
  const [starts, step] = [windows.map(({ start }) => Date.parse(start)), 1000 * window_s];
  const range = starts.length ? [Math.min(starts[0], starts.at(-1) - FEWEST_WINDOWS * step) - 0.7 * step, starts.at(-1) + 0.7 * step].map(onTheClock) : undefined;
  const traces = lines.map(({ of, ...trace }) => ({ x: starts.map(onTheClock), y: windows.map((window) => of(window) ?? null), mode: "lines+markers", ...trace }));
  const xaxis = { type: "date", range, nticks: 6, tickformat: isByDay ? "%b %-d" : "%H:%M<br>%b %-d", ...(isByDay && titled(window_s > DAY_S ? "Week from, in UTC" : "Day, in UTC")) };
  return chart(label, () => ({ traces, height: 250, showlegend: true, xaxis, yaxis, ...layout }));
}

function scoreCard(report, metric) {
  const checkIn = (window) => window.checks.find((check) => check.metric === metric);
  const lines = [
    { name: "On answered rows", of: (window) => checkIn(window)?.score },
    { name: "Expected", of: (window) => checkIn(window)?.expected ?? window.expected_metrics?.[metric], line: { dash: "dot", color: GREY } },
  ];
  return card("Score over time", "The expected score is what the model's own answers foretold for the same rows, or where none is answered, for all.",
    overTime("Score over time", report, lines, titled(metricName(metric), metric === "accuracy" ? { tickformat: ".1~%", autorangeoptions: { clipmin: 0, clipmax: 1.03 } } : { rangemode: "tozero" })));
}

function driftCard(report) {
  const lines = report.total.columns.slice(0, MOST_LINES).map(({ name }) => {
    const columnIn = (window) => window.columns.find((column) => column.name === name);
    const symbol = report.windows.map((window) => (columnIn(window)?.drifted ? "circle" : "circle-open"));
    return { name: plain(name, 30), of: (window) => columnIn(window)?.score, marker: { symbol, size: 9 } };
  });
  return card("Drift over time", "The columns that have drifted, and then those that matter most. A filled point has drifted.",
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

function byVersion(versions) {
  const rows = versions.map(({ model_id, version, n_rows, n_labelled, checks: [check] }) => [
    reference(model_id, `Version ${version}`),
    `${count(n_rows, "row")}, ${number(n_labelled)} answered`,
    check ? [`${metricName(check.metric)} ${score(check.metric, check.score)}`, muted(`${score(check.metric, check.expected)} expected`)] : "–",
  ]);
  return card("By version", "Each on its own rows, so this does not say which is better.", table("versions", ["Version", "Rows", "Score"], rows));
}
