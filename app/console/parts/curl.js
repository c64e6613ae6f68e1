import { key, parameters } from "../api.js";
import { h } from "../dom.js";
import { details } from "../widgets.js";

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** The same question as a command, to hand to whoever will call the model. */
export function curl(model, json, query) {
  const url = new URL(`v1/models/${model.id}/predict`, document.baseURI);
  url.search = parameters(query);
  const authorization = key.get() ? ' -H "Authorization: Bearer $PTARL_API_KEY"' : "";
  const line = `curl ${quoted(url.href)}${authorization} \\\n  -d ${quoted(JSON.stringify(json))}`;
  const copy = ({ target }) => navigator.clipboard.writeText(line).then(() => (target.textContent = "Copied"));
  return details("From your own code", h("pre", {}, line), navigator.clipboard && h("", {}, h("button.small", { onclick: copy }, "Copy")));
}
