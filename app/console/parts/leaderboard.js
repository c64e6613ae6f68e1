import { badge, card, h, link, table } from "../dom.js";
import { METRICS, number } from "../format.js";

export function leaderboard({ metric, higher_is_better, items }, ownId) {
  const rows = items.map((item) => [
    item.rank ?? "",
    ownId && item.model_id === ownId
      ? h("strong", {}, `${item.algorithm} (this model)`)
      : link(item.model_id ? "models" : "jobs", item.model_id ?? item.job_id, item.algorithm),
    item.rank ? number(item.validation_score) : badge(item.status),
    number(item.test_score),
    item.test_interval?.map(number).join(" to ") ?? "–",
    item.rank ? [`${item.training_seconds.toFixed(1)} s `, item.cut_short && h("span.badge", {}, "cut short")] : "–",
    item.rank ? `${item.latency_ms.toFixed(2)} ms` : "–",
  ]);
  const note = `By validation ${METRICS[metric]}; ${higher_is_better ? "higher" : "lower"} is better. All share one split.`;
  return card("Leaderboard", note, table("candidates", ["#", "Algorithm", "Validation", "Test", "95% interval", "Training", "One row"], rows));
}
