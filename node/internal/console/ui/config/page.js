// @ts-check
// The config store: one level of keys, and beside it the key or the history that is open.

/** @import {Entry, Identity} from "../lib/types.js" */
import { h } from "../lib/dom.js";
import { bytes } from "../lib/format.js";
import { hold } from "../lib/frame.js";
import { button, card, empty, loaded, noRows, pager, search, table } from "../lib/parts.js";
import { read } from "../lib/read.js";
import { link, replace, route } from "../lib/route.js";
import { readablePrefixes, readsKey, writesKey } from "../lib/scope.js";
import { Watch } from "../lib/watch.js";
import { createKey } from "./edit.js";
import { folderPane } from "./folder.js";
import { keyPane } from "./key.js";
import { folderOf, rooted } from "./names.js";

const keysPerPage = 50;

/** @param {Identity} who */
export function configPage(who) {
  const { params } = route();
  const key = params.key && rooted(params.key);
  const prefix = key && !key.startsWith(rooted(params.prefix ?? "")) ? folderOf(key) : rooted(params.prefix ?? (key ? folderOf(key) : "/"));
  const watch = readsKey(who, prefix) ? hold(`watch ${prefix}`, () => new Watch(prefix)).tend() : undefined;
  const start = writesKey(who, folderOf(prefix)) ? folderOf(prefix) : who.write?.[0];

  const reading = watch && read("browse", { prefix, limit: keysPerPage, after: params.after }, watch.version);
  const past = (/** @type {string} */ view, /** @type {string} */ label) =>
    h("a", { href: link("config", { prefix, after: params.after, view }) }, label);

  const browser = card(
    "keys",
    crumbs(prefix),
    [watch && [past("history", "History"), past("deleted", "Deleted keys")], start && button("New key", () => createKey(start))],
    h(
      "div.filters",
      {},
      search("prefix", "Search keys", prefix === "/" ? "" : prefix, (text) => replace(link("config", { prefix: text }))),
    ),
    reading ? listing(prefix, key, reading) : scope(who, prefix),
  );
  // Text that names no folder may be from anywhere in a key.
  const searching = !key && prefix !== "/" && (!prefix.endsWith("/") || !reading || (reading.data?.entries.length === 0 && !reading.later));
  const pane = watch && (key ? keyPane(who, key, watch.version) : params.view && folderPane(who, prefix, params.view === "deleted", watch.version));
  return h(
    "div.config",
    { class: pane && "open" },
    h("div.stack", {}, browser, searching && matches(params.prefix ?? "", prefix)),
    pane || h("section.card.placeholder", {}, empty("Choose a key to see its value and its history.")),
  );
}

/** @param {string} prefix */
function crumbs(prefix) {
  const names = folderOf(prefix).match(/[^/]*\//g) ?? [];
  const steps = names.map((name, i) =>
    h("a", { href: link("config", { prefix: names.slice(0, i + 1).join("") }), class: i > 0 && "mono" }, i ? name : "All keys"),
  );
  return h("span.crumbs", {}, steps);
}

/** @param {Entry} entry @param {string} label @param {string} href @param {boolean} [open] */
const row = ({ key, folder, size, revision }, label, href, open) =>
  h(
    "tr",
    { key, "aria-current": open },
    h("td", {}, h("a.mono.entry", { href, class: folder && "folder" }, label)),
    h("td.number.muted", {}, size !== undefined && bytes(size)),
    h("td.number.muted", {}, revision?.toString()),
  );

const columns = ["Name", "Size#", "Revision#"];

/** @param {string} prefix @param {string | undefined} open @param {ReturnType<typeof read<"browse">>} reading */
function listing(prefix, open, reading) {
  const child = (/** @type {Entry} */ entry) => {
    const { key, folder } = entry;
    const href = link("config", folder ? { prefix: key } : { prefix, after: route().params.after, key });
    return row(entry, key.slice(folderOf(prefix).length) || key, href, !folder && key === open);
  };
  return loaded(reading, ({ entries, more }) => [
    entries.length ? table(columns, entries.map(child)) : noRows(reading, "No keys begin with ", h("code", {}, prefix)),
    pager("after", more && entries.at(-1)?.key),
  ]);
}

/** Lists the keys that hold a text, unless the listing of the prefix has them all. @param {string} text @param {string} prefix */
function matches(text, prefix) {
  const reading = read("search", { contains: text, limit: keysPerPage, after: route().params.match });
  const { data } = reading;
  if (data?.entries.length && !data.more && !reading.later && data.entries.every(({ key }) => key.startsWith(prefix))) return null;
  const match = (/** @type {Entry} */ entry) => row(entry, entry.key, link("config", { key: entry.key }));
  return card(
    "matches",
    ["Keys that contain ", h("span.mono", {}, text)],
    null,
    loaded(reading, ({ entries, more }) => [
      entries.length ? table(columns, entries.map(match)) : noRows(reading, "There are none."),
      pager("match", more && entries.at(-1)?.key),
    ]),
  );
}

/** Offers the prefixes that the token may read, in place of one that it may not. @param {Identity} who @param {string} prefix */
function scope(who, prefix) {
  const offer = (/** @type {string} */ allowed) =>
    h(
      "tr",
      { key: allowed },
      h("td", {}, h("a.mono.entry.folder", { href: link("config", { prefix: allowed }) }, allowed)),
      h("td.muted", {}, writesKey(who, allowed) ? "read and write" : "read"),
    );
  const allowed = readablePrefixes(who);
  if (!allowed.length) return empty("Your token may read no keys.");
  return [empty("Your token may not list ", h("code", {}, prefix), ". It may read these:"), table(["Prefix", "Access"], allowed.map(offer))];
}
