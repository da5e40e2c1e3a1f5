// @ts-check
// What a transfer, a drain or a rebalance would do.

/** @import {Plan} from "../lib/types.js" */
/** @import {View} from "../lib/dom.js" */
import { h } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { notice, table } from "../lib/parts.js";

const maxMoves = 50;
const maxNames = 20;
const maxStuck = 5;

/** @param {Plan} plan @returns {View[]} */
export function planView({ moves, move_count: total, stuck = [], stuck_count: stranded }) {
  /** @type {Map<string, number>} */
  const gains = new Map();
  for (const { from, to } of moves) gains.set(from, (gains.get(from) ?? 0) - 1).set(to, (gains.get(to) ?? 0) + 1);
  const changes = [...gains].filter(([name, n]) => name && n).sort(([, a], [, b]) => Math.abs(b) - Math.abs(a));
  const change = (/** @type {[string, number]} */ [name, n]) =>
    h("li", {}, h("span.mono", {}, name), " ", h("strong", {}, `${n > 0 ? "+" : "−"}${count(Math.abs(n))}`));
  const rows = moves
    .slice(0, maxMoves)
    .map(({ type, id, from, to }) => h("tr.mono", {}, h("td", {}, `${type}/${id}`), h("td", {}, from || "nobody"), h("td", {}, to)));
  const examples = stuck.slice(0, maxStuck).map(({ type, id }) => `${type}/${id}`);
  return [
    h(
      "p",
      { id: "plan" },
      h("strong", {}, total ? `${plural(total, "entity", "entities")} would move` : "Nothing would move"),
      ", as things stand.",
    ),
    !!stranded &&
      notice(
        "busy",
        `${plural(stranded, "entity has", "entities have")} nowhere to go, and would stay: ${examples.join(", ")}${stranded > maxStuck ? ", …" : ""}`,
      ),
    total > 0 &&
      total === moves.length &&
      h(
        "ul.gains",
        {},
        changes.slice(0, maxNames).map(change),
        changes.length > maxNames && h("li.muted", {}, `and ${count(changes.length - maxNames)} more`),
      ),
    total > 0 && table(["Entity", "From", "To"], rows),
    total > maxMoves && h("p.muted", {}, `These are the first ${maxMoves}.`),
  ];
}
