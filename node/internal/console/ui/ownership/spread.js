// @ts-check
// How a type's entities are spread over their owners.

/** @import {Drain, Identity, Load, Spread} from "../lib/types.js" */
import { h } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { badge, button, card, empty, loaded, pager } from "../lib/parts.js";
import { tick } from "../lib/pulse.js";
import { read } from "../lib/read.js";
import { here, route } from "../lib/route.js";
import { writesType } from "../lib/scope.js";
import { drain, rebalance, stopRebalance, undrain } from "./actions.js";
import { drainsFor } from "./drains.js";

const maxOwners = 1000;
const ownersPerPage = 12;
const hues = 8;

/** @param {Identity} who @param {string} type */
export function spreadCard(who, type) {
  const reading = read("spread", { type, limit: maxOwners });
  const strategy = read("policies").data?.policies.find((policy) => policy.type === type)?.strategy;
  // A rebalance can end without a new revision.
  const progress = reading.data?.entities ? read("rebalance", { type }, tick()).data : undefined;
  const tools = [
    progress?.running
      ? [badge("rebalancing"), h("span.muted", {}, `${count(progress.moved)} moved`)]
      : strategy && h("span.muted", {}, `placed by ${strategy}`),
    writesType(who, type)
      ? button(progress?.running ? "Stop" : "Rebalance", () => (progress?.running ? stopRebalance : rebalance)(type))
      : h("span.muted", {}, "Your token may only read this type."),
  ];
  return card(
    "spread",
    "Owners",
    tools,
    loaded(reading, (spread) => (spread.entities ? [picture(spread), rows(who, spread, drainsFor(who))] : empty("This type has no entities."))),
  );
}

/** @param {Spread} spread */
function picture({ entities, unowned, owners, more }) {
  const leaving = more ? 0 : entities - unowned - owners.reduce((sum, load) => sum + load.owned, 0);
  const holders = owners.filter((load) => load.owned).length;
  const part = (/** @type {string} */ name, /** @type {number} */ n, /** @type {string} */ style) =>
    n > 0 && h("span", { key: name, class: style, title: `${name}: ${count(n)}`, vars: { n } });
  // Many owners make a skyline, heaviest first. A few share one band.
  const loads = owners.map((load) => load.owned).sort((a, b) => b - a);
  const heaviest = loads[0] || 1;
  const steps = loads.map((n, i) => `M${i},${heaviest}v${-n}h.85v${n}z`);
  return h(
    "figure.spread",
    {},
    h(
      "figcaption",
      {},
      h("strong", {}, count(entities)),
      h("span.muted.grow", {}, `${entities === 1 ? "entity" : "entities"}, with ${more ? "at least " : ""}${plural(holders, "owner")}`),
      leaving > 0 && h("span", {}, count(leaving), " ", badge("releasing")),
      unowned > 0 && h("a", { href: here({ owner: undefined, unowned: true, find: undefined, after: undefined }) }, count(unowned), " ", badge("unowned")),
    ),
    owners.length > ownersPerPage
      ? [
          h(
            "svg.skyline.hue0",
            {
              viewBox: `0 0 ${owners.length} ${heaviest}`,
              preserveAspectRatio: "none",
              role: "img",
              "aria-label": "A bar for each candidate",
            },
            h("path", { d: steps.join("") }),
          ),
          h("p.muted", {}, `Each candidate's load, from ${count(loads[0])} down to ${count(loads[loads.length - 1])}.`),
        ]
      : h(
          "div.band",
          { role: "img", "aria-label": "Each owner's share" },
          owners.map((load, i) => part(load.name, load.owned, `hue${i % hues}`)),
          part("being released", leaving, "leaving"),
          part("without an owner", unowned, "vacant"),
        ),
    more && h("p.muted", {}, `These are the first ${count(maxOwners)} candidates by name.`),
  );
}

/** @param {Identity} who @param {Spread} spread @param {Drain[]} drains */
function rows(who, { entities, owners }, drains) {
  const { owner: chosen, owners: after = "" } = route().params;
  const rest = owners.filter((load) => load.name > after);
  const heaviest = Math.max(1, ...owners.map((load) => load.owned));
  const row = (/** @type {Load} */ load, /** @type {number} */ i) => {
    const { name, status, owned, drained, weight = 1, capacity } = load;
    const progress = drains.find((d) => d.name === name);
    const notes = [
      weight !== 1 && `weight ${count(weight)}`,
      capacity && `at most ${count(capacity)}`,
      progress?.remaining && `${count(progress.remaining)} left`,
    ];
    return h(
      "li",
      { key: name, "data-name": name, class: owners.length > ownersPerPage ? "hue0" : `hue${i % hues}`, "aria-current": name === chosen },
      h(
        "span.name",
        {},
        h("a.mono", { href: here({ owner: name === chosen ? undefined : name, unowned: undefined, after: undefined }) }, name),
        h("small.muted", {}, notes.filter(Boolean).join(", ")),
      ),
      h(
        "span.state",
        {},
        (!drained || status !== "alive") && badge(status),
        drained && badge(progress?.state ?? (owned ? "draining" : "drained")),
      ),
      h("span.bar", {}, h("span", { vars: { share: owned / heaviest } })),
      h("span.number.owned", {}, count(owned)),
      h("span.number.muted.percent", {}, `${Math.round((100 * owned) / entities)}%`),
      who.admin &&
        button(drained ? "Undrain" : "Drain", () => (drained ? undrain : drain)(name), {
          "aria-label": `${drained ? "Undrain" : "Drain"} ${name}`,
        }),
    );
  };
  return [
    h("ul.owners", {}, rest.slice(0, ownersPerPage).map(row)),
    pager("owners", rest.length > ownersPerPage && rest[ownersPerPage - 1].name),
  ];
}
