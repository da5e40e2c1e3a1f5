// @ts-check
// Data for views: read when first asked for, and again when it may have changed.

/** @import {Params, Replies} from "./types.js" */
import { Failure, patience, query, send } from "./api.js";
import { hold, redraw, sleep } from "./frame.js";
import { connected, consistency, pulse } from "./pulse.js";

/** The least time between two reads of the same thing, however fast it changes. */
const rest = 400;
const restAfterFailure = 2000;

/** @template T */
class Reading {
  /** @type {T | undefined} */
  data;
  /** @type {Failure | undefined} */
  error;
  /** Says that the data is a page of a list, and not its first. */
  later = false;
  #target = "";
  /** @type {number | string | undefined} */
  #version;
  /** Set from the start of a request to the end of the rest after it. @type {AbortController | undefined} */
  #busy;

  /** @param {string} path @param {Params} params @param {number | string} version */
  want(path, params, version) {
    const target = path + query(params);
    const stands = this.#busy || (version === this.#version && !this.error);
    if (!connected() || (target === this.#target && stands)) return;
    this.#target = target;
    this.#version = version;
    this.#fetch(path, params);
  }

  /** @param {string} path @param {Params} params */
  async #fetch(path, params) {
    this.close();
    const { signal } = (this.#busy = new AbortController());
    try {
      const stale = path === "whoami" ? undefined : consistency();
      const response = await send(
        "GET",
        path,
        { ...params, consistency: stale },
        { signal: AbortSignal.any([signal, AbortSignal.timeout(patience)]) },
      );
      this.data = await response.json();
      this.error = undefined;
      this.later = Boolean(params.after || params.before);
    } catch (error) {
      if (signal.aborted) return;
      this.error = Failure.of(error);
      if (!["unreachable", "no_leader", "overloaded"].includes(this.error.code)) this.data = undefined;
    }
    redraw();
    await sleep(this.error ? restAfterFailure : rest);
    if (signal.aborted) return;
    this.#busy = undefined;
    redraw();
  }

  close() {
    this.#busy?.abort();
  }
}

/**
 * Returns a route's newest reply, if there is one yet, and reads it again once version differs.
 * While another page of a list is on its way, the last one stays, and so the focus stays in its pager.
 * @template {keyof Replies & string} Path
 * @param {Path} path @param {Params} [params] @param {number | string} [version] by default, the store's revision
 * @returns {{data?: Replies[Path], error?: Failure, later: boolean}}
 */
export function read(path, params = {}, version = pulse.status?.revision ?? 0) {
  const name = path + query({ ...params, after: undefined, before: undefined });
  const reading = hold(name, () => /** @type {Reading<Replies[Path]>} */ (new Reading()));
  reading.want(path, params, version);
  return reading;
}
