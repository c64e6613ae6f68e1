import { h } from "../dom.js";
import { muted } from "../widgets.js";

export const TABLES = "CSV, Excel, Parquet, JSON or ARFF, plain or compressed";

/** Hands a dropped or chosen file to `take`. */
export function dropZone(title, note, take) {
  const hover = (isOver) => (event) => {
    event.preventDefault();
    zone.classList.toggle("over", isOver);
    if (event.type === "drop" && event.dataTransfer.files.length) take(event.dataTransfer.files[0]);
  };
  function chosen() {
    if (input.files.length) take(input.files[0]);
    input.value = ""; // so that the same file can be chosen again
  }
  const input = h("input", { type: "file", hidden: true, onchange: chosen });
  const zone = h(".drop", { role: "group", "aria-label": title, ondragover: hover(true), ondragleave: hover(false), ondrop: hover(false) },
    h("", {}, h("h3", {}, title), muted(note)),
    h("button", { type: "button", onclick: () => input.click() }, "Choose a file"),
    input,
  );
  return zone;
}
