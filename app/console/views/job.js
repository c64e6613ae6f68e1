import { events, get, nullOn, post } from "../api.js";
import { h } from "../dom.js";
import { download, stemOf } from "../downloads.js";
import { count, jobTitle, moment, number, thresholdOf } from "../format.js";
import { problem, warnings } from "../messages.js";
import { metricName, score } from "../metrics.js";
import { curves } from "../parts/curves.js";
import { deleteButton } from "../parts/deletion.js";
import { leaderboard } from "../parts/leaderboard.js";
import { placeName } from "../parts/places.js";
import { headlineCard } from "../parts/scores.js";
import { settingsCard } from "../parts/settings.js";
import { lookUp, reference } from "../references.js";
import { guarded, keepUp, whenChanged } from "../tasks.js";
import { badge, card, heading, joined, table } from "../widgets.js";

const UNITS = { train: "Round", tune: "Trial", compare: "Candidate", score: "Row" };
const isActive = (job) => job.status === "queued" || job.status === "running";

export async function jobPage({ id, signal }) {
  let job = await get(`jobs/${id}`);
  const [top, progress, results, status, outage] = [h(".stack"), h(".stack.part"), h(".stack.part"), h(".status"), h(".status")];
  const graphs = curves(UNITS[job.kind]);
  const showTop = whenChanged(top, (model) => summary(job, model, status));
  const showProgress = whenChanged(progress, () => isActive(job) && progressOf(job));
  const showResults = whenChanged(results, job.kind === "tune" ? trials : leaderboard);

  async function refresh() {
    job = await get(`jobs/${id}`);
    const model = job.model_id && (await lookUp(job.model_id));
    if (signal.aborted) return true;
    showTop(model, [job.status, job.warnings, job.cancel_requested]);
    showProgress([job.status, job.progress]);
    const route = { compare: "leaderboard", tune: "trials" }[job.kind];
    if (route) showResults(await get(`jobs/${id}/${route}`));
    return !isActive(job);
  }

  async function followEpochs() {
    const [epochs, wasActive] = [[], isActive(job)];
    for await (const bunch of events(`jobs/${id}/events`, signal)) {
      // After a crash the epochs come again from the first.
      for (const event of bunch) if (event.event === "epoch") epochs.splice(Number(event.id), Infinity, event.data);
      if (epochs.length) graphs.update(epochs);
    }
    return !wasActive;
  }

  if (!(await refresh())) keepUp(signal, outage, 700, refresh);
  if (job.kind === "train" || job.kind === "tune") keepUp(signal, outage, 700, followEpochs);
  return [top, status, outage, progress, results, graphs.element, !["score", "import"].includes(job.kind) && settingsCard({ ...job.config, positive_class: job.result?.positive_class ?? job.config.positive_class }, job.task)];
}

function summary(job, model, status) {
  const act = (label, action, tag = "button") => h(tag, { onclick: guarded(status, action) }, label);
  const save = (format) => async () => {
    const dataset = await lookUp(job.dataset_id).catch(nullOn(403));
    await download(`jobs/${job.id}/result?format=${format}`, `${stemOf(dataset?.name ?? "")} predictions`, format);
  };
  const cancel = async () => void (await post(`jobs/${job.id}/cancel`));
  const [hasSucceeded, isScoring, isImport] = [job.status === "succeeded", job.kind === "score", job.kind === "import"];
  const note = joined([
    h("span", { role: "status" }, badge(job.status)),
    isImport ? `of ${placeName(job.config.source)}` : ["on ", reference(job.dataset_id)],
    isScoring && ["with ", reference(job.model_id)],
    isScoring && model?.task === "binary" && `at the threshold ${number(job.config.threshold ?? thresholdOf(model))}`,
    job.config.destination && `to ${placeName(job.config.destination)}`,
    job.result?.n_rows != null && count(job.result.n_rows, "row"),
    job.parent_id && ["part of ", reference(job.parent_id, "a comparison")],
    moment(job.created_at),
    job.resumed_from && `resumed on attempt ${job.attempt}`,
  ]);
  const which = job.kind === "train" ? "model" : "best model";
  const actions = [
    hasSucceeded && isScoring && [act("Download CSV", save("csv"), "button.primary"), act("Download Parquet", save("parquet"))],
    hasSucceeded && isImport && h("a.button.primary", { href: `#/datasets/${job.dataset_id}` }, "Open the dataset"),
    model && !isScoring && h("a.button.primary", { href: `#/models/${model.id}` }, `Open the ${which}`),
    isActive(job) ? act(job.cancel_requested ? "Cancelling…" : "Cancel", cancel, "button.danger") : deleteButton("jobs", job.id, "this job", status),
  ];
  return [
    heading(jobTitle(job), note, actions),
    hasSucceeded && !isScoring && !isImport && !model && h("p.notice", {}, `Its ${which} has been deleted.`),
    job.error && problem(job.error, job.dataset_id),
    warnings(job),
    model && job.kind !== "compare" && !isScoring && headlineCard(model),
  ];
}

function progressOf({ kind, status, progress }) {
  if (!progress) return h("p.muted", {}, status === "queued" ? "Waiting for a worker…" : kind === "import" ? "Reading the rows…" : "Starting…");
  const { phase, epoch, max_epochs } = progress;
  const text = phase ? `Phase ${phase}, epoch ${epoch} of at most ${max_epochs}` : `${UNITS[kind]} ${number(epoch)} of ${number(max_epochs)}`;
  return h("", {}, h("p.muted", {}, text), h("progress", { value: epoch, max: max_epochs, "aria-label": text }));
}

function trials({ metric, items }) {
  const chosen = (params) => Object.entries(params).map(([name, value]) => `${name} ${number(value)}`).join(", ") || "defaults";
  const rows = items.map((trial) => [`Trial ${trial.number}`, trial.error ?? score(metric, trial.validation_score), `${trial.seconds.toFixed(1)} s`, chosen(trial.params)]);
  return card("Trials", null, table("trials", ["Trial", `Validation ${metricName(metric)}`, "Time", "Parameters"], rows, { most: Infinity }));
}
