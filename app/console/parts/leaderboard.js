import { h } from "../dom.js";
import { said } from "../labels.js";
import { metricName, range, score, testedRows } from "../metrics.js";
import { badge, card, link, table } from "../widgets.js";

function nameOf(item, isOwn) {
  const name = said("algorithm", item.algorithm);
  if (isOwn) return h("strong", {}, `${name} (this model)`);
  if (item.model_id && !item.model_deleted) return link("models", item.model_id, name);
  return item.job_deleted ? name : link("jobs", item.job_id, name);
}

function deletionOf({ job_deleted, model_deleted }) {
  return [model_deleted && "model", job_deleted && "job"].filter(Boolean).join(" and ");
}

/** `current` is the algorithm of the model whose page this is: a comparison has each only once. */
export function leaderboard({ metric, higher_is_better, split, items }, current) {
  const known = testedRows(split).slice(1);
  const rows = items.map((item) => [
    [nameOf(item, item.algorithm === current), " ", deletionOf(item) && badge(`${deletionOf(item)} deleted`, "failed")],
    item.rank ?? badge(item.status),
    score(metric, item.validation_score),
    score(metric, item.test_score),
    range(metric, item.test_interval),
    ...known.map(() => score(metric, item.test_known_score)),
    item.training_seconds == null ? "–" : [`${item.training_seconds.toFixed(1)} s `, item.cut_short && badge("cut short", "plain")],
    item.latency_ms == null ? "–" : `${item.latency_ms.toFixed(2)} ms`,
  ]);
  const [first] = items;
  const gone = first?.rank && deletionOf(first);
  return card("Leaderboard", `Ranked by ${metricName(metric)} on validation rows; ${higher_is_better ? "higher" : "lower"} is better. All share one split. ${split?.reason ?? ""}`,
    gone && h("p.notice", {}, `The winner was deleted: ${said("algorithm", first.algorithm)} keeps its place here, without its ${gone}.`),
    table("candidates", ["Algorithm", "Rank", "Validation", "Test", "95% interval", ...known.map((name) => `On ${name}`), "Training", "One row"], rows));
}
