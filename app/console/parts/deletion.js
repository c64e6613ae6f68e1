import { request } from "../api.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { guarded } from "../tasks.js";

const OUTCOMES = {
  datasets: "Its models stay, but can no longer show their test rows or find similar rows.",
  jobs: "Any model that it made stays.",
  models: "It will no longer answer. Download it first if you may want it back.",
  monitors: "The rows and labels that it has kept are erased.",
  pipelines: "Its runs are forgotten. The versions that it promoted stay.",
};

export function deleteButton(section, id, name, status, verb = "Delete") {
  async function remove() {
    if (!(await ask(`${verb} ${name}?`, h("p", {}, `${OUTCOMES[section]} This cannot be undone.`), verb))) return;
    await request("DELETE", `${section}/${id}`);
    location.hash = `#/${section}`;
  }
  return h("button.danger", { onclick: guarded(status, remove) }, verb);
}
