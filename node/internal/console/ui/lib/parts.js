// @ts-check
// The pieces that every page is made of.

/** @import {Failure} from "./api.js" */
/** @import {Tag, View} from "./dom.js" */
import { h, typed } from "./dom.js";
import { hold } from "./frame.js";
import { here, route } from "./route.js";

/** Each tone has a shape as well as a colour. @type {Record<string, string | undefined>} */
const tones = {
  alive: "good",
  owned: "good",
  publishing: "good",
  live: "good",
  current: "good",
  leader: "lead",
  owner: "lead",
  releasing: "busy",
  resyncing: "busy",
  throttled: "busy",
  draining: "busy",
  connecting: "busy",
  rebalancing: "busy",
  behind: "busy",
  failed: "bad",
  unreachable: "bad",
  unowned: "bad",
  blocked: "bad",
  stuck: "bad",
  "no leader": "bad",
  disconnected: "bad",
};

/** @param {string} state */
export const tone = (state) => tones[state] ?? "idle";

/** @param {string} state @param {string} [label] */
export const badge = (state, label = state) => h("span.badge", { class: tone(state) }, label);

/** @param {string} id @param {View} title @param {View} tools @param {...View} body */
export function card(id, title, tools, ...body) {
  return h("section.card", { id, key: id }, h("header", {}, h("h2", {}, title), h("div.tools", {}, tools)), body);
}

/** @param {string} label @param {() => void} onclick @param {Tag["props"]} [props] */
export const button = (label, onclick, props) => h("button", { type: "button", onclick, ...props }, label);

/** @param {...View} text */
export const empty = (...text) => h("p.empty", {}, text);

/** Stands for a list with no rows. An empty later page says nothing of the earlier ones. @param {{later: boolean}} reading @param {...View} text */
export const noRows = ({ later }, ...text) => empty(later ? "Nothing is left on this page. Go back for the rest." : text);

/** A pane is far from the row that opens it, for the eye and for the Tab key. So its title takes the focus as it appears. @param {string} name */
export function paneTitle(name) {
  hold(`pane ${name}`, () => {
    queueMicrotask(() => document.getElementById("pane-title")?.focus());
    return {};
  });
  return h("span.mono", { id: "pane-title", tabindex: -1 }, name);
}

/** @param {"bad" | "busy"} kind @param {...View} text */
export const notice = (kind, ...text) => h("p.notice", { class: kind, role: "alert" }, text);

/** Shows data once it has come, and any failure to read it. @template T @param {{data?: T, error?: Failure}} reading @param {(data: T) => View} view @returns {View} */
export function loaded({ data, error }, view) {
  return [error && notice("bad", error.message), data ? view(data) : !error && empty("Loading…")];
}

/** A heading that ends in # is that of a column of numbers. @param {string[]} headings @param {View} rows */
export function table(headings, rows) {
  const cells = headings.map((name) => h("th", { scope: "col", class: name.endsWith("#") && "number" }, name.replace(/#$/, "")));
  return h("div.scroll", {}, h("table", {}, h("thead", {}, h("tr", {}, cells)), h("tbody", {}, rows)));
}

/** A field that follows the route, except while the user is in it. @param {string} id @param {string} label @param {string} value @param {(text: string) => void} onchange */
export function search(id, label, value, onchange) {
  const field = document.getElementById(id);
  if (field instanceof HTMLInputElement && field !== document.activeElement) field.value = value;
  const oninput = (/** @type {Event} */ event) => onchange(typed(event).trim());
  return h("input.mono", {
    id,
    type: "search",
    initial: value,
    placeholder: label,
    "aria-label": label,
    autocomplete: "off",
    spellcheck: "false",
    oninput,
  });
}

/**
 * Turns the pages of a list. The API only goes forward, so the way back is remembered.
 * @param {string} param the route's parameter that says where a page begins
 * @param {string | false | undefined} next its value for the next page, if there is one
 */
export function pager(param, next) {
  const at = route().params[param];
  const before = hold(`pager ${param}`, () => /** @type {Map<string | undefined, string | undefined>} */ (new Map()));
  if (!at && !next) return null;
  const forward = () => {
    if (!next || next === at) return;
    before.set(next, at);
    location.hash = here({ [param]: next });
  };
  const back = () => at && (location.hash = here({ [param]: before.get(at) }));
  // A button that is truly disabled would drop the focus.
  return h(
    "div.pager",
    {},
    button(!at || before.has(at) ? "Previous" : "First", back, { "aria-disabled": !at }),
    button("Next", forward, { "aria-disabled": !next }),
  );
}
