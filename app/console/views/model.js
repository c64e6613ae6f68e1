import { get } from "../api.js";
import { h } from "../dom.js";
import { download, modelStem } from "../downloads.js";
import { modelName, moment } from "../format.js";
import { said } from "../labels.js";
import { aliasBadges } from "../parts/aliases.js";
import { deleteButton } from "../parts/deletion.js";
import { reference } from "../references.js";
import { filesTab } from "../tabs/files.js";
import { overviewTab } from "../tabs/overview.js";
import { scoresTab } from "../tabs/scores.js";
import { tryoutTab } from "../tabs/tryout.js";
import { versionsTab } from "../tabs/versions.js";
import { guarded, whenChanged } from "../tasks.js";
import { heading, joined } from "../widgets.js";

const TABS = new Map([
  ["overview", ["Overview", overviewTab]],
  ["scores", ["Scores", scoresTab]],
  ["try", ["Try a row", tryoutTab]],
  ["files", ["Files", filesTab]],
  ["versions", ["Versions", versionsTab]],
]);

/**
 * Each tab is built when it is first opened, and then kept. It gets the `page`, on which `open(tab, given)`
 * goes to another tab, and `onGiven(take)` hears what another sent.
 */
export async function modelPage(visit) {
  const model = await get(`models/${visit.id}`);
  const path = `models/${model.id}`;
  const prototypes = model.n_prototypes ? (await get(`${path}/prototypes`)).prototypes : null;
  const [top, status, place, panels] = [h(""), h(".status"), h(""), new Map()];
  const links = [...TABS].map(([name, [label]]) => h("a", { href: `#/models/${visit.id}/${name}` }, label));
  const showAliases = whenChanged(top, (aliases) => summary({ ...model, aliases }, status));

  function showTab(asked) {
    const name = TABS.has(asked) ? asked : "overview";
    for (const link of links) link.ariaCurrent = link.hash.endsWith(`/${name}`) ? "page" : null;
    if (!panels.has(name)) {
      const panel = h("");
      const onGiven = (take) => panel.addEventListener("given", ({ detail }) => take(detail));
      panel.append(h(".stack", {}, TABS.get(name)[1]({ model, path, prototypes, signal: visit.signal, open, onGiven, showAliases })));
      panels.set(name, place.appendChild(panel));
    }
    for (const [tab, panel] of panels) panel.hidden = tab !== name;
  }

  function open(name, given) {
    const link = links[[...TABS.keys()].indexOf(name)];
    location.hash = link.hash;
    showTab(name);
    link.focus();
    scrollTo(0, 0);
    panels.get(name).dispatchEvent(new CustomEvent("given", { detail: given }));
  }

  showAliases(model.aliases);
  showTab(visit.tab);
  visit.showTab = showTab;
  return [top, status, h("nav.tabs", { "aria-label": "This model" }, links), place];
}

function summary(model, status) {
  const save = (label, route, ending) =>
    h("button", { onclick: guarded(status, () => download(`models/${model.id}/${route}`, modelStem(model), ending)) }, label);
  const note = joined([
    `${said("algorithm", model.algorithm)} predicts ${model.target}`,
    model.dataset_id ? ["from ", reference(model.dataset_id)] : "imported",
    model.job_id && reference(model.job_id, "its job"),
    moment(model.created_at),
  ]);
  return heading(modelName(model), [note, aliasBadges(model)],
    save("Download", "file", "ptarl"),
    model.config.backbone && save("Export ONNX", "onnx", "onnx"),
    deleteButton("models", model.id, modelName(model), status),
  );
}
