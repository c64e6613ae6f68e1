import { get } from "../api.js";
import { choice, controlOf } from "../controls.js";
import { h } from "../dom.js";
import { download, modelStem } from "../downloads.js";
import { groupCards } from "../parts/groups.js";
import { partOf } from "../parts/scores.js";
import { answerPlace, guarded } from "../tasks.js";
import { card } from "../widgets.js";

export function groupsTab({ model, path }) {
  const [place, status] = [answerPlace(), h(".status")];
  const columns = [...model.features.filter(({ type }) => type !== "text"), ...model.ignored_columns.filter(({ reason }) => !["identifier", "text"].includes(reason))];
  const picker = model.dataset_id && choice("by", [["", "Choose one"], ...columns.map(({ name }) => name)]);
  const by = () => (picker && controlOf(picker).value) || null;
  const compare = async () => groupCards(model, await get(`${path}/held-out/evaluation`, { by: by() }));
  const save = () => download(`${path}/report`, `${modelStem(model)} report`, "html", { by: by() });
  const note = picker
    ? `Its ${partOf(model)} rows, grouped by any column of its dataset. The report is one page to print and sign, with these groups in it.`
    : "It was imported, so it has no rows of its own. Evaluate a file by group under Files. The report is one page to print and sign.";
  return [
    card("Does it treat groups alike?", note,
      h(".inline", { onchange: () => (by() ? place.show(compare, "Comparing the groups…") : place.clear()) },
        picker, h("button", { onclick: guarded(status, save) }, "Download the report")),
      status),
    place.element,
  ];
}
