// @ts-check
// One entity: who has it, why, and who is next.

/** @import {Entity, EntityID, Identity} from "../lib/types.js" */
import { entityPath } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { badge, button, card, empty, loaded, pager, paneTitle } from "../lib/parts.js";
import { read } from "../lib/read.js";
import { here, route } from "../lib/route.js";
import { writesType } from "../lib/scope.js";
import { transfer } from "./actions.js";

const placesPerPage = 50;

/** @param {Identity} who @param {EntityID} id */
export function entityPane(who, id) {
  return card(
    "entity",
    paneTitle(id.id),
    h("a", { href: here({ id: undefined }) }, "Close"),
    loaded(read(entityPath(id)), (entity) => details(who, entity)),
  );
}

/** @param {Identity} who @param {Entity} entity */
function details(who, entity) {
  const { state, owner, fencing_token: token, reason, why, candidates } = entity;
  const movable = writesType(who, entity.type) && state !== "releasing";
  const first = Number(route().params.place) || 0;
  const end = first + placesPerPage;
  const place = (/** @type {Entity["candidates"][number]} */ { name, status, pool, obstacle }) => {
    const offered = movable && name !== owner && status === "alive" && !obstacle;
    return h(
      "li.line",
      { key: name, "data-name": name },
      h("span.mono", {}, name),
      h("span.muted.grow", {}, pool && "pool"),
      offered
        ? button("Transfer", () => transfer(entity, name), { "aria-label": `Transfer to ${name}` })
        : badge(name === owner ? "owner" : (obstacle ?? status)),
    );
  };
  return [
    h(
      "dl.pairs",
      {},
      h("dt", {}, "State"),
      h("dd", {}, badge(state)),
      h("dt", {}, "Owner"),
      h("dd.mono", {}, owner || "–"),
      h("dt", {}, "Fencing token"),
      h("dd.mono", { id: "fencing-token" }, owner ? String(token) : "–"),
      h("dt", {}, "Reason"),
      h("dd", {}, reason ?? "–"),
    ),
    h("p.facts.muted", {}, why),
    h("h3", {}, "Queue"),
    candidates.length ? h("ol.rows.short", {}, candidates.slice(first, end).map(place)) : empty("It has no candidates."),
    pager("place", end < candidates.length && String(end)),
  ];
}
