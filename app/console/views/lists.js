import { pages } from "../api.js";
import { field, select } from "../controls.js";
import { h } from "../dom.js";
import { count, jobTitle, modelName, moment, number, percent } from "../format.js";
import { said } from "../labels.js";
import { headline } from "../metrics.js";
import { aliasBadges } from "../parts/aliases.js";
import { importCard } from "../parts/importing.js";
import { listing } from "../parts/listing.js";
import { uploadBox } from "../parts/upload.js";
import { reference } from "../references.js";
import { badge, card, heading, link, muted } from "../widgets.js";

const N_PAGES_OF_NAMES = 10;

const start = () => h("a", { href: "#/datasets" }, "Pick a dataset");

export async function datasetsPage({ signal }) {
  const list = await listing("datasets", signal, {
    headers: ["Name", "Rows", "Columns", "Read"],
    rowOf: (dataset) => [link("datasets", dataset.id, dataset.name), number(dataset.n_rows), dataset.columns.length, moment(dataset.created_at)],
    whenEmpty: "No datasets yet. Your uploads will be listed here.",
    every: 15_000,
  });
  return [heading("Datasets", "Start with a table that has a column you want to predict."), uploadBox(), list];
}

function jobRow(job) {
  const { id, status, progress } = job;
  const isCounted = status === "running" && progress && !progress.phase && job.kind !== "train";
  const model = job.model_id ? reference(job.model_id) : job.name;
  const done = isCounted && h("span.muted.small", {}, ` ${percent(progress.epoch / progress.max_epochs)}`);
  return [link("jobs", id, jobTitle(job)), [badge(status), done], reference(job.dataset_id), model, moment(job.created_at)];
}

export async function jobsPage({ signal }) {
  const list = await listing("jobs", signal, {
    headers: ["Job", "Status", "Dataset", "Model", "Submitted"],
    rowOf: (job) => (job.parent_id ? null : jobRow(job)),
    whenEmpty: ["No jobs yet. ", start(), " to train on."],
    every: 1500,
  });
  return [heading("Jobs", "Training, tuning, comparisons and predictions. A comparison's candidates are on its own page."), list];
}

export async function modelsPage({ signal }) {
  const list = await listing("models", signal, {
    headers: ["Model", "Algorithm", "Predicts", "Score", "Added"],
    rowOf: (model) => [
      [link("models", model.id, modelName(model)), aliasBadges(model)],
      said("algorithm", model.algorithm), model.target, headline(model), moment(model.created_at),
    ],
    whenEmpty: ["No models yet. ", start(), " to train one."],
  });
  return [heading("Models", "Each is served as soon as it is trained."), list, importCard()];
}

export async function monitorsPage({ signal }) {
  const list = await listing("monitors", signal, {
    headers: ["Model name", "Id column", "Keeps", "On since"],
    rowOf: ({ name, id_column, sample_rate, retention_days, created_at }) =>
      [link("monitors", name, name), id_column ?? "none", `${percent(sample_rate)} of the rows for ${count(retention_days, "day")}`, moment(created_at)],
    whenEmpty: "No monitors yet.",
  });
  const names = new Set((await pages("models", {}, N_PAGES_OF_NAMES)).items.map(({ name }) => name).filter(Boolean));
  const picker = select([...names].toSorted());
  const onsubmit = (event) => (event.preventDefault(), (location.hash = `#/monitors/${picker.value}`));
  const form = h("form.inline", { onsubmit }, field("Model name", picker), h("button.primary", {}, "Set up its monitor"));
  return [
    heading("Monitors", "How a model does on the rows that it is sent, over time."),
    list,
    card("Turn one on", null, names.size ? form : muted("A monitor follows a model's name. Give a model one first, under its Versions.")),
  ];
}
