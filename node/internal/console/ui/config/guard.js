// @ts-check
// The guard against overwriting a change that the user has not seen.

/** @import {Item, Value} from "../lib/types.js" */
import { Failure, patience, saying, send, write } from "../lib/api.js";
import { notice } from "../lib/parts.js";
import { diffView } from "./diff.js";
import { exactly, toBytes } from "./value.js";

export class Guard {
  /** Says that a write was refused, because the key had changed. */
  tripped = false;
  #key;
  #original;

  /** @param {string} key @param {Item | undefined} item the key as it is shown, if it exists */
  constructor(key, item) {
    this.#key = key;
    this.#original = item;
    /** The key as the user last saw it. */
    this.seen = item;
  }

  /**
   * Writes a value, or deletes the key. If the key has changed, it shows how instead.
   * @param {Value | undefined} value @param {string} verb @param {string} message
   * @returns {Promise<string | undefined>} what was done, if anything
   */
  async commit(value, verb, message) {
    const key = this.#key;
    try {
      /** @type {{revision: number}} */
      const { revision } = await write(value ? "PUT" : "DELETE", "kv", { key }, value && toBytes(value), {
        ...saying(message),
        "If-Match": `"${this.seen?.revision ?? 0}"`,
      });
      return `${verb} at revision ${revision}`;
    } catch (error) {
      if (Failure.of(error).code !== "precondition_failed") throw error;
    }
    const response = await send("GET", "kv", { prefix: key, limit: 1 }, { signal: AbortSignal.timeout(patience) });
    this.seen = exactly(key, await response.json());
    this.tripped = true;
    return undefined;
  }

  warning() {
    const what = this.seen ? `changed this key at revision ${this.seen.revision}` : "deleted this key";
    return (
      this.tripped && [
        notice("busy", `Nothing was written: someone ${what} while you had it open. This is their change:`),
        diffView(this.#key, this.#original, this.seen),
      ]
    );
  }
}
