import { call, post } from "../api.js";
import { controlOf, tick } from "../controls.js";
import { ask } from "../dialog.js";
import { fill, h } from "../dom.js";
import { inPlainWords } from "../messages.js";
import { guarded } from "../tasks.js";
import { card } from "../widgets.js";
import { rowSource } from "./source.js";

export function retrainCard(model) {
  const status = h(".status");
  const source = rowSource("Drop new rows here", () => fill(status));
  const adds = model.dataset_id && tick("join", true);

  async function train() {
    const rows = source.read();
    let dataset = rows.dataset ?? (await call("POST", "datasets", rows.options()));
    if (adds && controlOf(adds).checked && dataset.id !== model.dataset_id) dataset = await join([model.dataset_id, dataset.id]);
    if (!dataset) return;
    const job = await post("jobs", { dataset_id: dataset.id, settings_from: model.id, name: model.name });
    if (status.isConnected) location.hash = `#/jobs/${job.id}`;
  }
  return card("Train the next version", `With the settings of version ${model.version}.`,
    source.element, adds, h(".actions", {}, h("button.primary", { onclick: guarded(status, train) }, "Train the next version")), status);
}

/** Null if their columns differ, and the user would not lose any. */
async function join(dataset_ids) {
  try {
    return await post("datasets/join", { dataset_ids });
  } catch (error) {
    const [cause, remedy] = error.message.split("Set `columns`");
    if (!remedy) throw error;
    const agrees = await ask("Keep only the columns that both have?", h("p", {}, inPlainWords(cause)), "Keep those");
    return agrees ? post("datasets/join", { dataset_ids, columns: "shared" }) : null;
  }
}
