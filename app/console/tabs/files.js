import { call } from "../api.js";
import { controlOf, entry, group, tick } from "../controls.js";
import { h } from "../dom.js";
import { modelStem, saveRows, stemOf } from "../downloads.js";
import { count } from "../format.js";
import { warnings } from "../messages.js";
import { leading, metricName, score } from "../metrics.js";
import { answerOptions } from "../parts/answer_options.js";
import { driftCards } from "../parts/drift.js";
import { evaluationCards } from "../parts/evaluation.js";
import { predictRows } from "../parts/predictions.js";
import { partOf } from "../parts/scores.js";
import { rowSource } from "../parts/source.js";
import { answerPlace } from "../tasks.js";
import { card, figure, muted } from "../widgets.js";

export function filesTab(page) {
  const { model, prototypes } = page;
  const result = answerPlace();
  const [source, options] = [rowSource("Drop rows here", () => result.clear()), answerOptions(model)];
  const [copy, keep] = [tick("keep_features", true), entry("keep", { placeholder: "None" }, "Their names, with commas between.")];
  const asked = () => ({ extras: { ...options.read(), segment: Boolean(prototypes) }, copies: controlOf(copy).checked, keep: controlOf(keep).value });

  function action(label, note, work) {
    async function onclick() {
      await result.show(async (signal) => work(source.read(), signal), "Working on the rows…");
      result.element.firstElementChild?.scrollIntoView({ block: "nearest" });
    }
    return h(".tile", {}, muted(note), h("button.primary", { onclick }, label));
  }
  page.onGiven((values) => (options.write(values), result.clear()));
  return [
    card("Work on a file", "Columns are matched by name, and others are ignored.",
      source.element,
      h("", { oninput: () => result.clear() }, group("For predictions", options.fields, keep, copy)),
      h(".tiles", {},
        action("Predict", "An answer for each row, as a file to download.", (rows, signal) => predictRows(page, rows, asked(), signal)),
        action("Evaluate", `How right is the model on these rows? They need a column ${model.target} with the true answers.`, (rows, signal) => evaluate(page, rows, signal)),
        action("Check drift", "Are these rows like those that it learned from? They need no true answers.", (rows, signal) => drift(page, rows, signal)),
      ),
    ),
    result.element,
  ];
}

async function evaluate(page, rows, signal) {
  const { model, path } = page;
  const evaluation = await call("POST", `${path}/evaluate`, { ...rows.options(), signal });
  const [{ metrics, n_rows }, part] = [evaluation, partOf(model)];
  const stats = leading(model.task, metrics).map((metric) =>
    figure(metricName(metric), score(metric, metrics[metric]), `${score(metric, model.metrics[part][metric])} on its ${part} rows`));
  const lines = Object.entries(metrics).map(([metric, value]) => [metricName(metric), value, model.metrics[part][metric]]);
  const save = () => saveRows([["Score", rows.name, `Its ${part} rows`], ["Rows", n_rows, model.training.n_rows[part]], ...lines], `${stemOf(rows.name)} ${modelStem(model)} scores`);
  return [
    card("Scores on these rows", `${count(n_rows, "row")} of ${rows.name}.`,
      warnings(evaluation.warnings), h(".stats", {}, stats), h(".actions", {}, h("button", { onclick: save }, "Download the scores"))),
    evaluationCards(page, evaluation),
  ];
}

async function drift(page, rows, signal) {
  return driftCards(page, await call("POST", `${page.path}/drift`, { ...rows.options(), signal }), rows.name);
}
