// @ts-check
// A page of one type's entities.

/** @import {Entity} from "../lib/types.js" */
import { h } from "../lib/dom.js";
import { badge, card, empty, loaded, pager, search, table } from "../lib/parts.js";
import { read } from "../lib/read.js";
import { here, replace, route } from "../lib/route.js";

const entitiesPerPage = 25;
const namesInQueue = 3;

/** @param {string} type @param {string} version */
export function entityList(type, version) {
  const { owner, unowned, after, find = "", id: open } = route().params;
  const start = after ?? (find && justBefore(find));
  const reading = read("entities", { type, owner, unowned, limit: entitiesPerPage, after: start && `${type}/${start}` }, version);
  const filter =
    (owner || unowned) &&
    h(
      "a.chip",
      { href: here({ owner: undefined, unowned: undefined, after: undefined }), title: "Show all" },
      owner ? `owned by ${owner}` : "unowned",
    );

  const row = (/** @type {Entity} */ e) =>
    h(
      "tr",
      { key: e.id, "aria-current": e.id === open },
      h("td", {}, h("a.mono", { href: here({ id: e.id, place: undefined }) }, e.id)),
      h("td", {}, badge(e.state)),
      h("td.mono", {}, e.owner, e.successor && ` → ${e.successor}`),
      h("td.number", {}, e.owner && String(e.fencing_token)),
      h("td.muted", {}, e.reason),
      h("td", {}, queue(e)),
    );

  return card(
    "entities",
    "Entities",
    [filter, search("find", "Search by start of id", find, (text) => replace(here({ find: text, after: undefined })))],
    loaded(reading, ({ entities, more }) => {
      const found = entities.filter((e) => e.id.startsWith(find));
      return [
        found.length ? table(["ID", "State", "Owner", "Token#", "Reason", "Queue"], found.map(row)) : empty("No entities match."),
        pager("after", more && found.length === entities.length && found.at(-1)?.id),
      ];
    }),
  );
}

/** A list gives an entity's own candidates, without its type's pool. @param {Entity} entity */
function queue({ candidates, owner }) {
  if (!candidates.length) return h("span.muted", {}, owner && "the pool");
  const names = candidates.slice(0, namesInQueue).map(({ name, status }) => h(status === "alive" ? "span" : "s", { title: status }, name));
  return h("span.queue.mono", {}, names, candidates.length > namesInQueue && h("span.muted", {}, `+${candidates.length - namesInQueue}`));
}

/** Returns a text that sorts just before another, since a page begins after the id that it is given. @param {string} text */
function justBefore(text) {
  const characters = [...text];
  const last = characters.pop()?.codePointAt(0) ?? 0;
  const previous = last === 0xe000 ? 0xd7ff : Math.max(0, last - 1); // Surrogates are not characters.
  return characters.join("") + String.fromCodePoint(previous, 0x10ffff);
}
