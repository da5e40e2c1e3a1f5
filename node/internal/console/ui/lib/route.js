// @ts-check
// Where the user is. It is all in the URL's fragment, so a page can be linked to.

/** @import {Params} from "./types.js" */
import { query } from "./api.js";
import { redraw } from "./frame.js";

/** @returns {{page: string, params: Record<string, string | undefined>}} */
export function route() {
  const [page, ...rest] = location.hash.replace(/^#\/?/, "").split("?");
  return { page, params: Object.fromEntries(new URLSearchParams(rest.join("?"))) };
}

/** @param {string} page @param {Params} [params] */
export const link = (page, params = {}) => `#/${page}${query(params)}`;

/** Links to this page, with some parameters changed. @param {Params} changes */
export function here(changes) {
  const { page, params } = route();
  return link(page, { ...params, ...changes });
}

/** Goes somewhere without a step in the browser's history, as while typing. @param {string} href */
export function replace(href) {
  history.replaceState(null, "", href);
  redraw();
}
