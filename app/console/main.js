import { key } from "./api.js";
import { controlOf, entry } from "./controls.js";
import { fill, h } from "./dom.js";
import { problem } from "./messages.js";
import { forgetReferences } from "./references.js";
import { datasetPage } from "./views/dataset.js";
import { jobPage } from "./views/job.js";
import { auditPage, datasetsPage, jobsPage, modelsPage, monitorsPage, pipelinesPage } from "./views/lists.js";
import { modelPage } from "./views/model.js";
import { monitorPage } from "./views/monitor.js";
import { pipelinePage } from "./views/pipeline.js";
import { card, heading, loading } from "./widgets.js";

const PAGES = new Map([
  ["datasets", [datasetsPage, datasetPage]],
  ["jobs", [jobsPage, jobPage]],
  ["models", [modelsPage, modelPage]],
  ["monitors", [monitorsPage, monitorPage]],
  ["pipelines", [pipelinesPage, pipelinePage]],
  ["audit", [auditPage]],
]);
const main = document.querySelector("main");
const dialog = document.querySelector("#key-dialog");
const keyInput = document.querySelector("#key-input");
let current;

function route() {
  const [, section = "datasets", id, tab, given] = location.hash.replace(/\/$/, "").split("/");
  return { section, id: id?.replace(/%3A/gi, ":").replace(/%40/g, "@"), tab, given };
}

/** A page gets its `visit`: the route, a `signal` that it has been left, `again` to load it anew, and a place for `showTab`. */
async function show() {
  const isFirst = !current;
  current?.left.abort();
  const left = new AbortController();
  const visit = (current = { ...route(), left, signal: left.signal, again: show });
  for (const link of document.querySelectorAll("header nav a")) {
    link.ariaCurrent = link.hash === `#/${visit.section}` ? "page" : null;
  }
  forgetReferences();
  fill(main, loading());
  const page = /^(\w[\w.:@-]*)?$/.test(visit.id ?? "") && PAGES.get(visit.section)?.[visit.id ? 1 : 0];
  const content = page ? await page(visit).catch((error) => failure(visit, error)) : failure({ section: "datasets" }, { status: 404, message: "There is no such page." });
  if (visit.signal.aborted) return;
  fill(main, h(".stack", {}, content));
  if (!isFirst) main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

function failure({ section }, error) {
  const isGone = error.status === 404;
  const wayOn = isGone ? h("a.button", { href: `#/${section}` }, `See all ${section}`) : h("button", { onclick: show }, "Try again");
  if (error.status === 403) return [heading("This key may not see this page"), problem(error), modelOpener()];
  return [heading(isGone ? "Not found" : "This page could not be loaded"), problem(error), h(".actions", {}, wayOn)];
}

/** A key that may list nothing can still open a model that it knows. */
function modelOpener() {
  const name = entry("name", { required: true, placeholder: "churn@production" });
  const onsubmit = (event) => (event.preventDefault(), (location.hash = `#/models/${controlOf(name).value.trim()}`));
  return card("Open a model", null, h("form.inline", { onsubmit }, name, h("button.primary", {}, "Open it")));
}

function follow() {
  const { section, id, tab, given } = route();
  if (current.showTab && current.section === section && current.id === id) current.showTab(tab, given);
  else show();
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
addEventListener("hashchange", follow);
// The second click of a double click would make a second job, dataset or version.
addEventListener("click", (event) => event.detail > 1 && event.target.closest("button:not(.repeats)") && (event.preventDefault(), event.stopPropagation()), true);
// A file that misses its drop zone would else take the console's place.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
show();
