import { request } from "../api.js";
import { guarded, h } from "../dom.js";

export function deleteButton(section, id, status) {
  async function remove() {
    if (!confirm(`Delete this ${section.slice(0, -1)} for good?`)) return;
    await request("DELETE", `${section}/${id}`);
    location.hash = `#/${section}`;
  }
  return h("button.danger", { onclick: guarded(status, remove) }, "Delete");
}
