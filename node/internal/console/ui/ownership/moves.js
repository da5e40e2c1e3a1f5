// @ts-check
// The newest changes of owner, as they happen.

/** @import {Change, Status} from "../lib/types.js" */
import { h } from "../lib/dom.js";
import { when } from "../lib/format.js";
import { card, empty } from "../lib/parts.js";
import { here } from "../lib/route.js";
import { Watch } from "../lib/watch.js";

const maxMoves = 50;
/** How many revisions before the page opened are searched for moves. */
const lookBack = 2000;

export class Moves {
  /** Oldest first. A null stands where some may have been skipped. @type {(Change | null)[]} */
  #list = [];

  /** @param {string} type @param {Status} status */
  constructor(type, status) {
    this.watch = new Watch({ entity_type: type }, Math.max(status.oldest_revision, status.revision - lookBack), {
      revision: (events) => this.#add(events.filter((event) => event.type === "OWNER_CHANGED")),
      gap: () => this.#list.at(-1) !== null && this.#add([null]),
    });
  }

  /** @param {(Change | null)[]} moves */
  #add(moves) {
    this.#list = this.#list.concat(moves).slice(-maxMoves);
  }

  close() {
    this.watch.close();
  }

  view() {
    const rows = this.#list.map((move) =>
      move ? row(move) : h("li.muted", {}, "Some moves may be missing here: there were too many, or they are too old."),
    );
    return card(
      "moves",
      "Moves",
      h("span.muted", {}, "newest first"),
      rows.length ? h("ol.rows.moves", {}, rows.reverse()) : empty("Nothing has moved lately."),
    );
  }
}

/** @param {Change} move */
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
