import { call } from "../api.js";
import { controlOf, entry, group, nameOf, tick } from "../controls.js";
import { h } from "../dom.js";
import { guarded } from "../tasks.js";
import { placeFields } from "./places.js";

/** `pipeline` is null before there is one. A PUT replaces it whole, so what the form lacks is sent as it was. */
export function pipelineSettings(name, pipeline, connections, saved) {
  const { source, id_column, schedule, alias = "production", approval = false, score } = pipeline ?? {};
  const status = h(".status");
  const places = [
    placeFields("New rows, with their true answers", connections, { now: source, none: "None: its monitor's labels" }),
    placeFields("Rows to predict after each run", connections, { now: score?.source, none: score?.dataset_id ? `None: the dataset ${score.dataset_id}` : "None" }),
    placeFields("Where their predictions go", connections, { now: score?.destination, none: "None: only a download", writes: true }),
  ];
  const fields = {
    id_column: entry("id_column", { value: id_column, placeholder: "Detect" }, "A new row takes the place of earlier ones with its id."),
    keep: entry("keep", { value: score ? score.keep?.join() : "*", placeholder: "None" }, "Their names, with commas between, or * for all."),
    cron: entry("cron", { value: schedule?.cron, placeholder: "Only on request" }, "0 6 * * mon is Mondays at 6:00."),
    time_zone: entry("time_zone", { value: schedule?.time_zone ?? Intl.DateTimeFormat().resolvedOptions().timeZone }),
    when_worse: tick("when_worse", schedule?.when_worse),
    alias: entry("alias", { value: alias, required: true }, "Its version is the champion."),
    approval: tick("approval", approval),
  };
  const textOf = (field) => controlOf(fields[field]).value.trim() || null;

  async function save() {
    const [from, toScore, destination] = places.map(({ read }) => read());
    const [cron, when_worse, dataset_id] = [textOf("cron"), controlOf(fields.when_worse).checked, toScore ? null : score?.dataset_id];
    if (destination && !toScore && !dataset_id) throw new Error("The predictions have somewhere to go, but no rows. Choose the rows to predict.");
    const keep = textOf("keep") === score?.keep?.join() ? score.keep : textOf("keep") && [textOf("keep")];
    const json = {
      source: from,
      id_column: textOf("id_column"),
      schedule: cron || when_worse ? { cron, when_worse, time_zone: textOf("time_zone") ?? "UTC" } : null,
      alias: nameOf(fields.alias),
      approval: controlOf(fields.approval).checked,
      score: toScore || dataset_id ? { ...score, source: toScore, dataset_id, destination, keep } : null,
    };
    await call("PUT", `pipelines/${name}`, { json });
    if (status.isConnected) saved();
  }
  return h("form.stack", { novalidate: true, onsubmit: guarded(status, save) },
    places[0].element,
    group("When to run", fields.cron, fields.time_zone, fields.when_worse),
    group("The challenger", fields.id_column, fields.alias, fields.approval),
    (connections.length > 0 || Boolean(score)) && [places[1].element, places[2].element, h(".fields", {}, fields.keep)],
    h(".actions", {}, h("button.primary", {}, pipeline ? "Save the settings" : "Set it up")),
    status,
  );
}
