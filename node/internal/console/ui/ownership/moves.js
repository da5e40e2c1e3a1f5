// @ts-check
// The newest changes of owner.

/** @import {OwnerChange} from "../lib/types.js" */
import { h } from "../lib/dom.js";
import { when } from "../lib/format.js";
import { card, empty, loaded } from "../lib/parts.js";
import { read } from "../lib/read.js";
import { here } from "../lib/route.js";

const maxMoves = 50;

/** @param {string} type */
export function movesCard(type) {
  return card(
    "moves",
    "Moves",
    h("span.muted", {}, "newest first"),
    loaded(read("moves", { type, limit: maxMoves }), ({ moves, more, oldest_revision: oldest }) => {
      const lost = !more && oldest > 0 && `Moves up to revision ${oldest} are no longer on record.`;
      if (!moves.length) return empty(lost ? `${lost} There has been none since.` : "Nothing has moved yet.");
      return h("ol.rows.moves", {}, moves.map(row), lost && h("li.muted", {}, lost));
    }),
  );
}

/** @param {OwnerChange} move */
function row({ revision, index, time, entity_id: id, previous_owner: from, owner: to, reason }) {
  return h(
    "li",
    { key: `${revision}.${index}` },
    h("a.mono", { href: here({ id, place: undefined }) }, id),
    h("span.muted.number", {}, when(time)),
    h("span.mono.path", {}, `${from || "nobody"} → ${to || "nobody"}`),
    h("span.muted.number", {}, reason),
  );
}
