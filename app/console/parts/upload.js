import { call, withFile } from "../api.js";
import { h } from "../dom.js";
import { answerPlace } from "../tasks.js";
import { details } from "../widgets.js";
import { dropZone, TABLES } from "./drop.js";
import { readingOptions } from "./reading.js";

/** A file that is refused is kept, to be tried again with other options. */
export function uploadBox() {
  const [status, options] = [answerPlace(), readingOptions()];
  const again = h("button.primary", { hidden: true });
  const how = details("How to read it", options.element, h(".actions", {}, again));
  let file;

  async function send(signal) {
    try {
      const dataset = await call("POST", "datasets", { ...withFile(file, options.changes()), signal });
      if (form.isConnected) location.hash = `#/datasets/${dataset.id}`;
    } catch (error) {
      again.textContent = `Read ${file.name} again`;
      again.hidden = false;
      how.open ||= error.status === 422;
      throw error;
    }
  }

  function take(chosen) {
    file = chosen;
    if (file) options.useFor(file);
    if (file) status.show(send, `Reading ${file.name}…`).then(() => status.element.scrollIntoView({ block: "nearest" }));
  }
  const onsubmit = (event) => (event.preventDefault(), take(file));
  const form = h("form.card", { "aria-label": "Upload", novalidate: true, onsubmit }, dropZone("Drop a table here", TABLES, take), status.element, how);
  return form;
}
