import { pages, post } from "../api.js";
import { entry, nameOf } from "../controls.js";
import { fill, h } from "../dom.js";
import { count, moment } from "../format.js";
import { said } from "../labels.js";
import { leading, metricName, range, score } from "../metrics.js";
import { aliasBadges, aliasTile, moveAlias } from "../parts/aliases.js";
import { challengeCard } from "../parts/challenge.js";
import { importCard } from "../parts/importing.js";
import { retrainCard } from "../parts/retraining.js";
import { partOf, scoredRows } from "../parts/scores.js";
import { reference } from "../references.js";
import { guarded, later } from "../tasks.js";
import { card, link, muted, table } from "../widgets.js";

export const versionsTab = (page) => (page.model.name ? later(() => versionCards(page)) : namingCard(page));

function namingCard({ model, signal }) {
  const [status, name] = [h(".status"), entry("name", { required: true })];
  async function register() {
    const named = await post(`models/${model.id}/versions`, { name: nameOf(name) });
    if (!signal.aborted) location.hash = `#/models/${named.id}/versions`;
  }
  return card("Give it a name", "A named model has versions, aliases and a monitor. A name that is in use gets this as its next version.",
    h("form.inline", { novalidate: true, onsubmit: guarded(status, register) }, name, h("button.primary", {}, "Name it")), status);
}

async function versionCards({ model, showAliases }) {
  const [list, tiles, status] = [h(".stack"), h(".tiles"), h(".status")];
  const alias = entry("alias", { value: "production", required: true });
  let versions;
  const holderOf = (name) => versions.find(({ aliases }) => aliases.includes(name));
  const promote = (name, version) => moveAlias(name, holderOf(name), version);
  // Also after a refusal, which most often means that the page was stale.
  const change = (action, told = status) => guarded(told, () => Promise.resolve().then(action).finally(load));

  async function load() {
    versions = (await pages("models", { name: model.name })).items;
    const button = (version) =>
      h("button.small", { onclick: change(() => promote(nameOf(alias), version)), "aria-label": `Promote version ${version.version}` }, "Promote");
    fill(list, sideBySide(model, versions, button));
    fill(tiles, await Promise.all(versions.flatMap((version) => version.aliases.map((name) => aliasTile(name, version, versions, change)))));
    showAliases(versions.find(({ id }) => id === model.id)?.aliases ?? []);
  }
  await load();
  return [
    card(`Versions of ${model.name}`, "Each is scored on rows of its own dataset. To tell which is better, compare two on the same rows, below.",
      list,
      h(".inline", {}, alias, muted("Callers ask for an alias. Promote points it at a version, and they follow within seconds.")),
      status,
      tiles,
      h("p.small", {}, link("monitors", model.name, `Monitor ${model.name}`), " to see how it does on the rows that it is sent."),
    ),
    versions.length > 1 && challengeCard(model, () => versions, (name, holder, version, told) => change(() => moveAlias(name, holder, version), told)),
    h(".halves", {}, model.algorithm !== "blend" && retrainCard(model), importCard(model.name)),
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
    [said("algorithm", version.algorithm), muted(`${version.target} from ${count(version.features.length, "column")}`)],
    [version.dataset_id ? reference(version.dataset_id) : "imported", muted(scoredRows(version))],
    ...metrics.map((metric) => scoreOf(version, metric)),
    buttonOf(version),
  ]);
  return table("versions", ["Version", "Model", "Scored on", ...metrics.map(metricName), "Alias"], rows, { most: 20 });
}
