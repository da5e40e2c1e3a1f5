// @ts-check
// The types that have entities with no owner, for the places outside a type's own page.

/** @import {Identity} from "../lib/types.js" */
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { badge, card } from "../lib/parts.js";
import { read } from "../lib/read.js";
import { link } from "../lib/route.js";
import { readableTypes } from "../lib/scope.js";

const maxTypes = 20;

/** @param {Identity} who */
export const unownedTypes = (who) => (readableTypes(who).length ? read("types", { unowned: true, limit: maxTypes }).data : undefined);

/** @param {Identity} who */
export function unownedCard(who) {
  const { types = [], more } = unownedTypes(who) ?? {};
  const rows = types.map(({ type, entities, unowned }) =>
    h(
      "li.line",
      { key: type },
      h("a.mono.grow", { href: link("ownership", { type, unowned: true }) }, type),
      `${count(unowned)} of ${count(entities)}`,
      badge("unowned"),
    ),
  );
  const note = more && h("span.muted", {}, `the first ${maxTypes} types`);
  return rows.length > 0 && card("unowned", "Entities with no owner", note, h("ul.rows", {}, rows));
}
