// @ts-check
// A page of one type's entities.

/** @import {Entity} from "../lib/types.js" */
import { h } from "../lib/dom.js";
import { badge, card, loaded, noRows, pager, search, table } from "../lib/parts.js";
import { read } from "../lib/read.js";
import { here, link, replace, route } from "../lib/route.js";

const entitiesPerPage = 25;
const namesInQueue = 3;

/** @param {string} type */
export function entityList(type) {
  const { owner, unowned, after, find = "", id: open } = route().params;
  // Everywhere else an entity is written as TYPE/ID.
  const [, named, id] = find.match(/^([^/]+)\/(.*)$/s) ?? [];
  const contains = named === type ? id : find;
  const reading = read("entities", { type, owner, unowned, contains, why: true, limit: entitiesPerPage, after: after && `${type}/${after}` });
  const elsewhere = named && named !== type && h("a", { href: link("ownership", { type: named, find }) }, `Look in the type ${named}`);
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
      e.state === "unowned"
        ? h("td.why", { colspan: 4 }, e.why)
        : [
            h("td.mono", {}, e.owner, e.successor && ` → ${e.successor}`),
            h("td.number", {}, String(e.fencing_token)),
            h("td.muted", {}, e.reason),
            h("td", {}, queue(e)),
          ],
    );

  return card(
    "entities",
    "Entities",
    [filter, search("find", "Search ids", find, (text) => replace(here({ find: text, after: undefined })))],
    loaded(reading, ({ entities, more }) => [
      entities.length
        ? table(["ID", "State", "Owner", "Token#", "Reason", "Queue"], entities.map(row))
        : noRows(reading, "No entities match. ", elsewhere),
      pager("after", more && entities.at(-1)?.id),
    ]),
  );
}

/** A list gives an entity's own candidates, without its type's pool. @param {Entity} entity */
function queue({ candidates }) {
  if (!candidates.length) return h("span.muted", {}, "the pool");
  const names = candidates.slice(0, namesInQueue).map(({ name, status }) => h(status === "alive" ? "span" : "s", { title: status }, name));
  return h("span.queue.mono", {}, names, candidates.length > namesInQueue && h("span.muted", {}, `+${candidates.length - namesInQueue}`));
}
