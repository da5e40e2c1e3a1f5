// @ts-check
// Ownership, one type at a time.

/** @import {Census, Identity} from "../lib/types.js" */
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { badge, empty, loaded, noRows, pager } from "../lib/parts.js";
import { read } from "../lib/read.js";
import { here, link, replace, route } from "../lib/route.js";
import { readableTypes } from "../lib/scope.js";
import { drainsCard } from "./drains.js";
import { entityList } from "./entities.js";
import { entityPane } from "./entity.js";
import { movesCard } from "./moves.js";
import { spreadCard } from "./spread.js";

const typesPerPage = 20;

/** @param {Identity} who */
export function ownershipPage(who) {
  const allowed = readableTypes(who);
  if (!allowed.length) return h("section.card", {}, empty("Your token may read no entity type."));
  const { type, types: after } = route().params;
  const tab = (/** @type {Census} */ census) =>
    h(
      "a",
      { key: census.type, href: link("ownership", { type: census.type, types: after }), "aria-current": census.type === type },
      h("span.mono", {}, census.type),
      h("span.muted", {}, count(census.entities)),
      census.unowned > 0 && badge("unowned", `${count(census.unowned)} unowned`),
    );

  const reading = read("types", { limit: typesPerPage, after });
  return loaded(reading, ({ types, more }) => {
    // Once it is in the route, the type stays, whichever others appear.
    if (!type && types.length) replace(here({ type: types[0].type }));
    return [
      h(
        "nav.types",
        { "aria-label": "Entity types" },
        types.map(tab),
        pager("types", more && types.at(-1)?.type),
        !allowed.includes("*") && h("span.muted", {}, `Your token may read only ${allowed.join(", ")}.`),
      ),
      type ? typeView(who, type) : [h("section.card", {}, noRows(reading, noEntities)), drainsCard(who)],
    ];
  });
}

const noEntities = ["No entities yet. One appears when it gains a candidate, as with ", h("code", {}, "tenure run TYPE/ID -- COMMAND")];

/** @param {Identity} who @param {string} type */
function typeView(who, type) {
  const { id } = route().params;
  return h(
    "div.ownership",
    { key: type },
    h("div.stack", {}, spreadCard(who, type), entityList(type)),
    h("div.stack", {}, id && entityPane(who, { type, id }), drainsCard(who), movesCard(type)),
  );
}
