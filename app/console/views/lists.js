import { get } from "../api.js";
import { badge, empty, fill, guarded, h, heading, link, table } from "../dom.js";
import { METRICS, modelName, moment, number } from "../format.js";
import { uploadBox } from "../parts/upload.js";

async function listing(section, headers, rowOf, whenEmpty) {
  const [place, status, items] = [h("section.card"), h(".status"), []];
  async function load(query) {
    const page = await get(`${section}?${query}`);
    items.push(...page.items);
    const more = page.next && h("button", { onclick: guarded(status, () => load(page.next.split("?")[1])) }, "Show older");
    fill(place, items.length ? table(section, headers, items.map(rowOf)) : empty(whenEmpty), more, status);
  }
  await load("");
  return place;
}

const start = () => h("a", { href: "#/datasets" }, "Pick a dataset");

export async function datasetsPage() {
  const rowOf = (dataset) => [link("datasets", dataset.id, dataset.name), number(dataset.n_rows), dataset.columns.length, moment(dataset.created_at)];
  return [
    heading("Datasets", "Start with a table that has a column you want to predict."),
    uploadBox(),
    await listing("datasets", ["Name", "Rows", "Columns", "Uploaded"], rowOf, "No datasets yet. Your uploads will be listed here."),
  ];
}

export function jobTitle({ kind, config }) {
  if (kind === "score") return "Score a dataset";
  if (kind === "compare") return `Compare algorithms for ${config.target}`;
  return `${kind === "tune" ? "Tune" : "Train"} ${config.algorithm} for ${config.target}`;
}

export async function jobsPage() {
  const rowOf = (job) => [link("jobs", job.id, jobTitle(job)), badge(job.status), job.parent_id && link("jobs", job.parent_id, "a comparison"), moment(job.created_at)];
  return [
    heading("Jobs", "Training, comparisons, searches and batch scoring."),
    await listing("jobs", ["Job", "Status", "Part of", "Submitted"], rowOf, ["No jobs yet. ", start(), " to train on."]),
  ];
}

export async function modelsPage() {
  const rowOf = (model) => {
    const metric = model.classes ? "accuracy" : "rmse";
    const aliases = model.aliases.map((alias) => [h("span.badge.alias", {}, `@${alias}`), " "]);
    const score = `${METRICS[metric]} ${number(model.metrics.validation[metric])}`;
    return [link("models", model.id, modelName(model)), aliases, model.algorithm, model.target, score, moment(model.created_at)];
  };
  return [
    heading("Models", "Each is served as soon as it is trained."),
    await listing("models", ["Model", "Aliases", "Algorithm", "Target", "Validation", "Trained"], rowOf, ["No models yet. ", start(), " to train one."]),
  ];
}
