import { pages } from "../api.js";
import { controlOf, entry, field, select } from "../controls.js";
import { h } from "../dom.js";
import { answerName, count, jobTitle, modelName, moment, number, percent, readingOf } from "../format.js";
import { said } from "../labels.js";
import { headline } from "../metrics.js";
import { aliasBadges } from "../parts/aliases.js";
import { importCard } from "../parts/importing.js";
import { listing } from "../parts/listing.js";
import { getConnections, importFromCard } from "../parts/places.js";
import { uploadBox } from "../parts/upload.js";
import { reference } from "../references.js";
import { guarded } from "../tasks.js";
import { badge, card, heading, link, muted } from "../widgets.js";
import { runBadges, scheduleOf, sourceOf } from "./pipeline.js";

const N_PAGES_OF_NAMES = 10;

const start = () => h("a", { href: "#/datasets" }, "Pick a dataset");

export async function datasetsPage({ signal }) {
  const list = await listing("datasets", signal, {
    headers: ["Name", "Rows", "Columns", "Read"],
    rowOf: (dataset) => [[link("datasets", dataset.id, dataset.name), muted(readingOf(dataset).join(", "))], number(dataset.n_rows), dataset.columns.length, moment(dataset.created_at)],
    whenEmpty: "No datasets yet. Your uploads will be listed here.",
    every: 15_000,
  });
  const connections = await getConnections();
  return [heading("Datasets", "Start with a table that has a column you want to predict."), uploadBox(), connections.length > 0 && importFromCard(connections), list.element];
}

function jobRow(job) {
  const { id, status, progress } = job;
  const isCounted = status === "running" && progress && !progress.phase && job.kind !== "train";
  const model = job.model_id ? reference(job.model_id) : job.name;
  const done = isCounted && h("span.muted.small", {}, ` ${percent(progress.epoch / progress.max_epochs)}`);
  return [link("jobs", id, jobTitle(job)), [badge(status), done], job.dataset_id && reference(job.dataset_id), model, moment(job.created_at)];
}

export async function jobsPage({ signal }) {
  const list = await listing("jobs", signal, {
    headers: ["Job", "Status", "Dataset", "Model", "Submitted"],
    query: { parent_id: "none" },
    rowOf: jobRow,
    whenEmpty: ["No jobs yet. ", start(), " to train on."],
    every: 1500,
  });
  return [heading("Jobs", "Imports, training, tuning, comparisons and predictions. A comparison's candidates are on its own page."), list.element];
}

/** As a named comparison makes of its winner. */
function hasNamedCopy(model, models) {
  const contentOf = ({ n_bytes, dataset_id, training, metrics }) => JSON.stringify([n_bytes, dataset_id, training, metrics]);
  return !model.name && models.some((other) => other.name && other.n_bytes === model.n_bytes && contentOf(other) === contentOf(model));
}

export async function modelsPage({ signal }) {
  const list = await listing("models", signal, {
    headers: ["Model", "Algorithm", "Predicts", "Score", "Added"],
    rowOf: (model, _, models) => !hasNamedCopy(model, models) && [
      [link("models", model.id, modelName(model)), aliasBadges(model)],
      said("algorithm", model.algorithm), answerName(model), headline(model), moment(model.created_at),
    ],
    whenEmpty: ["No models yet. ", start(), " to train one."],
  });
  return [heading("Models", "Each is served as soon as it is trained."), list.element, importCard()];
}

export async function monitorsPage({ signal }) {
  const list = await listing("monitors", signal, {
    headers: ["Model name", "Id column", "Keeps", "On since"],
    rowOf: ({ name, id_column, sample_rate, retention_days, created_at }) =>
      [link("monitors", name, name), id_column ?? "none", `${percent(sample_rate)} of the rows for ${count(retention_days, "day")}`, moment(created_at)],
    whenEmpty: "No monitors yet.",
  });
  return [heading("Monitors", "How a model does on the rows that it is sent, over time."), list.element, await setUpCard("monitor")];
}

export async function pipelinesPage({ signal }) {
  const list = await listing("pipelines", signal, {
    headers: ["Model name", "Learns from", "Runs", "Last run"],
    rowOf: ({ name, next_run_at, last_run: run, ...pipeline }) => [
      link("pipelines", name, name), sourceOf(pipeline), [scheduleOf(pipeline), next_run_at && muted(`Next on ${moment(next_run_at)}`)], run && [runBadges(run), muted(moment(run.created_at))],
    ],
    whenEmpty: "No pipelines yet.",
  });
  return [heading("Pipelines", "Retraining that runs by itself, and promotes only what is better."), list.element, await setUpCard("pipeline")];
}

async function setUpCard(noun) {
  const names = new Set((await pages("models", {}, N_PAGES_OF_NAMES)).items.map(({ name }) => name).filter(Boolean));
  const picker = select([...names].toSorted());
  const onsubmit = (event) => (event.preventDefault(), (location.hash = `#/${noun}s/${picker.value}`));
  const form = h("form.inline", { onsubmit }, field("Model name", picker), h("button.primary", {}, `Set up its ${noun}`));
  return card(`A new ${noun}`, null, names.size ? form : muted(`A ${noun} follows a model's name. Give a model one first, under its Versions.`));
}

export async function auditPage({ signal }) {
  const [query, status] = [{}, h(".status")];
  const filters = { actor: entry("actor", { placeholder: "Anyone" }), action: entry("action", { placeholder: "alias.set" }), target: entry("audit_target", { placeholder: "churn@production" }) };
  const detailOf = (detail) => Object.entries(detail).filter(([, value]) => value != null).map(([name, value]) => `${name.replaceAll("_", " ")}: ${typeof value === "string" ? value : JSON.stringify(value)}`).join(" · ");
  const list = await listing("audit", signal, {
    query,
    headers: ["When", "Who", "Action", "Target", "Details"],
    rowOf: ({ at, actor, action, target, detail }) => [moment(at), actor, action, h("span.small", {}, target), muted(detailOf(detail))],
    whenEmpty: "No change is recorded that fits.",
  });
  function search() {
    for (const [name, filter] of Object.entries(filters)) query[name] = controlOf(filter).value.trim() || null;
    return list.load();
  }
  const form = h("form.inline", { onsubmit: guarded(status, search) }, Object.values(filters), h("button", {}, "Filter"));
  return [heading("Audit", "Who changed what, the newest first."), form, status, list.element];
}
