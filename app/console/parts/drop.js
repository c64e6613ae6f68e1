import { fill, h } from "../dom.js";
import { problem } from "../messages.js";
import { muted } from "../widgets.js";

export const TABLES = "CSV, Excel, Parquet, JSON or ARFF, plain or compressed";

/** Hands a dropped or chosen file to `take`. */
export function dropZone(title, note, take) {
  function offer([...files]) {
    const message = `Drop one file at a time. Of these ${files.length}, none was taken: ${files.slice(0, 5).map(({ name }) => name).join(", ")}.`;
    fill(status, files.length > 1 && problem({ message }));
    if (files.length === 1) take(files[0]);
    input.value = ""; // so that the same file can be chosen again
  }
  const hover = (isOver) => (event) => {
    event.preventDefault();
    zone.classList.toggle("over", isOver);
    if (event.type === "drop") offer(event.dataTransfer.files);
  };
  const [input, status] = [h("input", { type: "file", hidden: true, onchange: () => offer(input.files) }), h(".status")];
  const zone = h(".drop", { role: "group", "aria-label": title, ondragover: hover(true), ondragleave: hover(false), ondrop: hover(false) },
    h("", {}, h("h3", {}, title), muted(note)),
    h("button", { type: "button", onclick: () => input.click() }, "Choose a file"),
    input,
    status,
  );
  return zone;
}
