import { pages, post } from "../api.js";
import { controlOf, entry, nameOf } from "../controls.js";
import { fill, h } from "../dom.js";
import { answerName, count, moment, thresholdOf } from "../format.js";
import { said } from "../labels.js";
import { leading, metricName, range, score } from "../metrics.js";
import { aliasBadges, aliasTile, moveAlias } from "../parts/aliases.js";
import { challengeCard } from "../parts/challenge.js";
import { importCard } from "../parts/importing.js";
import { retrainCard } from "../parts/retraining.js";
import { partOf, scoredRows } from "../parts/scores.js";
import { reference } from "../references.js";
import { guarded, keepFresh, later } from "../tasks.js";
import { card, link, muted, table } from "../widgets.js";

const EVERY_MS = 5000;

export function versionsTab(page) {
  const { model } = page;
  if (!model.name) return namingCard(page);
  const retraining = model.algorithm !== "blend" && retrainCard(model);
  let loading;
  const cards = later(() => (loading = versionCards(page)));
  page.onGiven(async (datasetId) => {
    await Promise.allSettled([loading, retraining && retraining.choose(datasetId)]);
    requestAnimationFrame(() => retraining.element?.scrollIntoView({ block: "center" }));
  });
  return [cards, h(".halves", {}, retraining.element, importCard(model.name))];
}

function namingCard({ model, signal }) {
  const [status, name] = [h(".status"), entry("name", { required: true })];
  async function register() {
    const named = await post(`models/${model.id}/versions`, { name: nameOf(name) });
    if (!signal.aborted) location.hash = `#/models/${named.id}/versions`;
  }
  return card("Give it a name", "A named model has versions, aliases and a monitor. A name that is in use gets this as its next version.",
    h("form.inline", { novalidate: true, onsubmit: guarded(status, register) }, name, h("button.primary", {}, "Name it")), status);
}

async function versionCards({ model, showAliases, signal }) {
  const [list, tiles, status, outage] = [h(".stack"), h(".tiles"), h(".status"), h(".status")];
  const [alias, reason] = [entry("alias", { value: "production", required: true }), entry("reason", { placeholder: "Optional", maxlength: 500 })];
  let [versions, shown, nAsked] = [[], null, 0];
  const holderOf = (name) => versions.find(({ aliases }) => aliases.includes(name));
  const promote = (name, version) => moveAlias(name, holderOf(name), version, controlOf(reason).value.trim() || null);
  // Also after a refusal, which most often means that the page was stale.
  const change = (action, told = status) => guarded(told, () => Promise.resolve().then(action).finally(load));
  const challenge = challengeCard(model, change);

  async function load() {
    const turn = ++nAsked;
    const { items } = await pages("models", { name: model.name });
    if (JSON.stringify(items) === shown) return;
    const made = await Promise.all(items.flatMap((version) => version.aliases.map((name) => aliasTile(name, version, change))));
    if (turn !== nAsked) return;
    [versions, shown] = [items, JSON.stringify(items)];
    const button = (version) =>
      h("button.small", { onclick: change(() => promote(nameOf(alias), version)), "aria-label": `Promote version ${version.version}` }, "Promote");
    fill(list, sideBySide(model, versions, button));
    fill(tiles, made);
    challenge.offer(versions);
    showAliases(versions.find(({ id }) => id === model.id)?.aliases ?? []);
  }
  await load();
  keepFresh(list, signal, outage, EVERY_MS, load);
  return [
    card(`Versions of ${model.name}`, "Each is scored on rows of its own dataset. To tell which is better, compare two on the same rows, below.",
      outage,
      list,
      h(".inline", {}, alias, reason, muted("Callers ask for an alias. Promote points it at a version, and they follow within seconds.")),
      status,
      tiles,
      h("p.small", {}, link("monitors", model.name, "Its monitor"), " shows how it does on the rows that it is sent, and ", link("pipelines", model.name, "its pipeline"), " retrains it."),
    ),
    challenge.element,
  ];
}

function sideBySide(model, versions, buttonOf) {
  const metrics = leading(model.task, model.metrics.validation).slice(0, 2);
  const scoreOf = (version, metric) => {
    const interval = version.metrics.test_intervals?.[metric];
    return [h("strong", {}, score(metric, version.metrics[partOf(version)][metric])), interval && muted(range(metric, interval))];
  };
  const rows = versions.map((version) => [
    [
      version.id === model.id ? h("strong", {}, `Version ${version.version} (this one)`) : link("models", `${version.id}/versions`, `Version ${version.version}`),
      aliasBadges(version),
      muted(moment(version.created_at)),
      version.description && h("p.small.clamped", {}, version.description),
    ],
    [said("algorithm", version.algorithm), muted(`${answerName(version)} from ${count(version.features.length, "column")}`, version.task === "binary" && `, at the threshold ${thresholdOf(version, true)}`)],
    [version.dataset_id ? reference(version.dataset_id) : "imported", muted(scoredRows(version))],
    ...metrics.map((metric) => scoreOf(version, metric)),
    buttonOf(version),
  ]);
  return table("versions", ["Version", "Model", "Scored on", ...metrics.map(metricName), "Alias"], rows, { most: 20 });
}
