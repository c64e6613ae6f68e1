import { call } from "../api.js";
import { amount, controlOf, entry, numberOf } from "../controls.js";
import { h } from "../dom.js";
import { LABELS } from "../labels.js";
import { guarded } from "../tasks.js";

/** `monitor` is null while it is off. `model` is the name's newest version. */
export function monitorSettings(name, monitor, model, saved) {
  const status = h(".status");
  const usualId = model.ignored_columns.find(({ reason }) => reason === "identifier")?.name;
  const fields = [
    entry("id_column", { value: monitor ? monitor.id_column : usualId, placeholder: "None" }, "It names each row, so that its true answer can follow."),
    amount("sample_rate", { min: 0, max: 100, value: Number((100 * (monitor?.sample_rate ?? 1)).toPrecision(12)) }),
    amount("retention_days", { min: 0, value: monitor?.retention_days ?? 30 }, "Older rows are erased."),
  ];
  async function save() {
    const [id, share, days] = fields.map((field) => controlOf(field).value);
    if (!(share > 0 && share <= 100)) throw new Error(`${LABELS.sample_rate}: it should be above 0, and 100 at most.`);
    await call("PUT", `monitors/${name}`, { json: { id_column: id.trim() || null, sample_rate: share / 100, retention_days: numberOf(days) } });
    if (status.isConnected) saved();
  }
  return h("form.stack", { novalidate: true, onsubmit: guarded(status, save) },
    h(".fields", {}, fields), h(".actions", {}, h("button.primary", {}, monitor ? "Save the settings" : "Turn it on")), status);
}
