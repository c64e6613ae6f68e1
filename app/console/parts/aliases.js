// Every change names the version that the page shows the alias on, so a stale page changes nothing.

import { get, nullOn, request } from "../api.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { moment } from "../format.js";
import { inPlainWords, success } from "../messages.js";
import { badge, details, muted, table } from "../widgets.js";

const N_MOVES = 20;

export const aliasBadges = ({ aliases }) => aliases.map((alias) => [" ", badge(alias, "accent")]);

/** False if the user thought better of it. `holder` is the version that had the alias when the page was drawn. */
export async function moveAlias(alias, holder, to) {
  const ref = `${to.name}@${alias}`;
  const taken = !holder && (await get(`models/${ref}`).catch(nullOn(404)));
  if (taken && taken.id !== to.id) throw new Error(`${ref} has been set on version ${taken.version} in the meantime, so nothing was changed.`);
  const put = (force) => request("PUT", `models/${to.id}/aliases/${alias}`, { query: { force, if_model_id: holder?.id } });
  try {
    await put(null);
  } catch (error) {
    if (error.code !== "incompatible_model") throw error;
    const differences = error.message.replace(/ To move it even so.*/, "").split(/ (?=Unlike version \d)/).map((text) => h("li", {}, inPlainWords(text)));
    if (!(await ask(`Move ${ref} to version ${to.version}?`, [h("p", {}, "Its callers may break:"), h("ul", {}, differences)], "Move it anyway"))) return false;
    await put(true);
  }
  return success(`${ref} now points to version ${to.version}.`);
}

async function removeAlias(alias, holder) {
  if (!(await ask(`Remove ${holder.name}@${alias}?`, h("p", {}, "Whoever calls the model by this alias will get an error."), "Remove it"))) return false;
  await request("DELETE", `models/${holder.id}/aliases/${alias}`, { query: { if_model_id: holder.id } });
  return success(`${holder.name}@${alias} was removed.`);
}

/** `change(action)` gives a handler that runs it, and then draws the versions anew. */
export async function aliasTile(alias, holder, versions, change) {
  const { items } = await get(`models/${holder.id}/aliases/${alias}/history`, { limit: N_MOVES });
  const before = items[0]?.model_id === holder.id ? items[0] : {};
  const [ref, previous] = [`${holder.name}@${alias}`, versions.find(({ id }) => id === before.previous_model_id)];
  const named = (version) => (version == null ? "none" : `version ${version}`);
  const rollBack = { name: `back-${alias}`, onclick: change(() => moveAlias(alias, holder, previous)) };
  return h("article.tile", { "aria-label": ref },
    h("", {}, h("h3", {}, ref), h("p", {}, `points to version ${holder.version}`)),
    h(".actions", {},
      previous && h("button.small", rollBack, `Roll back to version ${previous.version}`),
      h("button.small.danger", { onclick: change(() => removeAlias(alias, holder)), "aria-label": `Remove alias ${alias}` }, "Remove"),
    ),
    before.previous_model_id && !previous && muted(`It was on version ${before.previous_version}, which has been deleted.`),
    items.length > 0 && details(`History of ${alias}`,
      table(`moves of ${alias}`, ["When", "From", "To"], items.map((move) => [moment(move.moved_at), named(move.previous_version), named(move.version)]))),
  );
}
