// @ts-check
// The history of a prefix: who changed which keys and why, the keys that are deleted, and the way back.

/** @import {Change, Difference, Identity, RollbackPlan} from "../lib/types.js" */
import { saying, write } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { plural, when } from "../lib/format.js";
import { badge, button, card, loaded, noRows, pager, paneTitle } from "../lib/parts.js";
import { preview } from "../lib/preview.js";
import { read } from "../lib/read.js";
import { here, link, route } from "../lib/route.js";
import { writesKey } from "../lib/scope.js";
import { diffView } from "./diff.js";

const changesPerPage = 50;
const maxPreviewed = 20;

/** @param {Change} change */
export const byline = ({ time, author }) => h("span.muted.grow", {}, when(time), author && [" by ", h("span.mono", {}, author)]);

/** @param {Identity} who @param {string} prefix @param {boolean} deleted asks for the deleted keys alone @param {number} version */
export function folderPane(who, prefix, deleted, version) {
  // A page begins after a revision and a key, written together.
  const [, before, after] = route().params.from?.match(/^(\d+)(.*)$/s) ?? [];
  const reading = read("history", { prefix, deleted, before, after, limit: changesPerPage }, version);
  const reversible = !deleted && prefix.endsWith("/") && writesKey(who, prefix);

  const body = loaded(reading, ({ events, more, partial, oldest_revision: oldest }) => {
    // Of a transaction that wrote a key twice, only the outcome was ever seen.
    const changes = events.filter(({ revision, key }, i) => revision !== events[i - 1]?.revision || key !== events[i - 1].key);
    const shown = changes.slice(0, changesPerPage);
    const [last, next] = [shown.at(-1), changes.at(changesPerPage)];
    const cut = next ? next.revision === last?.revision : partial;
    const revisions = [...Map.groupBy(shown, ({ revision }) => revision)].map(([revision, group]) =>
      h(
        "li",
        { key: revision, "data-revision": revision },
        h(
          "div.line",
          {},
          h("strong", {}, `Revision ${revision}`),
          byline(group[0]),
          reversible &&
            revision > oldest &&
            button("Undo from here", () => rollBack(prefix, revision), { "aria-label": `Undo from revision ${revision}` }),
        ),
        group[0].message && h("p.note", {}, group[0].message),
        h("ul.changed", {}, group.map(changedKey)),
      ),
    );
    return [
      last ? h("ol.rows", {}, revisions) : noRows(reading, deleted ? "No deleted key is on record here." : "No change is on record here."),
      cut && h("p.facts.muted", {}, "This revision has more keys. ", h("a", { href: here({ from: last?.revision }) }, "Skip them")),
      !more && !next && oldest > 0 && h("p.facts.muted", {}, `Changes up to revision ${oldest} may no longer be on record.`),
      pager("from", (more || next) && last && `${last.revision}${last.key}`),
    ];
  });
  const tools = [
    !deleted && h("a", { href: link("gateways", { prefix }) }, "Rollout"),
    h("a", { href: here({ view: undefined, from: undefined }) }, "Close"),
  ];
  return h("div.stack", {}, card("folder", [deleted ? "Deleted keys under " : "History of ", paneTitle(prefix)], tools, body));
}

/** @param {Change} change */
function changedKey({ key, type, created, revision }) {
  const href = here({ key, revision, before: type === "PUT" ? revision + 1 : undefined, view: undefined, from: undefined });
  return h("li", { key }, badge(type === "DELETE" ? "deleted" : created ? "created" : "written"), h("a.mono", { href }, key));
}

/** Undoes a revision, and all that followed it. @param {string} prefix @param {number} revision */
function rollBack(prefix, revision) {
  const body = JSON.stringify({ prefix, revision: revision - 1 });
  preview({
    title: `Roll back ${prefix}`,
    about: `This makes every key under it as it was before revision ${revision}. The history keeps what is undone.`,
    action: "Roll back",
    recorded: true,
    plan: () => /** @type {Promise<RollbackPlan>} */ (write("POST", "rollback", { dry_run: true }, body)),
    essence: ({ changed, changes = [] }) => JSON.stringify([changed, changes.map(({ key, before }) => [key, before?.revision])]),
    view: planView,
    act: async (message) => {
      /** @type {RollbackPlan} */
      const { changed } = await write("POST", "rollback", {}, body, saying(message));
      return `Rolled back ${plural(changed, "key")}`;
    },
  });
}

/** @param {RollbackPlan} plan */
function planView({ changed, changes = [] }) {
  const shown = changes.slice(0, maxPreviewed);
  const row = (/** @type {Difference} */ { key, before, after }) =>
    h(
      "li",
      { key },
      h("div.line", {}, h("span.mono", {}, key), badge(!after ? "to delete" : before ? "to change" : "to bring back")),
      diffView(key, before ?? undefined, after ?? undefined),
    );
  return [
    h("p", { id: "plan" }, h("strong", {}, changed ? `${plural(changed, "key")} would change` : "Nothing would change"), ", as things stand."),
    h("ul", {}, shown.map(row)),
    changed > shown.length && h("p.muted", {}, `These are the first ${shown.length}.`),
  ];
}
