import { call, get, nullOn } from "../api.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { warnings } from "../messages.js";
import { answerOptions } from "../parts/answer_options.js";
import { curl } from "../parts/curl.js";
import { explanation } from "../parts/explanation.js";
import { neighboursCard } from "../parts/neighbours.js";
import { bySize } from "../parts/prototypes.js";
import { rowForm } from "../parts/row_form.js";
import { conditionsOf } from "../parts/rules.js";
import { whatIfCard } from "../parts/what_if.js";
import { answerPlace } from "../tasks.js";
import { card, muted } from "../widgets.js";

const TYPING_MS = 500;

export function tryoutTab(page) {
  const { model, path, prototypes } = page;
  const [row, options, answer] = [rowForm(page), answerOptions(page, edited), answerPlace()];
  const followers = [whatIfCard(page), neighboursCard(page)].filter(Boolean);
  let [timer, isTouched, rules] = [null, false, null];

  function forget() {
    isTouched = true;
    clearTimeout(timer);
    answer.clear();
    for (const part of followers) part.show(null);
  }

  async function predict(signal) {
    const [json, query] = [{ rows: [row.read()] }, options.read()];
    const ask = (route, more) => call("POST", `${path}/${route}`, { json, query: { ...query, segment: Boolean(prototypes), ...more }, signal });
    // A model from an early release predicts, but has no summary of its rows to explain or vary by.
    const reply = await ask("explain").catch((error) =>
      error.code === "not_supported" ? ask("predict", { coordinates: Boolean(prototypes) }) : Promise.reject(error));
    const [found] = reply.explanations ?? reply.predictions;
    if (!reply.explanations) for (const { element } of followers) element.hidden = true;
    else if (!signal.aborted) for (const part of followers) part.show({ json, query, found });
    return [warnings(reply), explanation(page, found, query), await ruleMet(found), curl(model, json, query)];
  }

  /** A key that may only predict cannot read a tree's rules. */
  async function ruleMet({ rule_index }) {
    if (rule_index == null) return null;
    rules ??= (await get(`${path}/rules`).catch(nullOn(403)))?.rules ?? [];
    const rule = rules.find(({ index }) => index === rule_index);
    return rule && h(".reasons", {}, h("h3", {}, "The rule that it meets"), h(".rule", {}, conditionsOf(rule), muted(`${count(rule.n_rows, "training row")} met it.`)));
  }

  function submit(event) {
    event?.preventDefault();
    forget();
    answer.show(predict, "Predicting…");
  }
  function edited() {
    forget();
    timer = setTimeout(submit, TYPING_MS);
  }
  const tryRow = (values) => (row.write(values), submit());

  answer.element.ariaLive = "polite";
  page.onGiven(tryRow);
  firstRow(page).then((values) => isTouched || tryRow(values));
  const form = h("form.stack", { novalidate: true, oninput: edited, onsubmit: submit },
    row.element, h(".inline", {}, options.fields, h("button.primary", {}, "Predict and explain")));
  return [
    h(".halves", {}, card("The row", "Change a value, and the answer follows. An empty one is missing.", form), card("The answer", null, answer.element)),
    followers.map(({ element }) => element),
  ];
}

async function firstRow({ model, prototypes }) {
  const typical = prototypes && bySize(prototypes)[0].typical_row;
  if (typical || !model.dataset_id) return typical ?? {};
  return get(`datasets/${model.dataset_id}/rows`, { limit: 1 }).then(({ rows }) => rows[0], () => ({}));
}
