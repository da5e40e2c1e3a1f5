// @ts-check
// Every drain that is in force, whatever its member or worker still holds or stands for.

/** @import {Drain, Identity} from "../lib/types.js" */
import { h } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { badge, button, card, pager } from "../lib/parts.js";
import { read } from "../lib/read.js";
import { link, route } from "../lib/route.js";
import { undrain } from "./actions.js";

const drainsPerPage = 10;
const maxStuck = 5;

/** Only the admin may list them. @param {Identity} who */
export const drainsFor = (who) => (who.admin && read("drains").data?.drains) || [];

/** @param {Identity} who */
export function drainsCard(who) {
  const all = drainsFor(who);
  const rest = all.filter(({ name }) => name > (route().params.drains ?? ""));
  return (
    all.length > 0 &&
    card(
      "drains",
      "Drains",
      null,
      h("ul.rows", {}, rest.slice(0, drainsPerPage).map(row)),
      pager("drains", rest.length > drainsPerPage && rest[drainsPerPage - 1].name),
    )
  );
}

/** @param {Drain} drain */
function row({ name, state, moved, remaining, stuck = [], stuck_count: stranded = 0, why }) {
  const links = stuck
    .slice(0, maxStuck)
    .map(({ type, id }, i) => [i > 0 && ", ", h("a.mono", { href: link("ownership", { type, id }) }, `${type}/${id}`)]);
  return h(
    "li",
    { key: name, "data-name": name },
    h(
      "div.line",
      {},
      h("span.mono", {}, name),
      badge(state),
      h("span.muted.grow", {}, `${count(moved)} moved`, remaining > 0 && `, ${count(remaining)} left`),
      button("Undrain", () => undrain(name), { "aria-label": `Undrain ${name}` }),
    ),
    stranded > 0 && [
      h("p.note", {}, `${plural(stranded, "entity has", "entities have")} nowhere to go: `, links, stranded > maxStuck && ", …"),
      h("p.note.muted", {}, why),
    ],
  );
}
