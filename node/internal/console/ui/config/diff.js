// @ts-check
// The difference between two values, line by line.

/** @import {Value} from "../lib/types.js" */
/** @import {View} from "../lib/dom.js" */
import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { display } from "./value.js";

/** @typedef {{sign: " " | "-" | "+", text: string}} Line */

/** Past this many pairs of lines, what differs is shown as replaced whole. */
const maxPairs = 1_000_000;
const maxRows = 300;
const maxWidth = 2000;
const context = 3;

/** @type {WeakMap<Value, {before?: Value, after?: Value, view: View}>} */
const computed = new WeakMap();

/** A side is undefined where the key is absent. @param {Value | undefined} before @param {Value | undefined} after @returns {View} */
export function diffView(before, after) {
  const one = after ?? before;
  if (!one) return null;
  const known = computed.get(one);
  if (known && known.before === before && known.after === after) return known.view;
  const split = (/** @type {Value | undefined} */ value) => (value ? display(value).split("\n") : []);
  const view = rows(compare(split(before), split(after)));
  computed.set(one, { before, after, view });
  return view;
}

/** Counts the elements that two sequences share at their start, and then at their end. @param {ArrayLike<string>} a @param {ArrayLike<string>} b */
function sharedEnds(a, b) {
  const most = Math.min(a.length, b.length);
  let [head, tail] = [0, 0];
  while (head < most && a[head] === b[head]) head++;
  while (head + tail < most && a[a.length - 1 - tail] === b[b.length - 1 - tail]) tail++;
  return [head, tail];
}

/** @param {Line["sign"]} sign @param {string[]} texts @returns {Line[]} */
const signed = (sign, texts) => texts.map((text) => ({ sign, text }));

/** @param {string[]} before @param {string[]} after */
function compare(before, after) {
  const [head, tail] = sharedEnds(before, after);
  const [a, b] = [before.slice(head, before.length - tail), after.slice(head, after.length - tail)];
  const middle = a.length * b.length > maxPairs || !a.length || !b.length ? signed("-", a).concat(signed("+", b)) : align(a, b);
  return signed(" ", before.slice(0, head)).concat(middle, signed(" ", before.slice(before.length - tail)));
}

/** Keeps a longest common subsequence. @param {string[]} a @param {string[]} b */
function align(a, b) {
  const lengths = new Uint16Array((a.length + 1) * (b.length + 1));
  const at = (/** @type {number} */ i, /** @type {number} */ j) => i * (b.length + 1) + j;
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      lengths[at(i, j)] = a[i] === b[j] ? lengths[at(i + 1, j + 1)] + 1 : Math.max(lengths[at(i + 1, j)], lengths[at(i, j + 1)]);
    }
  }
  /** @type {Line[]} */
  const lines = [];
  let [i, j] = [0, 0];
  while (i < a.length && j < b.length) {
    if (a[i] === b[j]) {
      lines.push({ sign: " ", text: a[i++] });
      j++;
    } else if (lengths[at(i + 1, j)] >= lengths[at(i, j + 1)]) lines.push({ sign: "-", text: a[i++] });
    else lines.push({ sign: "+", text: b[j++] });
  }
  return lines.concat(signed("-", a.slice(i)), signed("+", b.slice(j)));
}

/** @param {Line[]} lines @returns {View} */
function rows(lines) {
  if (lines.every(({ sign }) => sign === " ")) return h("p.facts.muted", {}, "The value is the same.");
  const nearChange = (/** @type {number} */ i) => lines.slice(Math.max(0, i - context), i + context + 1).some(({ sign }) => sign !== " ");
  /** @type {View[]} */
  const shown = [];
  let next = 0;
  for (let i = 0; i < lines.length && shown.length < maxRows; i++) {
    if (!nearChange(i)) continue;
    if (i > next) shown.push(h("div.skipped", {}, plural(i - next, "unchanged line")));
    const { sign, text } = lines[i];
    const [twin, gone] = sign === "-" ? [lines[i + 1], i] : [lines[i - 1], i - 1];
    const replaced =
      sign !== " " &&
      lines[gone]?.sign === "-" &&
      lines[gone + 1]?.sign === "+" &&
      lines[gone - 1]?.sign !== "-" &&
      lines[gone + 2]?.sign !== "+";
    shown.push(h({ " ": "div", "-": "del", "+": "ins" }[sign], {}, replaced ? marked(text, twin.text) : clip(text)));
    next = i + 1;
  }
  if (next < lines.length)
    shown.push(h("div.skipped", {}, plural(lines.length - next, shown.length < maxRows ? "unchanged line" : "more line")));
  return h("div.diff", { tabindex: 0 }, shown);
}

/** Marks where a line differs from its twin, and keeps that in sight however long the line. @param {string} text @param {string} twin */
function marked(text, twin) {
  const characters = [...text];
  const [head, tail] = sharedEnds(characters, [...twin]);
  const part = (/** @type {number} */ from, /** @type {number} */ to) => characters.slice(from, to).join("");
  const end = characters.length - tail;
  return [
    head > maxWidth && "…",
    part(Math.max(0, head - maxWidth), head),
    h("mark", {}, clip(part(head, end))),
    clip(part(end, characters.length)),
  ];
}

/** @param {string} text */
const clip = (text) => (text.length > maxWidth ? `${text.slice(0, maxWidth)}…` : text);
