import { get, nullOn } from "../api.js";
import { choice, controlOf } from "../controls.js";
import { fill, h } from "../dom.js";
import { count, moment, percent } from "../format.js";
import { problem } from "../messages.js";
import { deleteButton } from "../parts/deletion.js";
import { labelsCard, loggedRowsCard } from "../parts/monitor_rows.js";
import { reportCards } from "../parts/monitor_report.js";
import { monitorSettings } from "../parts/monitor_settings.js";
import { keepUp, whenChanged } from "../tasks.js";
import { card, heading, joined, link } from "../widgets.js";

const WINDOWS = [["5m", "5 minutes"], ["1h", "Hour"], ["1d", "Day"], ["1w", "Week"]];
const EVERY_MS = 10_000;
const HOUR_MS = 3_600_000;

export async function monitorPage({ id: name, signal, again }) {
  const [monitor, model] = await Promise.all([get(`monitors/${name}`).catch(nullOn(404)), get(`models/${name}`).catch(nullOn(404))]);
  if (!monitor && !model) throw Object.assign(new Error(`There is no monitor, and no model, called ${name}.`), { status: 404 });
  const title = `Monitor of ${name}`;
  if (!monitor) {
    const note = "It keeps the rows that any version is asked to predict. From them it tells drift, and with their true answers, scores.";
    return [heading(title, "It is off."), card("Turn it on", note, monitorSettings(name, null, model, again))];
  }

  const [place, status, outage] = [h(".stack"), h(".status"), h(".status")];
  const period = choice("window", WINDOWS, usualWindow(monitor));
  const [showReport, logged] = [whenChanged(place, reportCards), loggedRowsCard(name, load)];
  let [nAsked, wasEmpty] = [0, false];
  async function load() {
    const turn = ++nAsked;
    const report = await get(`monitors/${name}/report`, { window: controlOf(period).value });
    if (turn !== nAsked) return;
    showReport(report);
    if (wasEmpty && report.total.n_rows) logged.refresh();
    wasEmpty = !report.total.n_rows;
  }
  const refresh = () => (logged.refresh(), load());
  period.addEventListener("change", () => load().catch((error) => fill(outage, problem(error))));
  await load();
  setTimeout(() => keepUp(signal, outage, EVERY_MS, load), EVERY_MS);

  const note = joined([
    model ? link("models", `${model.id}/versions`, "Its versions") : "Its models have been deleted",
    `on since ${moment(monitor.created_at)}`,
    `keeps ${percent(monitor.sample_rate)} of the rows for ${count(monitor.retention_days, "day")}`,
  ]);
  return [
    heading(title, note, period, deleteButton("monitors", name, `the monitor of ${name}`, status, "Turn off")),
    status,
    outage,
    place,
    h(".halves", {}, labelsCard(monitor, model, refresh), model && card("Settings", null, monitorSettings(name, monitor, model, again))),
    logged.element,
  ];
}

/** One that gives a young monitor more than a single point. */
function usualWindow({ created_at }) {
  const hours = (Date.now() - new Date(created_at)) / HOUR_MS;
  return hours < 3 ? "5m" : hours < 60 ? "1h" : "1d";
}
