// The service gives its errors and warnings as sentences of parts. Here a part that names a field gets the form's label.

import { fill, h, reveal } from "./dom.js";
import { isOfADataset, labelOf, said } from "./labels.js";
import { metricName } from "./metrics.js";
import { lookUp, reference } from "./references.js";

// These have no control of their own name.
const NOUNS = { ignore_columns: "the unticked columns", expected_metrics: "the expected scores", "metrics.test": "test scores", versions: "“By version”" };

/** It is worded once it is on the page, since advice is given only about a control that can be reached. */
class Words extends HTMLElement {
  connectedCallback() {
    const wordings = this.sentences.map((parts) => parts.map((part) => this.word(part)));
    const kept = wordings.filter((parts, i) => !i || this.keepsAll || !parts.some((part) => part.isAbsent) || parts.some((part) => part.isReachable));
    const content = kept.map((parts, i) => {
      const nodes = parts.map(({ node }) => node);
      const isCut = wordings.indexOf(parts) + 1 !== wordings.indexOf(kept[i + 1]);
      return isCut && typeof nodes.at(-1) === "string" ? nodes.with(-1, nodes.at(-1).replace(/; $/, ". ")) : nodes;
    });
    fill(this, content);
    // A dataset that was deleted, or that this key may not see, has no controls to offer.
    const unlink = () => ((this.datasetId = null), this.connectedCallback());
    if (this.querySelector("a[title]")) lookUp(this.datasetId).then((found) => found || unlink(), unlink);
  }

  word({ text, field, value, id, route }) {
    if (id) return { node: reference(id) };
    if (!field) return { node: text.replaceAll("`", ""), isAbsent: Boolean(route) };
    const [label, isAdvice] = [labelOf(field), text !== field]; // a bare name is that of a field at fault
    const name = label ? `“${label}${value ? `: ${said(field, value)}` : ""}”` : (NOUNS[field] ?? metricName(field));
    if (name === field) return { node: h("code", {}, text.replaceAll("`", "")), isAbsent: isAdvice };
    const control = this.controlOf(field);
    if (control) return { node: h("button.link", { type: "button", onclick: () => reveal(this.controlOf(field) ?? control) }, name), isReachable: true };
    if (!label && field !== "ignore_columns") return { node: name };
    if (!this.datasetId || !isOfADataset(field)) return { node: name, isAbsent: isAdvice };
    return { node: h("a", { href: `#/datasets/${this.datasetId}`, title: "On the dataset's page" }, name), isReachable: true };
  }

  /** The nearest. */
  controlOf(field) {
    const names = [field, field.replace(/\.\d+$/, "").split(".").at(-1)];
    for (let box = this; box; box = box.parentElement) {
      const found = [...box.querySelectorAll("[name]")].find((control) => names.includes(control.name) && !control.closest("[hidden]"));
      if (found) return found;
    }
  }
}
customElements.define("ptarl-words", Words);

/** `options` are a `datasetId`, whose page has the controls of reading and training, and `keepsAll`. */
export const worded = (sentences, options) => Object.assign(h("ptarl-words"), { sentences }, options);

export function problem(error, datasetId) {
  const isGone = error.code === "not_found" && error.sentences?.[0].some(({ id }) => id);
  const text = isGone ? "It may have been deleted." : error.sentences ? worded(error.sentences, { datasetId }) : (error.message ?? error.detail);
  return h("p.notice.error", { role: "alert" }, isGone && `There is no such ${/(dataset|job|model) /.exec(error.detail)?.[1] ?? "thing"}. `, text);
}

export const success = (...text) => h("p.notice.good", { role: "status" }, text);
export const caution = (...text) => h("p.notice", { role: "status" }, text);

/** Those of a reply. */
export function warnings({ notices, warnings: texts, dataset_id: datasetId }, most = 3) {
  const list = (notices?.map(({ sentences }) => worded(sentences, { datasetId })) ?? texts).map((text) => h("p.notice", {}, text));
  if (list.length <= most + 1) return list;
  return [list.slice(0, most), h("details", {}, h("summary", {}, `${list.length - most} more warnings`), h(".stack", {}, list.slice(most)))];
}
