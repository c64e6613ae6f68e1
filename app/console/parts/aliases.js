// Every change names the version that the page shows the alias on, so a stale page changes nothing.

import { call, get, nullOn, request } from "../api.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { moment } from "../format.js";
import { caution, success, worded } from "../messages.js";
import { badge, details, muted, table } from "../widgets.js";

const N_MOVES = 20;

export const aliasBadges = ({ aliases }) => aliases.map((alias) => [" ", badge(alias, "accent")]);

const unlessMoved = (ref) => (error) => Promise.reject(error.field === "if_model_id" ? new Error(`${ref} has moved in the meantime, so nothing was changed.`) : error);

/** False if the user thought better of it. `holder` is the version that had the alias when the page was drawn. */
export async function moveAlias(alias, holder, to, reason) {
  const ref = `${to.name}@${alias}`;
  const taken = !holder && (await get(`models/${ref}`).catch(nullOn(404)));
  if (taken && taken.id !== to.id) throw new Error(`${ref} has been set on version ${taken.version} in the meantime, so nothing was changed.`);
  const put = (force) => request("PUT", `models/${to.id}/aliases/${alias}`, { query: { force, reason, if_model_id: holder?.id } }).catch(unlessMoved(ref));
  try {
    await put(null);
  } catch (error) {
    if (error.code !== "incompatible_model") throw error;
    const differences = error.sentences.filter((parts) => !parts.some(({ field }) => field === "force"));
    if (!(await ask(`Move ${ref} to version ${to.version}?`, [h("p", {}, "Its callers may break:"), h("p", {}, worded(differences, { keepsAll: true }))], "Move it anyway"))) return false;
    await put(true);
  }
  return success(`${ref} now points to version ${to.version}.`);
}

async function removeAlias(alias, holder) {
  if (!(await ask(`Remove ${holder.name}@${alias}?`, h("p", {}, "Whoever calls the model by this alias will get an error."), "Remove it"))) return false;
  await request("DELETE", `models/${holder.id}/aliases/${alias}`, { query: { if_model_id: holder.id } }).catch(unlessMoved(`${holder.name}@${alias}`));
  return success(`${holder.name}@${alias} was removed.`);
}

async function rollBack(alias, holder) {
  const ref = `${holder.name}@${alias}`;
  if (!(await ask(`Roll back ${ref}?`, h("p", {}, "It goes back to the version that it had before, past any that was deleted or rolled back from."), "Roll it back"))) return false;
  const now = await call("POST", `models/${holder.id}/aliases/${alias}/rollback`, { query: { if_model_id: holder.id } }).catch(unlessMoved(ref));
  return [success(`${ref} now points to version ${now.version}.`), now.differences.map((text) => caution(text.replaceAll("`", "")))];
}

/** `change(action)` gives a handler that runs it, and then draws the versions anew. */
export async function aliasTile(alias, holder, change) {
  const { items } = await get(`models/${holder.id}/aliases/${alias}/history`, { limit: N_MOVES });
  const ref = `${holder.name}@${alias}`;
  const named = (version) => (version == null ? "none" : `version ${version}`);
  const moveOf = (move) => [moment(move.moved_at), `${named(move.previous_version)} ${move.is_rollback ? "back to" : "to"} ${named(move.version)}`, [move.actor, move.reason && muted(move.reason)]];
  return h("article.tile", { "aria-label": ref },
    h("", {}, h("h3", {}, ref), h("p", {}, `points to version ${holder.version}`)),
    h(".actions", {},
      items.some((move) => move.previous_model_id) && h("button.small", { onclick: change(() => rollBack(alias, holder)), "aria-label": `Roll back ${alias}` }, "Roll back"),
      h("button.small.danger", { onclick: change(() => removeAlias(alias, holder)), "aria-label": `Remove alias ${alias}` }, "Remove"),
    ),
    items.length > 0 && details(`History of ${alias}`,
      table(`moves of ${alias}`, ["When", "Move", "By"], items.map(moveOf))),
  );
}
