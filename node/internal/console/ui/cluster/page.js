// @ts-check
// The cluster: its members, its workers and its feed.

/** @import {Identity, Member, Status} from "../lib/types.js" */
/** @import {View} from "../lib/dom.js" */
import { h } from "../lib/dom.js";
import { bytes, count, plural, sentence } from "../lib/format.js";
import { badge, card, empty, loaded, noRows, notice, pager, table } from "../lib/parts.js";
import { pulse, tick } from "../lib/pulse.js";
import { read } from "../lib/read.js";
import { route } from "../lib/route.js";
import { readableTypes } from "../lib/scope.js";
import { drainsCard } from "../ownership/drains.js";
import { unownedCard } from "../ownership/unowned.js";
import { plot, rates } from "./plot.js";

const workersPerPage = 25;

/** @param {Identity} who @param {Status} status */
export function clusterPage(who, status) {
  return [
    status.problems?.map((problem) => notice("busy", sentence(problem))),
    h(
      "dl.card.figures",
      {},
      figure("Leader", status.leader || "none", `term ${status.term}`),
      status.loading
        ? figure("Store", "not loaded", "on this node")
        : [
            figure("Revision", String(status.revision), `history from ${status.oldest_revision}`),
            figure("Keys", count(status.keys), ""),
            figure("Store", bytes(status.usage.store_bytes), `of ${bytes(status.usage.quota_bytes)}`),
          ],
    ),
    members(status),
    unownedCard(who),
    drainsCard(who),
    h("div.halves", {}, card("writes", "Write rate", null, plot(rates(pulse.samples), "revisions a second")), feed(status)),
    card(
      "workers",
      "Workers",
      null,
      readableTypes(who).length ? workers() : empty("Your token may read no entity type, and so may not see the workers."),
    ),
  ];
}

/** @param {string} name @param {string} value @param {string} note */
const figure = (name, value, note) => h("div", {}, h("dt", {}, name), h("dd", {}, h("strong", {}, value), " ", h("span.muted", {}, note)));

/** @param {Status} status */
function members(status) {
  const reading = read("members", {}, tick()); // Without a leader, statuses change and the revision does not.
  const voters = reading.data?.members.filter((m) => m.voter && m.status !== "removed");
  const tally =
    voters && h("span.muted", {}, `${voters.filter((m) => m.status === "alive").length} of ${plural(voters.length, "voter")} alive`);
  const tile = (/** @type {Member} */ m) =>
    h(
      "li",
      { key: m.name, "data-name": m.name, class: m.status },
      h("div", {}, h("strong.mono", {}, m.name), h("span.tools", {}, m.name === status.leader && badge("leader"), badge(m.status))),
      h("p.muted.mono", {}, m.endpoint),
      h("p.muted", {}, [m.status !== "removed" && (m.voter ? "voter" : "non-voter"), m.version].filter(Boolean).join(" · ")),
    );
  return card(
    "members",
    "Members",
    tally,
    loaded(reading, (list) => h("ul.members", {}, list.members.map(tile))),
  );
}

/** @param {Status} status */
function feed({ kafka }) {
  if (kafka.state === "off") {
    return card(
      "feed",
      "Kafka feed",
      badge("off"),
      empty("Start the nodes with ", h("code", {}, "--kafka-brokers"), " to publish every change."),
    );
  }
  const lags = pulse.samples.map(({ time, lag }) => ({ time, value: lag }));
  return card(
    "feed",
    "Kafka feed",
    [h("span.muted", {}, h("span.mono", {}, kafka.topic), ` at ${kafka.published_revision}`), badge(kafka.state)],
    plot(lags, "revisions of lag"),
    kafka.error && notice("bad", kafka.error),
  );
}

/** @returns {View} */
function workers() {
  const reading = read("workers", { limit: workersPerPage, after: route().params.after });
  return loaded(reading, ({ workers, more }) => [
    workers.length
      ? table(
          ["Name", "Status", "Lease#", "Entities owned#"],
          workers.map((w) =>
            h(
              "tr",
              { key: w.name, "data-name": w.name },
              h("td.mono", {}, w.name),
              h("td", {}, badge(w.status)),
              h("td.number", {}, w.ttl),
              h("td.number", {}, count(w.owned)),
            ),
          ),
        )
      : noRows(reading, "No workers. A worker is a process outside the cluster that holds a lease, as ", h("code", {}, "tenure run"), " does."),
    pager("after", more && workers.at(-1)?.name),
  ]);
}
