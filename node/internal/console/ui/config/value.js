// @ts-check
// Values, which are any bytes: how they are shown, and how they pass through an editor unharmed.

/** @import {Item, Value} from "../lib/types.js" */
import { Failure } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";

const maxShown = 100_000;
const bytesPerLine = 16;

/** Picks a key from a list of one under its own name as the prefix. @param {string} key @param {{items: Item[]} | undefined} list */
export const exactly = (key, list) => list?.items.find((item) => item.key === key);

/** @param {Value} value */
export const isBinary = (value) => value.value_base64 !== undefined;

/** @param {Value} value */
export function toBytes({ value, value_base64: base64 }) {
  if (base64 === undefined) return new TextEncoder().encode(value);
  const raw = atob(base64);
  return new Uint8Array(raw.length).map((_, i) => raw.charCodeAt(i));
}

/** Returns text as it is, and other bytes in hexadecimal. @param {Value} value */
export function display(value) {
  if (!isBinary(value)) return value.value ?? "";
  const pairs = Array.from(toBytes(value), (byte, i) => (i % bytesPerLine ? " " : "\n") + byte.toString(16).padStart(2, "0"));
  return pairs.join("").slice(1);
}

/** @type {WeakMap<Value, string>} */
const displayed = new WeakMap();

/** @param {Value} value */
export function valueView(value) {
  const text = displayed.get(value) ?? display(value);
  displayed.set(value, text);
  return [
    text ? h("pre.value", { tabindex: 0 }, text.slice(0, maxShown)) : h("p.empty", {}, "The value is empty."),
    text.length > maxShown && h("p.facts.muted", {}, `These are the first ${count(maxShown)} characters.`),
  ];
}

/**
 * Returns a value as a textarea can hold it, with the way back. A textarea turns every line
 * ending into LF, so text with mixed endings goes as base64, like bytes that are not text.
 * @param {Value} value @returns {{text: string, note: string, parse: (text: string) => Value}}
 */
export function editable(value) {
  const { value: text } = value;
  if (text !== undefined && !text.includes("\r")) return { text, note: "", parse: (edited) => ({ value: edited }) };
  if (text !== undefined && !/\r(?!\n)|(?<!\r)\n/.test(text)) {
    return {
      text: text.replaceAll("\r", ""),
      note: ", whose lines end in CR LF",
      parse: (edited) => ({ value: edited.replaceAll("\n", "\r\n") }),
    };
  }
  const base64 = btoa(Array.from(toBytes(value), (byte) => String.fromCharCode(byte)).join(""));
  return {
    text: base64,
    note: text === undefined ? ", in base64, since it is binary" : ", in base64, since its line endings are mixed",
    parse: parseBase64,
  };
}

/** @param {string} text @returns {Value} */
function parseBase64(text) {
  try {
    return { value_base64: btoa(atob(text)) };
  } catch {
    throw new Failure("invalid", "The value is not valid base64.");
  }
}
