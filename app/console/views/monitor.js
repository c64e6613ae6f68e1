import { get, nullOn } from "../api.js";
import { choice, controlOf } from "../controls.js";
import { fill, h } from "../dom.js";
import { count, moment, percent } from "../format.js";
import { problem } from "../messages.js";
import { deleteButton } from "../parts/deletion.js";
import { driftOverTime, healthCards } from "../parts/monitor_report.js";
import { labelsCard, loggedRowsCard } from "../parts/monitor_rows.js";
import { monitorSettings } from "../parts/monitor_settings.js";
import { tabs } from "../tabs.js";
import { keepFresh, whenChanged } from "../tasks.js";
import { card, heading, joined, link } from "../widgets.js";

const WINDOWS = [["5m", "5 minutes"], ["1h", "Hour"], ["1d", "Day"], ["1w", "Week"]];
const EVERY_MS = 10_000;
const HOUR_MS = 3_600_000;

export async function monitorPage(visit) {
  const { id: name, signal, again } = visit;
  const [monitor, model] = await Promise.all([get(`monitors/${name}`).catch(nullOn(404)), get(`models/${name}`).catch(nullOn(404))]);
  if (!monitor && !model) throw Object.assign(new Error(`There is no monitor, and no model, called ${name}.`), { status: 404 });
  const title = `Monitor of ${name}`;
  if (!monitor) {
    const note = "It keeps the rows that any version is asked to predict. From them it tells drift, and with their true answers, its health.";
    return [heading(title, "It is off."), card("Turn it on", note, monitorSettings(name, null, model, again))];
  }

  const [status, outage, views] = [h(".status"), h(".status"), []];
  const [period, version] = [choice("window", WINDOWS, usualWindow(monitor)), choice("version", [["", "Now served"]])];
  const choices = h(".actions", { onchange: () => load().catch((error) => fill(outage, problem(error))) }, version, period);
  let [nAsked, shown] = [0, null];
  async function load() {
    const [turn, list] = [++nAsked, controlOf(version)];
    const report = await get(`monitors/${name}/report`, { window: controlOf(period).value, version: list.value || null });
    const judged = shown?.model?.version === report.version ? shown.model : await get(`models/${name}:${report.version}`).catch(nullOn(404));
    if (turn !== nAsked) return;
    const added = report.versions.filter((one) => ![...list.options].some(({ value }) => Number(value) === one.version));
    list.append(...added.map((one) => h("option", { value: one.version }, `Version ${one.version}`)));
    shown = { report, model: judged };
    for (const show of views) show(shown);
  }
  const ofReport = (draw) => () => {
    const place = h(".stack");
    views.push(whenChanged(place, ({ report, model: judged }) => draw(report, judged)));
    views.at(-1)(shown);
    return place;
  };
  await load();
  keepFresh(choices, signal, outage, EVERY_MS, load);

  const note = joined([
    model ? link("models", `${model.id}/versions`, "Its versions") : "Its models have been deleted",
    `on since ${moment(monitor.created_at)}`,
    `keeps ${percent(monitor.sample_rate)} of the rows for ${count(monitor.retention_days, "day")}`,
  ]);
  const settings = () => card("Settings", null,
    model && monitorSettings(name, monitor, model, again), h(".actions", {}, deleteButton("monitors", name, `the monitor of ${name}`, status, "Turn off")), status);
  return [
    heading(title, note, choices),
    outage,
    tabs(visit, "This monitor", new Map([
      ["health", ["Health", ofReport(healthCards)]],
      ["drift", ["Drift", ofReport(driftOverTime)]],
      ["answers", ["True answers", () => labelsCard(monitor, model, load)]],
      ["rows", ["Rows", () => loggedRowsCard(name, signal, load)]],
      ["settings", ["Settings", settings]],
    ]), {}),
  ];
}

/** One that gives a young monitor more than a single point. */
function usualWindow({ created_at }) {
  const hours = (Date.now() - new Date(created_at)) / HOUR_MS;
  return hours < 3 ? "5m" : hours < 60 ? "1h" : "1d";
}
