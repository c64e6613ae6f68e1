import { call, post, request } from "../api.js";
import { controlOf, tick } from "../controls.js";
import { ask } from "../dialog.js";
import { fill, h } from "../dom.js";
import { worded } from "../messages.js";
import { guarded } from "../tasks.js";
import { card } from "../widgets.js";
import { rowSource } from "./source.js";

export function retrainCard(model) {
  const status = h(".status");
  const source = rowSource("Drop new rows here", () => fill(status));
  const adds = model.dataset_id && tick("join", true);

  async function train() {
    const [rows, made] = [source.read(), []];
    const noted = (dataset) => (dataset && made.push(dataset), dataset);
    try {
      let dataset = rows.dataset ?? noted(await call("POST", "datasets", rows.options()));
      if (adds && controlOf(adds).checked && dataset.id !== model.dataset_id) dataset = noted(await join([model.dataset_id, dataset.id]));
      if (!dataset) return;
      const job = await post("jobs", { dataset_id: dataset.id, settings_from: model.id, name: model.name });
      made.length = 0;
      if (status.isConnected) location.hash = `#/jobs/${job.id}`;
    } finally {
      // What was made for an attempt that came to nothing.
      await Promise.allSettled(made.map(({ id }) => request("DELETE", `datasets/${id}`)));
    }
  }
  const element = card("Train the next version", `With the settings of version ${model.version}.`,
    source.element, adds, h(".actions", {}, h("button.primary", { onclick: guarded(status, train) }, "Train the next version")), status);
  return { element, choose: source.choose };
}

/** Null if their columns differ, and the user would not lose any. */
async function join(dataset_ids) {
  try {
    return await post("datasets/join", { dataset_ids });
  } catch (error) {
    if (error.field !== "columns" || error.value !== "shared") throw error;
    const agrees = await ask("Keep only the columns that both have?", h("p", {}, worded(error.sentences)), "Keep those");
    return agrees ? post("datasets/join", { dataset_ids, columns: "shared" }) : null;
  }
}
