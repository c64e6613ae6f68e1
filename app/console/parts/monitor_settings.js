import { call } from "../api.js";
import { amount, controlOf, entry, numberIn } from "../controls.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { count, moment } from "../format.js";
import { guarded } from "../tasks.js";

const DAY_MS = 86_400_000;

/** `monitor` is null while it is off. `model` is the name's newest version. */
export function monitorSettings(name, monitor, model, saved) {
  const status = h(".status");
  const usualId = model.ignored_columns.find(({ reason }) => reason === "identifier")?.name;
  const fields = [
    entry("id_column", { value: monitor ? monitor.id_column : usualId, placeholder: "None" }, "It names each row, so that its true answer can follow."),
    amount("sample_rate", { above: 0, max: 100, required: true, value: Number((100 * (monitor?.sample_rate ?? 1)).toPrecision(12)) }),
    amount("retention_days", { above: 0, required: true, value: monitor?.retention_days ?? 30 }, "Older rows are erased."),
  ];
  async function save() {
    const [id, share, days] = fields.map(controlOf).map((control, i) => (i ? numberIn(control) : control.value));
    if (days < monitor?.retention_days) {
      const text = `Every row and true answer from before ${moment(Date.now() - days * DAY_MS)} is erased at once. This cannot be undone.`;
      if (!(await ask(`Keep rows for only ${count(days, "day")}?`, h("p", {}, text), "Erase the older rows"))) return;
    }
    await call("PUT", `monitors/${name}`, { json: { id_column: id.trim() || null, sample_rate: share / 100, retention_days: days } });
    if (status.isConnected) saved();
  }
  return h("form.stack", { novalidate: true, onsubmit: guarded(status, save) },
    h(".fields", {}, fields), h(".actions", {}, h("button.primary", {}, monitor ? "Save the settings" : "Turn it on")), status);
}
