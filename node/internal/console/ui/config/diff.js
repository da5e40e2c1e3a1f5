// @ts-check
// The difference between two values, line by line. What it leaves out it counts, and shows when asked.

/** @import {Value} from "../lib/types.js" */
/** @import {View} from "../lib/dom.js" */
/** @import {Stretch} from "./compare.js" */
import { h } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { redraw } from "../lib/frame.js";
import { button } from "../lib/parts.js";
import { compare, sharedEnds } from "./compare.js";
import { masked } from "./secret.js";
import { display } from "./value.js";

const context = 3;
/** What is shown at first: rows in all, deleted or added lines in a row, and characters of a line. */
const [maxRows, maxRun, maxWidth] = [300, 100, 2000];

/** @type {WeakMap<Value, Diff>} */
const computed = new WeakMap();

/** A side is undefined where the key is absent. @param {string} key @param {Value | undefined} before @param {Value | undefined} after */
export function diffView(key, before, after) {
  const one = after ?? before;
  if (!one) return null;
  return masked(key, () => {
    const known = computed.get(one);
    const diff = known && known.before === before && known.after === after ? known : new Diff(before, after);
    computed.set(one, diff);
    return diff.view;
  });
}

class Diff {
  #stretches;
  /** Multiplies the limits. */
  #scale = 1;
  #clipped = false;

  /** @param {Value | undefined} before @param {Value | undefined} after */
  constructor(before, after) {
    const split = (/** @type {Value | undefined} */ value) => (value ? display(value).split("\n") : []);
    this.before = before;
    this.after = after;
    this.#stretches = compare(split(before), split(after));
    this.view = this.#draw();
  }

  /** @returns {View} */
  #draw() {
    const stretches = this.#stretches;
    if (stretches.length === 1) return h("p.facts.muted", {}, "The value is the same.");
    this.#clipped = false;
    /** @type {View[]} */
    const rows = [];
    for (const [i, stretch] of stretches.entries()) {
      const left = stretches.length - 1 - i;
      if (left && rows.length >= maxRows * this.#scale) {
        rows.push(this.#omit(`Changes in ${plural(left, "more place")}`));
        break;
      }
      rows.push(...this.#unchanged(stretch.same, i ? context : 0, left ? context : 0));
      for (const row of this.#changed(stretch)) rows.push(row);
    }
    const total = (/** @type {"deleted" | "added"} */ side) => stretches.reduce((sum, stretch) => sum + stretch[side].length, 0);
    const more = () => {
      this.#scale *= 4;
      this.view = this.#draw();
      redraw();
    };
    const summary = `This is only a part. In all, ${plural(total("deleted"), "line")} deleted and ${count(total("added"))} added.`;
    return [this.#clipped && h("p.line", {}, h("span.grow", {}, summary), button("Show more", more)), h("div.diff", { tabindex: 0 }, rows)];
  }

  /** Keeps so many lines at each end. @param {string[]} lines @param {number} head @param {number} tail */
  #unchanged(lines, head, tail) {
    const row = (/** @type {string} */ text) => h("div", {}, text.length > maxWidth ? `${text.slice(0, maxWidth)}…` : text);
    const skipped = lines.length - head - tail;
    if (skipped <= 0) return lines.map(row);
    return [...lines.slice(0, head).map(row), h("div.skipped", {}, plural(skipped, "unchanged line")), ...lines.slice(head + skipped).map(row)];
  }

  /** @param {Stretch} stretch */
  #changed({ deleted, added }) {
    const most = maxRun * this.#scale;
    const run = (/** @type {string} */ tag, /** @type {string[]} */ lines, /** @type {string[]} */ twins, /** @type {string} */ verb) => [
      ...lines.slice(0, most).map((text, i) => h(tag, {}, lines.length === twins.length ? this.#marked(text, twins[i]) : this.#clip(text))),
      ...(lines.length > most ? [this.#omit(plural(lines.length - most, `more ${verb} line`))] : []),
    ];
    return [...run("del", deleted, added, "deleted"), ...run("ins", added, deleted, "added")];
  }

  /** Marks where a line differs from its twin, and keeps that in sight however long the line. @param {string} text @param {string} twin */
  #marked(text, twin) {
    const characters = [...text];
    const [head, tail] = sharedEnds(characters, [...twin]);
    const part = (/** @type {number} */ from, /** @type {number} */ to) => characters.slice(from, to).join("");
    const end = characters.length - tail;
    return [
      head > maxWidth && "…",
      part(Math.max(0, head - maxWidth), head),
      h("mark", {}, this.#clip(part(head, end))),
      part(end, end + maxWidth),
      tail > maxWidth && "…",
    ];
  }

  /** @param {string} text */
  #clip(text) {
    const width = maxWidth * this.#scale;
    this.#clipped ||= text.length > width;
    return text.length > width ? `${text.slice(0, width)}…` : text;
  }

  /** @param {string} what */
  #omit(what) {
    this.#clipped = true;
    return h("div.skipped", {}, what);
  }
}
