import { download, get } from "../api.js";
import { bars } from "../charts.js";
import { card, guarded, h, heading, later, link, table, warnings } from "../dom.js";
import { count, METRICS, modelName, number } from "../format.js";
import { deleteButton } from "../parts/deletion.js";
import { leaderboard } from "../parts/leaderboard.js";
import { prototypeCards } from "../parts/prototypes.js";
import { pspaceFigures } from "../parts/pspace.js";
import { registry } from "../parts/registry.js";
import { tryout } from "../parts/tryout.js";

const MOST_RULES = 100;
const absentIfRefused = (error) => ([403, 404, 422].includes(error.status) ? null : Promise.reject(error));

export async function modelPage(ref) {
  const model = await get(`models/${ref}`);
  const path = `models/${model.id}`;
  const prototypes = model.n_prototypes ? (await get(`${path}/prototypes`)).prototypes : null;
  const [status, form] = [h(".status"), tryout(model, prototypes)];
  const typical = prototypes?.toSorted((a, b) => b.row_share - a.row_share)[0].typical_row;
  if (typical) form.setRow(typical);
  else if (model.dataset_id) get(`datasets/${model.dataset_id}/rows?limit=1`).then(({ rows }) => form.setRow(rows[0]), () => {});

  const save = (label, route, ending) =>
    h("button", { onclick: guarded(status, () => download(`${path}/${route}`, `${model.id}.${ending}`)) }, label);
  const facts = [
    `${model.algorithm}${model.config.backbone ? ` on ${model.config.backbone}` : ""} predicts ${model.target} (${model.task})`,
    ` · ${count(model.training.n_learned_rows ?? model.training.n_rows.train, "training row")}`,
    model.job_id && [" · ", link("jobs", model.job_id, "job")],
  ];
  return [
    heading(modelName(model), facts, save("Download", "file", "ptarl"), model.config.backbone && save("Export ONNX", "onnx", "onnx"), deleteButton("models", model.id, status)),
    status,
    warnings(model.warnings),
    h(".halves", {}, scores(model), importance(model)),
    model.job_id && later(() => standing(model).catch(absentIfRefused)),
    prototypes && [
      prototypeCards(model, prototypes, form.tryRow),
      later(() => get(`${path}/figures`).then((figures) => pspaceFigures(model, figures), absentIfRefused)),
    ],
    "max_depth" in model.config.params && !("n_estimators" in model.config.params) && later(() => get(`${path}/rules`).then(rulesCard, absentIfRefused)),
    form.element,
    registry(model),
  ];
}

function scores({ metrics, phase1_metrics, metrics_of, metrics_note }) {
  const part = metrics.test ? "test" : "validation";
  const columns = [
    metrics.test && ["Test", metrics.test],
    phase1_metrics && [`Backbone alone, ${part}`, phase1_metrics[part]],
    ["Validation", metrics.validation],
  ].filter(Boolean);
  const rows = Object.keys(metrics.validation).map((name) => [
    METRICS[name] ?? name,
    ...columns.map(([, values], i) => h(i ? "span" : "strong", {}, number(values[name]))),
  ]);
  const note = metrics_note ?? (metrics_of === "this_model" ? "On rows that it was not trained on." : "Of the model before its refit on all rows.");
  return card("Scores", note, table("scores", ["Metric", ...columns.map(([name]) => name)], rows));
}

function importance({ feature_importance, classes, config }) {
  const top = feature_importance?.slice(0, 8);
  const unit = `Rise in ${classes ? "log-loss" : (config.loss ?? "squared_error") === "squared_error" ? "RMSE" : "the loss"} when the column is shuffled`;
  return top && card("What it relies on", null, bars("Permutation importance", top.map((f) => f.name), top.map((f) => f.importance), unit));
}

async function standing(model) {
  const job = await get(`jobs/${model.job_id}`);
  const comparison = job.kind === "compare" ? job.id : job.parent_id;
  if (!comparison) return null;
  const board = await get(`jobs/${comparison}/leaderboard`);
  return leaderboard(board, job.parent_id ? model.id : board.items[0]?.model_id);
}

function rulesCard({ rules }) {
  const shown = rules.toSorted((a, b) => b.n_rows - a.n_rows).slice(0, MOST_RULES);
  const note = shown.length < rules.length ? `The ${shown.length} largest of ${rules.length}.` : "Every row meets exactly one.";
  return card("Rules", note, table("rules", ["Rule", "Training rows"], shown.map((rule) => [h("code.wrap", {}, rule.text), number(rule.n_rows)])));
}
