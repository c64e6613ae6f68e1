import { request } from "../api.js";
import { field, fill, h, muted, problem, select } from "../dom.js";

const GUESS = ["", "Detect"];

export function uploadBox() {
  const status = h(".status", { role: "status" });
  const options = {
    delimiter: field("Delimiter", select([GUESS, "comma", "semicolon", "tab", "bar", "space"])),
    has_header: field("Header", select([GUESS, ["true", "First row"], ["false", "None"]])),
    decimal: field("Decimal mark", select([GUESS, [".", "Point"], [",", "Comma"]])),
    date_order: field("Date order", select([GUESS, ["dmy", "Day first"], ["mdy", "Month first"], ["ymd", "Year first"]])),
    ragged_rows: field("Rows of the wrong width", select([["", "Refuse the file"], ["skip", "Skip"], ["pad", "Pad"]])),
    encoding: field("Encoding", h("input", { placeholder: "Detect" })),
  };

  async function send(file) {
    if (!file) return;
    const query = new URLSearchParams({ name: file.name.slice(0, 200) });
    for (const [name, { control }] of Object.entries(options)) if (control.value) query.set(name, control.value);
    fill(status, muted(`Reading ${file.name}…`));
    try {
      const dataset = await (await request("POST", `datasets?${query}`, { body: file })).json();
      if (zone.isConnected) location.hash = `#/datasets/${dataset.id}`;
    } catch (error) {
      fill(status, problem(error));
    }
    input.value = "";
  }

  const hover = (isOver) => (event) => {
    event.preventDefault();
    zone.classList.toggle("over", isOver);
    if (event.type === "drop") send(event.dataTransfer.files[0]);
  };
  const input = h("input", { type: "file", hidden: true, onchange: () => send(input.files[0]) });
  const zone = h(
    ".drop",
    { ondragover: hover(true), ondragleave: hover(false), ondrop: hover(false) },
    h("h2", {}, "Drop a table here"),
    muted("CSV, Excel, Parquet, JSON or ARFF, plain or compressed"),
    h("button.primary", { onclick: () => input.click() }, "Choose a file"),
    input,
    status,
  );
  return [zone, h("details", {}, h("summary", {}, "How to read it"), h(".fields", {}, Object.values(options)))];
}
