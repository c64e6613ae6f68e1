import { key, post } from "../api.js";
import { bars, purge } from "../charts.js";
import { card, field, fill, guarded, h, muted, table, warnings } from "../dom.js";
import { cell, number, percent, shellQuote } from "../format.js";
import { outputOf } from "./prototypes.js";

const MOST_BARS = 10;
const PLAIN_NUMBER = /^-?\d+(\.\d+)?(e[+-]?\d{1,2})?$/i;

/** A form that predicts and explains one row. */
export function tryout(model, prototypes) {
  const inputs = model.features.map(({ type }) => h("input", { placeholder: "missing", inputmode: type === "numeric" ? "decimal" : null }));
  const [status, result] = [h(".status"), h(".stack", { "aria-live": "polite" })];

  function rowOfForm() {
    // What is not a plain number goes as text, and the service reads it or says why not.
    const valueOf = ({ type }, text) => (type === "numeric" && PLAIN_NUMBER.test(text) ? Number(text) : text || null);
    return Object.fromEntries(model.features.map((column, i) => [column.name, valueOf(column, inputs[i].value.trim())]));
  }

  async function predict() {
    const body = { rows: [rowOfForm()] };
    purge(result);
    fill(result);
    const reply = await post(`models/${model.id}/explain`, body);
    fill(result, warnings(reply.warnings), explanation(model, prototypes, reply.explanations[0]), curl(model, body));
  }

  const setRow = (row) => model.features.forEach(({ name }, i) => (inputs[i].value = row[name] ?? ""));
  const form = h("form.stack", { onsubmit: guarded(status, predict) },
    h(".fields", {}, model.features.map(({ name }, i) => field(name, inputs[i]))),
    h(".actions", {}, h("button.primary", {}, "Predict and explain")),
    status,
  );
  const element = card("Try a row", null, form, result);

  function tryRow(row) {
    setRow(row);
    form.requestSubmit();
    form.querySelector("button").focus({ preventScroll: true });
    element.scrollIntoView();
  }
  return { element, setRow, tryRow };
}

function explanation(model, prototypes, { prediction, probabilities, features, baseline, prototypes: parts }) {
  const total = baseline + features.reduce((sum, { attribution }) => sum + attribution, 0);
  const strongest = features.slice(0, MOST_BARS);
  const unit = probabilities ? "Change in that probability" : "Change in the prediction";
  const heaviest = parts?.toSorted((a, b) => b.coordinate - a.coordinate).filter((p, i) => !i || p.coordinate >= 0.005).slice(0, MOST_BARS);
  return [
    h("p", {}, h("span.muted", {}, `${model.target}: `), h("output.figure", {}, probabilities ? cell(prediction) : number(prediction)),
      probabilities && h("span.muted", {}, ` with probability ${percent(total)}`)),
    h(".halves", {},
      h("", {}, h("h3", {}, "By column"), muted(`From a baseline of ${(probabilities ? percent : number)(baseline)}.`),
        bars("Attribution by column", strongest.map(({ name, value }) => `${name} = ${cell(value)}`), strongest.map((f) => f.attribution), unit)),
      heaviest && h("", {}, h("h3", {}, "By prototype"), muted(`The prediction is exactly the mix of their outputs${probabilities ? ", as log-odds" : model.link === "identity" ? "" : ", as logarithms"}.`),
        table("coordinates", ["Weight", "Prototype", "Output"],
          heaviest.map(({ index, name, coordinate }) => [percent(coordinate), name, outputOf(model, prototypes[index].output)]))),
    ),
  ];
}

function curl(model, body) {
  const url = new URL(`v1/models/${model.id}/predict${model.n_prototypes ? "?coordinates=true" : ""}`, document.baseURI);
  const authorization = key.get() ? ' -H "Authorization: Bearer $PTARL_API_KEY"' : "";
  const line = `curl ${shellQuote(url.href)}${authorization} \\\n  -d ${shellQuote(JSON.stringify(body))}`;
  const copy = ({ target }) => navigator.clipboard.writeText(line).then(() => (target.textContent = "Copied"));
  return [h(".spread", {}, h("h3", {}, "From your own code"), navigator.clipboard && h("button.small", { onclick: copy }, "Copy")), h("pre", {}, line)];
}
