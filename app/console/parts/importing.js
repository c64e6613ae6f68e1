import { call, withFile } from "../api.js";
import { entry, nameOf } from "../controls.js";
import { h } from "../dom.js";
import { answerPlace } from "../tasks.js";
import { card } from "../widgets.js";
import { dropZone } from "./drop.js";

/** With a `name`, the file becomes that name's next version. */
export function importCard(name) {
  const status = answerPlace();
  const named = !name && entry("name", { placeholder: "Optional" }, "A name that is in use gets its next version.");
  async function send(file) {
    const model = await call("POST", "models", withFile(file, { name: name ?? nameOf(named) }));
    if (status.element.isConnected) location.hash = `#/models/${model.id}${name ? "/versions" : ""}`;
  }
  const take = (file) => status.show(() => send(file), `Importing ${file.name}…`);
  return card(name ? "Import the next version" : "Import a model", "Import only files from people whom you trust.",
    named && h(".fields", {}, named), dropZone("Drop a model file here", "A .ptarl file, downloaded from a model's page", take), status.element);
}
