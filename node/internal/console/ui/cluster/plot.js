// @ts-check
// A small plot of one figure over the last minutes.

/** @import {Sample} from "../lib/pulse.js" */
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { span } from "../lib/pulse.js";

/** @typedef {{time: number, value?: number}} Point */

/** Samples that are further apart are not joined: nothing is known of the time between. */
const gap = 5000;
/** The plot begins this wide, and grows to the span. */
const leastSpan = 30_000;

/** @param {Sample[]} samples @returns {Point[]} */
export function rates(samples) {
  return samples.slice(1).map(({ time, revision }, i) => {
    const [elapsed, before] = [time - samples[i].time, samples[i].revision];
    const known = revision !== undefined && before !== undefined && elapsed > 0 && elapsed < gap;
    return { time, value: known ? (Math.max(0, revision - before) * 1000) / elapsed : undefined };
  });
}

/** @param {Point[]} points @param {string} unit */
export function plot(points, unit) {
  const now = points.at(-1);
  const end = now?.time ?? 0;
  const width = Math.min(span, Math.max(leastSpan, end - (points[0]?.time ?? 0)));
  const peak = Math.max(0, ...points.map(({ value }) => value ?? 0));
  const power = 10 ** Math.floor(Math.log10(Math.max(peak, 10)));
  const top = power * ([1, 2, 5].find((step) => step * power >= peak) ?? 10);

  /** @type {[number, number][][]} */
  const runs = [];
  for (const [i, { time, value }] of points.entries()) {
    if (value === undefined) continue;
    if (points[i - 1]?.value === undefined || time - points[i - 1].time > gap) runs.push([]);
    runs.at(-1)?.push([100 - (100 * (end - time)) / width, 100 - (100 * value) / top]);
  }
  const line = runs.map((run) => `M${run.join("L")}`).join("");
  const area = runs.map((run) => `M${run[0][0]},100L${run.join("L")}V100Z`).join("");

  return h(
    "figure.plot",
    {},
    h("figcaption", {}, h("strong", {}, now?.value === undefined ? "–" : count(now.value)), " ", h("span.muted", {}, unit)),
    h("span.top.muted", {}, count(top)),
    h(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": `At most ${count(peak)} ${unit}` },
      h("path.grid", { d: "M0,0H100M0,50H100M0,100H100" }),
      h("path.area", { d: area }),
      h("path.line", { d: line }),
    ),
    h("div.axis.muted", {}, h("span", {}, `${Math.round(width / 1000)} s ago`), h("span", {}, "now")),
  );
}
