// @ts-check
// Masks the values under a secret prefix, until the user asks for one.

/** @import {View} from "../lib/dom.js" */
import { h } from "../lib/dom.js";
import { hold, redraw } from "../lib/frame.js";
import { button, loaded } from "../lib/parts.js";
import { read } from "../lib/read.js";

/** Every view of a key's values goes through this. Until the rules are known, none is shown. @param {string} key @param {() => View} view */
export function masked(key, view) {
  const secret = hold(`secret ${key}`, () => ({ shown: false }));
  const show = () => {
    secret.shown = true;
    redraw();
  };
  return loaded(read("rules", { schemas: false }), ({ rules }) =>
    secret.shown || !rules.some((rule) => rule.secret && key.startsWith(rule.prefix))
      ? view()
      : h("p.secret", {}, h("span.mono.muted", {}, "<secret>"), button("Show", show, { "aria-label": `Show ${key}` })),
  );
}
