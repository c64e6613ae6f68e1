import { key } from "./api.js";
import { purge } from "./charts.js";
import { empty, fill, h, problem } from "./dom.js";
import { datasetPage } from "./views/dataset.js";
import { jobPage } from "./views/job.js";
import { datasetsPage, jobsPage, modelsPage } from "./views/lists.js";
import { modelPage } from "./views/model.js";

const PAGES = new Map([
  ["datasets", [datasetsPage, datasetPage]],
  ["jobs", [jobsPage, jobPage]],
  ["models", [modelsPage, modelPage]],
]);
const main = document.querySelector("main");
const dialog = document.querySelector("#key-dialog");
const keyInput = document.querySelector("#key-input");
let visit;

async function show() {
  const isFirst = !visit;
  visit?.abort();
  const { signal } = (visit = new AbortController());
  const [, section = "datasets", id] = location.hash.replace(/\/$/, "").split("/");
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
  }
  purge(main);
  fill(main, h("p.loading", { role: "status" }, "Loading…"));
  const page = /^[\w.:@-]*$/.test(id ?? "") && PAGES.get(section)?.[id ? 1 : 0];
  let content;
  try {
    content = page ? await page(id, signal) : empty("There is no such page.");
  } catch (error) {
    content = [problem(error), h(".actions", {}, h("button", { onclick: show }, "Try again"))];
  }
  if (signal.aborted) return;
  fill(main, h(".stack", {}, content));
  if (!isFirst) main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

function askForKey() {
  if (dialog.open) return;
  keyInput.value = key.get();
  dialog.returnValue = "";
  dialog.showModal();
}

dialog.addEventListener("close", () => {
  if (dialog.returnValue !== "save") return;
  key.set(keyInput.value.trim());
  show();
});
document.querySelector("#key-button").addEventListener("click", askForKey);
addEventListener("ptarl-key-needed", askForKey);
addEventListener("hashchange", show);
show();
