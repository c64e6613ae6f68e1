import { get, nullOn, post } from "../api.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { moment } from "../format.js";
import { problem, warnings } from "../messages.js";
import { metricName, range, score } from "../metrics.js";
import { deleteButton } from "../parts/deletion.js";
import { listing } from "../parts/listing.js";
import { pipelineSettings } from "../parts/pipeline_settings.js";
import { getConnections, placeName } from "../parts/places.js";
import { reference } from "../references.js";
import { tabs } from "../tabs.js";
import { guarded } from "../tasks.js";
import { badge, card, heading, joined, link, muted } from "../widgets.js";

const OUTCOMES = { promoted: ["promoted", "succeeded"], kept: ["kept the champion", "plain"], waiting: ["waits for approval", "running"], no_new_rows: ["no new rows", "plain"] };
const STEPS = { fetch: "fetching", join: "joining", train: "training", compare: "comparing", promote: "promoting", fetch_to_score: "fetching rows to predict", score: "predicting", prune: "tidying" };
const TRIGGERS = { request: "on request", schedule: "by its schedule", worse: "as its monitor said worse" };

export const sourceOf = ({ source }) => (source ? placeName(source) : "its monitor's labels");
export const scheduleOf = ({ schedule }) => [schedule?.cron && `at ${schedule.cron}, ${schedule.time_zone}`, schedule?.when_worse && "when it does worse"].filter(Boolean).join(", and ") || "on request";

/** A run that failed after it had promoted shows both. */
export const runBadges = ({ status, step, outcome }) => joined([status !== "succeeded" && badge(STEPS[step] ?? status, status), outcome && badge(...OUTCOMES[outcome])], " ");

export async function pipelinePage(visit) {
  const { id: name, signal, again } = visit;
  const [pipeline, connections] = await Promise.all([get(`pipelines/${name}`).catch(nullOn(404)), getConnections()]);
  const [title, status] = [`Pipeline of ${name}`, h(".status")];
  const note = "A run fetches new rows, trains with the champion's settings, and promotes the challenger only if it is better and breaks no caller.";
  const settings = () => card("Settings", note, pipelineSettings(name, pipeline, connections, () => ((location.hash = `#/pipelines/${name}`), again())));
  if (!pipeline) return get(`models/${name}`).then(() => [heading(title, "There is none yet."), settings()]);

  const change = (action) => guarded(status, () => action().then(() => null).finally(runs.load));
  async function decide(run, verb) {
    const text = `${name}@${pipeline.alias} will point to the challenger, and its callers follow within seconds.`;
    if (verb === "reject" || (await ask("Promote the challenger?", h("p", {}, text), "Promote it"))) await post(`pipelines/${name}/runs/${run.id}/${verb}`);
  }
  const decisions = (run) => run.outcome === "waiting" && run.status === "succeeded" &&
    h(".actions", {}, h("button.primary.small", { onclick: change(() => decide(run, "approve")) }, "Approve"), h("button.small", { onclick: change(() => decide(run, "reject")) }, "Reject"));
  const runs = await listing(`pipelines/${name}/runs`, signal, {
    headers: ["Run", "Outcome", "What it did", "What it made"],
    rowOf: (run) => [[moment(run.created_at), muted(TRIGGERS[run.trigger])], runBadges(run), h(".status", {}, story(run), decisions(run)), madeBy(run)],
    whenEmpty: "It has not run yet.",
    every: 2000,
  });
  const about = joined([link("models", `${name}@${pipeline.alias}/versions`, `Guards ${name}@${pipeline.alias}`), `learns from ${sourceOf(pipeline)}`, `runs ${scheduleOf(pipeline)}`]);
  return [
    heading(title, about, h("button.primary", { onclick: change(() => post(`pipelines/${name}/runs`)) }, "Run now"), deleteButton("pipelines", name, `the pipeline of ${name}`, status)),
    status,
    tabs(visit, "This pipeline", new Map([["runs", ["Runs", () => runs.element]], ["settings", ["Settings", settings]]]), {}),
  ];
}

function story(run) {
  const { metric, difference, interval, summary } = run.comparison ?? {};
  return [
    run.summary && h("p", {}, run.summary),
    metric && muted(summary, interval && ` ${metricName(metric)} differs by ${score(metric, difference)}, with a 95% interval of ${range(metric, interval)}.`),
    run.error && !run.summary.includes(run.error.detail) && problem(run.error),
    warnings(run, 1),
  ];
}

function madeBy({ dataset_id, challenger_id, jobs, pipeline, version }) {
  const named = { fetch: "The import", train: "The training", fetch_to_score: "The import to predict", score: "The predictions" };
  const links = [
    dataset_id && reference(dataset_id, "The dataset"),
    ...Object.entries(named).map(([step, text]) => jobs[step] && reference(jobs[step], text)),
    version ? link("models", `${pipeline}:${version}`, `Version ${version}`) : challenger_id && reference(challenger_id, "The challenger"),
  ];
  return h("p.small", {}, joined(links));
}
