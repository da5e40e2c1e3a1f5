// @ts-check
// The config store: one level of keys, and beside it the key that is open.

/** @import {Entry, Identity} from "../lib/types.js" */
import { h } from "../lib/dom.js";
import { bytes } from "../lib/format.js";
import { hold } from "../lib/frame.js";
import { button, card, empty, loaded, pager, search, table } from "../lib/parts.js";
import { read } from "../lib/read.js";
import { here, link, replace, route } from "../lib/route.js";
import { readablePrefixes, readsKey, writesKey } from "../lib/scope.js";
import { Watch } from "../lib/watch.js";
import { createKey } from "./edit.js";
import { keyPane } from "./key.js";
import { folderOf, rooted } from "./names.js";

const keysPerPage = 50;

/** @param {Identity} who */
export function configPage(who) {
  const { params } = route();
  const key = params.key && rooted(params.key);
  const prefix = key && !key.startsWith(rooted(params.prefix ?? "")) ? folderOf(key) : rooted(params.prefix ?? (key ? folderOf(key) : "/"));
  const watch = readsKey(who, prefix) ? hold(`watch ${prefix}`, () => new Watch({ prefix })).tend() : undefined;
  const start = writesKey(who, folderOf(prefix)) ? folderOf(prefix) : who.write?.[0];

  const browser = card(
    "keys",
    crumbs(prefix),
    start && button("New key", () => createKey(start)),
    h(
      "div.filters",
      {},
      search("prefix", "Search by prefix", prefix === "/" ? "" : prefix, (text) => replace(link("config", { prefix: text }))),
    ),
    watch ? listing(prefix, key, watch.version) : scope(who, prefix),
  );
  const pane =
    key && watch
      ? keyPane(who, key, watch.version)
      : h("section.card.placeholder", {}, empty("Choose a key to see its value and its history."));
  return h("div.config", { class: key && "open" }, browser, pane);
}

/** @param {string} prefix */
function crumbs(prefix) {
  const names = folderOf(prefix).match(/[^/]*\//g) ?? [];
  const steps = names.map((name, i) =>
    h("a", { href: link("config", { prefix: names.slice(0, i + 1).join("") }), class: i > 0 && "mono" }, i ? name : "All keys"),
  );
  return h("span.crumbs", {}, steps);
}

/** @param {string} prefix @param {string | undefined} open @param {number} version */
function listing(prefix, open, version) {
  const shared = folderOf(prefix).length;
  const row = (/** @type {Entry} */ { key, folder, size, revision }) => {
    const href = folder ? link("config", { prefix: key }) : here({ prefix, key, before: undefined, revision: undefined });
    return h(
      "tr",
      { key, "aria-current": !folder && key === open },
      h("td", {}, h("a.mono.entry", { href, class: folder && "folder" }, key.slice(shared) || key)),
      h("td.number.muted", {}, size !== undefined && bytes(size)),
      h("td.number.muted", {}, revision?.toString()),
    );
  };
  return loaded(read("browse", { prefix, limit: keysPerPage, after: route().params.after }, version), ({ entries, more }) => [
    entries.length ? table(["Name", "Size#", "Revision#"], entries.map(row)) : empty("No keys begin with ", h("code", {}, prefix)),
    pager("after", more && entries.at(-1)?.key),
  ]);
}

/** Offers the prefixes that the token may read, in place of one that it may not. @param {Identity} who @param {string} prefix */
function scope(who, prefix) {
  const row = (/** @type {string} */ allowed) =>
    h(
      "tr",
      { key: allowed },
      h("td", {}, h("a.mono.entry.folder", { href: link("config", { prefix: allowed }) }, allowed)),
      h("td.muted", {}, writesKey(who, allowed) ? "read and write" : "read"),
    );
  const allowed = readablePrefixes(who);
  if (!allowed.length) return empty("Your token may read no keys.");
  return [empty("Your token may not list ", h("code", {}, prefix), ". It may read these:"), table(["Prefix", "Access"], allowed.map(row))];
}
