import { download, events, get, pause, post } from "../api.js";
import { badge, card, fill, guarded, h, heading, link, problem, table, warnings } from "../dom.js";
import { METRICS, number } from "../format.js";
import { curves } from "../parts/curves.js";
import { deleteButton } from "../parts/deletion.js";
import { leaderboard } from "../parts/leaderboard.js";
import { jobTitle } from "./lists.js";

const UNITS = { train: "Round", tune: "Trial", compare: "Candidate", score: "Row" };
const isActive = (job) => job.status === "queued" || job.status === "running";

export async function jobPage(id, signal) {
  let job = await get(`jobs/${id}`);
  const [top, details, status, outage, progress] = [h(".stack"), h(".stack"), h(".status"), h(".status"), h(".stack")];
  const graphs = curves(UNITS[job.kind]);
  let shown, shownDetails;

  async function refresh() {
    job = await get(`jobs/${id}`);
    fill(progress, progressOf(job)).hidden = !isActive(job);
    // Redrawn only on a change, so that the keyboard's focus stays where it is.
    const state = JSON.stringify([job.status, job.warnings, job.cancel_requested]);
    if (shown !== state && !signal.aborted) fill(top, summary(job, status));
    shown = state;
    const route = { compare: "leaderboard", tune: "trials" }[job.kind];
    const listed = route && (await get(`jobs/${id}/${route}`));
    if (listed && shownDetails !== JSON.stringify(listed)) fill(details, (job.kind === "tune" ? trials : leaderboard)(listed));
    shownDetails = JSON.stringify(listed);
  }

  async function followEpochs() {
    const epochs = [];
    for await (const bunch of events(`jobs/${id}/events`, signal)) {
      // After a crash the epochs come again from the first.
      for (const event of bunch) if (event.event === "epoch") epochs.splice(Number(event.id), Infinity, event.data);
      if (epochs.length) graphs.update(epochs);
    }
  }

  async function keepUp(step) {
    for (let isLast = false; !isLast && !signal.aborted; await pause(700)) {
      try {
        const wasActive = isActive(job);
        await step();
        fill(outage);
        isLast = !wasActive;
      } catch (error) {
        fill(outage, problem(error));
        isLast = error.status < 500;
        await pause(2000);
      }
    }
  }

  await refresh();
  keepUp(refresh);
  if (job.kind === "train" || job.kind === "tune") keepUp(followEpochs);
  return [top, status, outage, progress, graphs.element, details];
}

function summary(job, status) {
  const act = (label, action, tag = "button") => h(tag, { onclick: guarded(status, action) }, label);
  const save = (format) => () => download(`jobs/${job.id}/result?format=${format}`, `${job.id}.${format}`);
  const hasSucceeded = job.status === "succeeded";
  const note = [
    h("span", { role: "status" }, badge(job.status)), ` ${job.task} · `, link("datasets", job.dataset_id, "dataset"),
    job.parent_id && [" · ", link("jobs", job.parent_id, "comparison")],
    job.resumed_from && ` · resumed on attempt ${job.attempt}`,
  ];
  const actions = [
    hasSucceeded && job.kind === "score" && [act("Download CSV", save("csv"), "button.primary"), act("Download Parquet", save("parquet"))],
    hasSucceeded && job.kind !== "score" && h("a.button.primary", { href: `#/models/${job.model_id}` }, job.kind === "train" ? "Open the model" : "Open the best model"),
    isActive(job) ? act(job.cancel_requested ? "Cancelling…" : "Cancel", () => post(`jobs/${job.id}/cancel`), "button.danger") : deleteButton("jobs", job.id, status),
  ];
  return [heading(jobTitle(job), note, actions), job.error && problem({ message: job.error.detail }), warnings(job.warnings)];
}

function progressOf({ kind, status, progress }) {
  if (!progress) return h("p.muted", {}, status === "queued" ? "Waiting for a worker…" : "Starting…");
  const { phase, epoch, max_epochs } = progress;
  const text = phase ? `Phase ${phase}, epoch ${epoch} of at most ${max_epochs}` : `${UNITS[kind]} ${number(epoch)} of ${number(max_epochs)}`;
  return h("", {}, h("p.muted", {}, text), h("progress", { value: epoch, max: max_epochs, "aria-label": text }));
}

function trials({ metric, items }) {
  const chosen = (params) => Object.entries(params).map(([name, value]) => `${name} ${number(value)}`).join(", ") || "defaults";
  const rows = items.map((trial) => [trial.number, trial.error ?? number(trial.validation_score), `${trial.seconds.toFixed(1)} s`, h("span.wrap", {}, chosen(trial.params))]);
  return card("Trials", null, table("trials", ["#", `Validation ${METRICS[metric]}`, "Time", "Parameters"], rows));
}
