// Two versions on the same rows.

import { call } from "../api.js";
import { field, select } from "../controls.js";
import { h } from "../dom.js";
import { count, number, signed } from "../format.js";
import { success, warnings } from "../messages.js";
import { meaning, metricName, score } from "../metrics.js";
import { answerPlace } from "../tasks.js";
import { badge, card, figure, table } from "../widgets.js";
import { tag } from "./prototypes.js";
import { rowSource } from "./source.js";

const METRICS = { binary: ["accuracy", "roc_auc", "f1_macro", "log_loss"], multiclass: ["accuracy", "f1_macro", "log_loss"], regression: ["rmse", "mae"] };
const BADGES = { better: "succeeded", worse: "failed", unclear: "plain" };

/** `versions()` are those of now. `promoter(alias, holder, version, status)` gives the handler that moves an alias. */
export function challengeCard(model, versions, promoter) {
  const result = answerPlace();
  const source = rowSource("Drop rows with true answers here", () => result.clear());
  const [others, isPromoted] = [versions().filter(({ id }) => id !== model.id), ({ aliases }) => aliases.length > 0];
  const pair = isPromoted(model) && others[0].version > model.version ? [others[0], model] : [model, others.find(isPromoted) ?? others[0]];
  const pickers = pair.map((usual) => select(versions().map(({ id, version }) => [id, `Version ${version}`]), usual.id));
  const metric = select([["", "Their loss"], ...METRICS[model.task].map((name) => [name, metricName(name)])]);

  async function compare(signal) {
    const [challenger, champion] = pickers.map(({ value }) => versions().find(({ id }) => id === value));
    if (!challenger || !champion) throw new Error("That version has been deleted. Choose another.");
    if (challenger === champion) throw new Error("Choose two different versions.");
    const [rows, status] = [source.read(), h(".status")];
    const query = { against: champion.id, metric: metric.value || null };
    const report = await call("POST", `models/${challenger.id}/evaluate`, { ...rows.options(), query, signal });
    return [
      warnings(report.warnings),
      verdictOf(challenger, champion, report),
      h(".actions", {}, champion.aliases.map((alias) => h("button", { onclick: promoter(alias, champion, challenger, status) }, `Make version ${challenger.version} ${alias}`))),
      status,
    ];
  }
  const onsubmit = (event) => (event.preventDefault(), result.show(compare, "Comparing…"));
  return card("Challenger against champion", `Both predict the same rows. These need a column ${model.target}, and should be new to both.`,
    source.element,
    h("form.inline", { onsubmit, onchange: () => result.clear() },
      field("Challenger", pickers[0]), field("Champion", pickers[1]), field("Compare by", metric), h("button.primary", {}, "Compare")),
    result.element,
  );
}

function verdictOf(challenger, champion, { comparison, n_rows }) {
  const { metric, verdict, difference, interval, per_prototype } = comparison;
  const [ours, theirs, rows] = [`Version ${challenger.version}`, `Version ${champion.version}`, count(n_rows, "row")];
  const sentence = verdict === "unclear" ? `On ${rows}, neither is clearly better.` : `${ours} is ${verdict} than ${theirs.toLowerCase()}, on ${rows}.`;
  const parts = per_prototype?.filter((part) => part.n_rows).map((part) =>
    [tag(part), number(part.n_rows), score(metric, part.score), score(metric, part.other_score), badge(part.verdict, BADGES[part.verdict])]);
  const gap = (value) => (metric === "accuracy" && value != null ? `${signed(100 * value)} points` : signed(value));
  return [
    verdict === "better" ? success(sentence) : h("p.notice", { role: "status" }, sentence),
    h(".stats", {},
      figure(`${ours}: ${metricName(metric)}`, score(metric, comparison.score), meaning(metric)),
      figure(`${theirs}: ${metricName(metric)}`, score(metric, comparison.other_score)),
      figure("Difference", gap(difference), interval && `95% interval ${interval.map(gap).join(" to ")}`),
    ),
    parts && table("the comparison by prototype", ["Prototype", "Rows", ours, theirs, `${ours} is`], parts, { most: 12 }),
  ];
}
