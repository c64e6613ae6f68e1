// A version's description and tags.

import { call } from "../api.js";
import { controlOf, entry, field } from "../controls.js";
import { fill, h } from "../dom.js";
import { LABELS } from "../labels.js";
import { success } from "../messages.js";
import { guarded } from "../tasks.js";
import { card } from "../widgets.js";

export function notesCard(model) {
  const [status, list] = [h(".status"), h(".actions")];
  const description = h("textarea", { rows: 3, maxlength: 10_000, placeholder: "What is it for, and what is new in it?" }, model.description);
  const [key, value] = [entry("tag", { maxlength: 250, required: true }), entry("tag_value", { maxlength: 1000 })];

  async function change(json) {
    Object.assign(model, await call("PATCH", `models/${model.id}`, { json }));
    showTags();
  }
  function showTags() {
    fill(list, Object.entries(model.tags).map(([name, text]) => {
      const remove = guarded(status, () => change({ tags: { [name]: null } }));
      return h("span.chip", {}, text ? `${name}: ${text}` : name, h("button.small", { onclick: remove, "aria-label": `Remove tag ${name}` }, "Remove"));
    }));
  }
  async function describe() {
    await change({ description: description.value || null });
    return success("Saved.");
  }
  async function addTag({ target: form }) {
    await change({ tags: { [controlOf(key).value]: controlOf(value).value } });
    form.reset();
  }
  showTags();
  return card("Notes", null,
    h("form.stack", { onsubmit: guarded(status, describe) }, field(LABELS.description, description), h(".actions", {}, h("button", {}, "Save the description"))),
    list,
    h("form.inline", { onsubmit: guarded(status, addTag) }, key, value, h("button", {}, "Add the tag")),
    status,
  );
}
