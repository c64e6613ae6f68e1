import { get } from "../api.js";
import { h } from "../dom.js";
import { download, modelStem } from "../downloads.js";
import { answerName, modelName, moment } from "../format.js";
import { said } from "../labels.js";
import { aliasBadges } from "../parts/aliases.js";
import { choicesOf, thresholdBanner } from "../parts/decision.js";
import { deleteButton } from "../parts/deletion.js";
import { reference } from "../references.js";
import { filesTab } from "../tabs/files.js";
import { groupsTab } from "../tabs/groups.js";
import { overviewTab } from "../tabs/overview.js";
import { scoresTab } from "../tabs/scores.js";
import { tryoutTab } from "../tabs/tryout.js";
import { versionsTab } from "../tabs/versions.js";
import { tabs } from "../tabs.js";
import { guarded, whenChanged } from "../tasks.js";
import { heading, joined } from "../widgets.js";

const TABS = new Map([
  ["overview", ["Overview", overviewTab]],
  ["scores", ["Scores", scoresTab]],
  ["groups", ["Groups", groupsTab]],
  ["try", ["Try a row", tryoutTab]],
  ["files", ["Files", filesTab]],
  ["versions", ["Versions", versionsTab]],
]);

export async function modelPage(visit) {
  const model = await get(`models/${visit.id}`);
  const path = `models/${model.id}`;
  const prototypes = model.n_prototypes ? (await get(`${path}/prototypes`)).prototypes : null;
  const [top, status] = [h(""), h(".status")];
  const showAliases = whenChanged(top, (aliases) => summary({ ...model, aliases }, status));
  const page = { model, path, prototypes, showAliases, choices: choicesOf(model), signal: visit.signal };
  showAliases(model.aliases);
  // Below the tabs and sticky, so that it comes and goes without moving the slider that calls it up.
  return [top, status, tabs(visit, "This model", TABS, page), model.task === "binary" && thresholdBanner(page)];
}

function summary(model, status) {
  const save = (label, route, ending) =>
    h("button", { onclick: guarded(status, () => download(`models/${model.id}/${route}`, modelStem(model), ending)) }, label);
  const note = joined([
    `${said("algorithm", model.algorithm)} predicts ${answerName(model)}`,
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
