// @ts-check
// Follows /v1/watch. A page holds one watch at most, since a browser opens only
// six connections to a host.

/** @import {Change, Params} from "./types.js" */
import { Failure, send } from "./api.js";
import { redraw, sleep } from "./frame.js";
import { connected, consistency } from "./pulse.js";

/** The node sends a PROGRESS line every 2 s. */
const silence = 7000;
/** A watch that gets more than this many characters between two such lines skips ahead. */
const flood = 4 << 20;
const pause = 1000;
const redrawEvery = 150;

/**
 * @typedef {object} Listener
 * @property {(events: Change[]) => void} [revision] gets each revision's events, once
 * @property {() => void} [gap] is told that some were skipped
 */

export class Watch {
  /** Grows whenever what is watched may have changed. */
  version = 0;
  #params;
  #after;
  /** The cluster that #after comes from. */
  #cluster = "";
  #listener;
  /** @type {AbortController | undefined} */
  #stream;
  #timer = 0;

  /** @param {Params} params @param {number} [after] the revision to go on from; by default, now @param {Listener} [listener] */
  constructor(params, after, listener = {}) {
    this.#params = params;
    this.#after = after;
    this.#listener = listener;
  }

  /** Opens or closes the stream, as the connection allows. Each drawing calls it. */
  tend() {
    if (!connected()) this.close();
    else if (!this.#stream) this.#run();
    return this;
  }

  close() {
    this.#stream?.abort();
  }

  async #run() {
    const stream = (this.#stream = new AbortController());
    try {
      await this.#follow(stream);
    } catch (error) {
      // A revision is compacted too in a cluster that has taken the place of its own.
      if (["compacted", "invalid", "flooded"].includes(Failure.of(error).code)) {
        [this.#after, this.#cluster] = [undefined, ""];
        this.#listener.gap?.();
        this.#changed();
      }
    }
    stream.abort();
    await sleep(pause);
    this.#stream = undefined;
    redraw();
  }

  /** @param {AbortController} stream */
  async #follow(stream) {
    let alarm = setTimeout(() => stream.abort(), silence);
    const params = { ...this.#params, after_revision: this.#after, consistency: consistency() };
    const response = await send("GET", "watch", params, { headers: { "Tenure-Cluster": this.#cluster }, signal: stream.signal });
    this.#cluster = response.headers.get("Tenure-Cluster") ?? "";
    const reader = /** @type {ReadableStream<Uint8Array<ArrayBuffer>>} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
    this.#changed(); // What came before the stream began is in no event.
    /** @type {Change[]} */
    let events = [];
    let partial = "";
    let received = 0;
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      clearTimeout(alarm);
      alarm = setTimeout(() => stream.abort(), silence);
      if ((received += chunk.value.length) > flood) throw new Failure("flooded", "");
      const lines = (partial + chunk.value).split("\n");
      partial = lines.pop() ?? "";
      for (const line of lines) {
        /** @type {Change & {error?: {code: string, message: string}}} */
        const event = JSON.parse(line);
        if (event.error) throw new Failure(event.error.code, event.error.message);
        if (event.type === "PROGRESS") [received, this.#after] = [0, event.revision];
        else events.push(event);
        if (!event.last || !events.length) continue;
        this.#listener.revision?.(events);
        [events, this.#after] = [[], event.revision];
        this.#changed();
      }
    }
  }

  #changed() {
    this.#timer ||= setTimeout(() => {
      this.#timer = 0;
      this.version++;
      redraw();
    }, redrawEvery);
  }
}
