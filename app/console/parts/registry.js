import { get, post, request } from "../api.js";
import { card, field, fill, guarded, h, muted } from "../dom.js";

const NAME = { required: true, pattern: "[A-Za-z0-9][A-Za-z0-9._\\-]*", title: "Letters, digits, . _ and -" };

export function registry(model) {
  const status = h(".status");
  const form = (label, input, button, action) =>
    h("form.fields", { onsubmit: guarded(status, action) }, field(label, input), h("button", {}, button));
  if (!model.name) {
    const name = h("input", NAME);
    const register = async () => (location.hash = `#/models/${(await post(`models/${model.id}/versions`, { name: name.value })).id}`);
    return card("Deploy", "A name gives the model a version, and lets an alias point to it.", form("Name", name, "Register", register), status);
  }

  const [list, alias] = [h(".actions"), h("input", { ...NAME, value: "production" })];
  async function change(method, name) {
    await request(method, `models/${model.id}/aliases/${encodeURIComponent(name)}`);
    show((await get(`models/${model.id}`)).aliases);
    alias.focus();
  }
  function show(aliases) {
    const item = (name) => [
      h("span.badge.alias", {}, `${model.name}@${name}`),
      h("button.small", { onclick: guarded(status, () => change("DELETE", name)), "aria-label": `Remove alias ${name}` }, "Remove"),
    ];
    fill(list, aliases.length ? aliases.map(item) : muted("No alias points to this version."));
  }
  show(model.aliases);
  return card("Aliases", "Send callers to an alias. Moving it here takes effect within seconds.", list,
    form("Alias", alias, "Point it here", () => change("PUT", alias.value)), status);
}
