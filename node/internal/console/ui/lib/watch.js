// @ts-check
// Follows /v1/watch, to learn when keys have changed. A page holds one watch at
// most, since a browser opens only six connections to a host.

import { send } from "./api.js";
import { redraw, sleep } from "./frame.js";
import { connected, consistency } from "./pulse.js";

/** The node sends a PROGRESS line every 2 s. */
const silence = 7000;
/** A watch that gets more than this many characters between two such lines takes a pause. */
const flood = 4 << 20;
const pause = 1000;
const redrawEvery = 150;

export class Watch {
  /** Grows whenever what is watched may have changed. */
  version = 0;
  #prefix;
  /** @type {AbortController | undefined} */
  #stream;
  #timer = 0;

  /** @param {string} prefix */
  constructor(prefix) {
    this.#prefix = prefix;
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
    // However a stream ends, the next one begins at the present, and has the page read again.
    await this.#follow(stream).catch(() => this.#changed());
    stream.abort();
    await sleep(pause);
    this.#stream = undefined;
    redraw();
  }

  /** @param {AbortController} stream */
  async #follow(stream) {
    let alarm = setTimeout(() => stream.abort(), silence);
    const response = await send("GET", "watch", { prefix: this.#prefix, consistency: consistency() }, { signal: stream.signal });
    const reader = /** @type {ReadableStream<Uint8Array<ArrayBuffer>>} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
    this.#changed(); // What came before the stream began is in no event.
    let partial = "";
    let received = 0;
    for (let chunk = await reader.read(); !chunk.done && received < flood; chunk = await reader.read()) {
      clearTimeout(alarm);
      alarm = setTimeout(() => stream.abort(), silence);
      received += chunk.value.length;
      const lines = (partial + chunk.value).split("\n");
      partial = lines.pop() ?? "";
      for (const line of lines) {
        if (JSON.parse(line).type === "PROGRESS") received = 0;
        else this.#changed();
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
