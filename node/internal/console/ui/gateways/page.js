// @ts-check
// The gateways: how far each has followed the store, by its own report.

/** @import {Fleet, Gateway, GatewayState, Identity, Status} from "../lib/types.js" */
import { write } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, plural, when } from "../lib/format.js";
import { badge, button, card, empty, loaded, noRows, notice, pager, search, table, tone } from "../lib/parts.js";
import { confirm } from "../lib/preview.js";
import { tick } from "../lib/pulse.js";
import { read } from "../lib/read.js";
import { here, replace, route } from "../lib/route.js";

const gatewaysPerPage = 50;
/** @type {GatewayState[]} */
const states = ["current", "behind", "failed", "silent"];

/** @param {Identity} who @param {Status} status */
export function gatewaysPage(who, { kafka }) {
  if (kafka.state === "off") {
    const text = ["Gateways report through Kafka, and the feed is off. Start the nodes with ", h("code", {}, "--kafka-brokers"), "."];
    return card("gateways", "Gateways", null, empty(text));
  }
  const { prefix = "", state, after } = route().params;
  const reading = read("gateways", { prefix, state, after, limit: gatewaysPerPage }, tick());
  const none = prefix || state ? "No gateway matches." : ["No gateway has reported. One does when it runs as ", h("code", {}, "tenure mirror --name NAME")];
  return [
    kafka.error && notice("busy", h("strong", {}, "Changes may not reach the gateways. "), `The feed is ${kafka.state}: ${kafka.error}`),
    card(
      "gateways",
      "Gateways",
      [
        state && h("a.chip", { href: here({ state: undefined, after: undefined }), title: "Show all" }, state),
        search("prefix", "Those of a prefix", prefix, (text) => replace(here({ prefix: text, after: undefined }))),
      ],
      loaded(reading, (fleet) => [
        rollout(fleet),
        fleet.incomplete && notice("busy", "There are more gateways than a node keeps, so some are left out."),
        !!fleet.malformed && notice("busy", `This node has skipped ${plural(fleet.malformed, "record")} that it could not read as a report.`),
        fleet.gateways.length
          ? table(["Name", "State", "Prefixes", "Applied#", "Reported#", ""], fleet.gateways.map((gateway) => rows(who, gateway)))
          : noRows(reading, none),
        pager("after", fleet.more && fleet.gateways.at(-1)?.name),
      ]),
    ),
  ];
}

/** @param {Fleet} fleet */
function rollout({ counts }) {
  const present = states.filter((state) => counts[state]);
  const total = present.reduce((sum, state) => sum + counts[state], 0);
  return (
    total > 0 &&
    h(
      "figure.spread.rollout",
      {},
      h(
        "figcaption",
        {},
        h("strong", {}, `${count(counts.current)} of ${count(total)}`),
        h("span.muted.grow", {}, " have applied the last change to their keys"),
        present.map((state) => h("a", { key: state, href: here({ state, after: undefined }) }, badge(state, `${count(counts[state])} ${state}`))),
      ),
      h(
        "div.band",
        { role: "img", "aria-label": "The share of each state" },
        present.map((state) => h("span", { key: state, class: tone(state), vars: { n: counts[state] } })),
      ),
    )
  );
}

/** @param {Identity} who @param {Gateway} gateway */
function rows(who, { name, instance, state, prefixes, applied_revision: applied, failed_revision: failed, error, reported, duplicate }) {
  const key = `${name} ${instance}`;
  const fault = error && [!!failed && `Revision ${failed}: `, h("span.mono", {}, error)];
  return [
    h(
      "tr",
      { key, "data-name": name },
      h("td.mono", {}, name),
      h("td", {}, badge(state), duplicate && badge("name in use twice")),
      h("td", {}, h("span.mono", {}, prefixes.join("\n"))),
      h("td.number", {}, applied ? String(applied) : "–"),
      h("td.number.muted", {}, when(reported)),
      h("td.number", {}, who.admin && state !== "current" && button("Forget", () => forget(name), { "aria-label": `Forget ${name}` })),
    ),
    fault && h("tr.fault", { key: `${key} fault`, "data-name": name }, h("td", { colspan: 6 }, h("p", {}, fault))),
  ];
}

/** @param {string} name */
function forget(name) {
  const about = "It leaves the list, and no rollout waits for it. If it still runs, it comes back with its next report.";
  confirm({ title: `Forget ${name}`, about, action: "Forget", done: `Forgot ${name}` }, () =>
    write("DELETE", `gateways/${encodeURIComponent(name)}`, {}),
  );
}
