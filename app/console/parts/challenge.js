// Two versions on the same rows.

import { call } from "../api.js";
import { field, select } from "../controls.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { count, number, signed } from "../format.js";
import { warnings } from "../messages.js";
import { leading, meaning, metricName, score } from "../metrics.js";
import { answerPlace } from "../tasks.js";
import { badge, card, figure, muted, table } from "../widgets.js";
import { moveAlias } from "./aliases.js";
import { tag } from "./prototypes.js";
import { rowSource } from "./source.js";

const METRICS = { binary: ["accuracy", "roc_auc", "f1_macro", "log_loss"], multiclass: ["accuracy", "f1_macro", "log_loss"], regression: ["rmse", "mae"] };
const NOTICES = { better: "p.notice.good", worse: "p.notice.error", unclear: "p.notice" };
const BADGES = { better: "succeeded", worse: "failed", unclear: "plain" };

/** `change(action, status)` gives a handler that moves an alias. `offer` takes the versions, whenever they change. */
export function challengeCard(model, change) {
  const result = answerPlace();
  const source = rowSource("Drop rows with true answers here", () => result.clear());
  const pickers = [select([]), select([])];
  const own = leading(model.task, model.metrics.validation);
  const metric = select([["", "Cost or loss"], ...[...new Set([...own, ...METRICS[model.task]])].filter((name) => name !== "r2").map((name) => [name, metricName(name)])]);
  let versions = [];

  function offer(now) {
    const [others, isPromoted] = [now.filter(({ id }) => id !== model.id), ({ aliases }) => aliases.length > 0];
    versions = now;
    element.hidden = now.length < 2;
    if (element.hidden) return;
    const isChampion = now.some((version) => version.id === model.id && isPromoted(version)) && others[0].version > model.version;
    const usual = isChampion ? [others[0], model] : [model, others.find(isPromoted) ?? others[0]];
    pickers.forEach((picker, i) => {
      const chosen = now.some(({ id }) => id === picker.value) ? picker.value : usual[i].id;
      picker.replaceChildren(...now.map(({ id, version }) => h("option", { value: id }, `Version ${version}`)));
      picker.value = chosen;
    });
  }

  async function compare(signal) {
    const [challenger, champion] = pickers.map(({ value }) => versions.find(({ id }) => id === value));
    if (challenger === champion) throw new Error("Choose two different versions.");
    const [rows, status] = [source.read(), h(".status")];
    const query = { against: champion.id, metric: metric.value || null };
    const report = await call("POST", `models/${challenger.id}/evaluate`, { ...rows.options(), query, signal });
    const { verdict, metric: by, n_rows } = report.comparison;
    const reason = `Compared with version ${champion.version} by ${by} on ${count(n_rows, "row")}: ${verdict}.`;
    async function promote(alias) {
      const isMeant = verdict === "better" || (await ask(`Promote version ${challenger.version}?`, h("p", {}, "These rows do not show that it is better."), "Promote it anyway"));
      return isMeant && moveAlias(alias, champion, challenger, reason);
    }
    const offers = champion.aliases.map((alias) =>
      h(verdict === "better" ? "button.primary" : "button", { onclick: change(() => promote(alias), status) }, `Make version ${challenger.version} ${alias}${verdict === "better" ? "" : " anyway"}`));
    return [verdictOf(challenger, champion, report.comparison), warnings(report), verdict !== "worse" && h(".actions", {}, offers), status];
  }
  const onsubmit = (event) => (event.preventDefault(), result.show(compare, "Comparing…"));
  const note = `Both predict the same rows, which need a column ${model.target}.${model.task === "binary" ? " Each flags rows at its own threshold." : ""}`;
  const element = card("Challenger against champion", note,
    source.element,
    h("form.inline", { onsubmit, onchange: () => result.clear() },
      field("Challenger", pickers[0]), field("Champion", pickers[1]), field("Compare by", metric), h("button.primary", {}, "Compare")),
    result.element,
  );
  return { element, offer };
}

function verdictOf(challenger, champion, comparison) {
  const { metric, verdict, difference, interval, per_prototype, n_rows, summary } = comparison;
  const [ours, theirs, rows] = [`Version ${challenger.version}`, `Version ${champion.version}`, count(n_rows, "row")];
  const sentence = verdict === "unclear" ? `On ${rows}, neither is clearly better.` : `${ours} is ${verdict} than ${theirs.toLowerCase()}, on ${rows}.`;
  const parts = per_prototype?.filter((part) => part.n_rows).map((part) =>
    [tag(part), number(part.n_rows), score(metric, part.score), score(metric, part.other_score), badge(part.verdict, BADGES[part.verdict])]);
  const gap = (value) => (metric === "accuracy" && value != null ? `${signed(100 * value)} points` : signed(value));
  return [
    h(NOTICES[verdict], { role: "status" }, sentence, verdict === "worse" && ` Keep ${theirs.toLowerCase()}.`),
    muted(summary),
    h(".stats", {},
      figure(`${ours}: ${metricName(metric)}`, score(metric, comparison.score), meaning(metric)),
      figure(`${theirs}: ${metricName(metric)}`, score(metric, comparison.other_score)),
      figure("Difference", gap(difference), interval && `95% interval ${interval.map(gap).join(" to ")}`),
    ),
    parts && table("the comparison by prototype", ["Prototype", "Rows", ours, theirs, `${ours} is`], parts, { most: 12 }),
  ];
}
