// @ts-check
// One key: its value, and its history.

/** @import {Change, Identity, Item} from "../lib/types.js" */
import { h } from "../lib/dom.js";
import { bytes } from "../lib/format.js";
import { badge, button, card, empty, loaded, noRows, pager, paneTitle } from "../lib/parts.js";
import { read } from "../lib/read.js";
import { here, route } from "../lib/route.js";
import { writesKey } from "../lib/scope.js";
import { diffView } from "./diff.js";
import { deleteKey, editKey, rollBack } from "./edit.js";
import { byline } from "./folder.js";
import { masked } from "./secret.js";
import { exactly, isBinary, toBytes, valueView } from "./value.js";

const changesPerPage = 10;

/** @param {Identity} who @param {string} key @param {number} version */
export function keyPane(who, key, version) {
  const reading = read("kv", { prefix: key, limit: 1 }, version);
  const item = exactly(key, reading.data);
  const writable = writesKey(who, key);
  const tools = writable
    ? item && [button("Edit", () => editKey(item), { class: "primary" }), button("Delete", () => deleteKey(item))]
    : h("span.muted", {}, "Your token may only read this key.");
  const value = () =>
    item
      ? [
          h("p.facts.muted", {}, `Revision ${item.revision} · ${bytes(toBytes(item).length)} · ${isBinary(item) ? "binary" : "text"}`),
          masked(key, () => valueView(item)),
        ]
      : empty("This key does not exist now.");
  return h(
    "div.stack",
    { key },
    card("key", paneTitle(key), tools, loaded(reading, value)),
    card("history", "History", null, reading.data && history(key, item, writable, item?.revision ?? `absent ${version}`)),
  );
}

/** @param {string} key @param {Item | undefined} item @param {boolean} writable @param {number | string} version */
function history(key, item, writable, version) {
  const { before, revision } = route().params;
  // One more than is shown, to compare the last with.
  const reading = read("history", { key, before, limit: changesPerPage + 1 }, version);
  return loaded(reading, ({ events, more }) => {
    // Of a transaction that wrote the key twice, only the outcome was ever seen.
    const changes = events.filter((change, i) => change.revision !== events[i - 1]?.revision);
    const shown = changes.slice(0, more ? Math.min(changesPerPage, Math.max(1, changes.length - 1)) : changesPerPage);
    const open = shown.find((change) => String(change.revision) === revision) ?? shown[0];
    const row = (/** @type {Change} */ change) => {
      const current = change.revision === item?.revision;
      return h(
        "li",
        { key: change.revision, "data-revision": change.revision },
        h(
          "div.line",
          {},
          h("a", { href: here({ revision: change.revision }), "aria-expanded": String(change === open) }, `Revision ${change.revision}`),
          current && badge("current"),
          change.type === "DELETE" && badge("deleted"),
          change.created && badge("created"),
          byline(change),
          writable &&
            !current &&
            change.type === "PUT" &&
            button("Roll back", () => rollBack(key, item, change), { "aria-label": `Roll back to revision ${change.revision}` }),
        ),
        change.message && h("p.note", {}, change.message),
        change === open && difference(change, events, more),
      );
    };
    return [
      shown.length ? h("ol.rows", {}, shown.map(row)) : noRows(reading, "No change to this key is on record."),
      pager("before", (more || changes.length > shown.length) && shown.at(-1)?.revision.toString()),
    ];
  });
}

/** Shows what a change did, but only if the value that it replaced is known. @param {Change} change @param {Change[]} events @param {boolean} more */
function difference(change, events, more) {
  const at = events.findLastIndex(({ revision }) => revision === change.revision);
  const [first, previous] = [events[at], events.at(at + 1)];
  const after = change.type === "PUT" ? change : undefined;
  if (first.created) return diffView(change.key, undefined, after);
  // Versions count a key's writes, and so show where some are lost.
  const follows = previous?.type === "PUT" && (!first.version || !previous.version || first.version === previous.version + 1);
  if (follows) return diffView(change.key, previous, after);
  return [
    h("p.facts.muted", {}, `The value that this replaced is ${!previous && more ? "on the next page" : "no longer on record"}.`),
    after && masked(change.key, () => valueView(after)),
  ];
}
