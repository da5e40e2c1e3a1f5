// @ts-check
// Numbers, times and users' text, as the console shows them.

const unseen = /(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

/** Spells out the characters that would hide, or reorder their neighbours. @param {string} text */
export function visible(text) {
  return text.replace(unseen, (c) => (c === "\r" ? "⟨CR⟩" : `⟨U+${c.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}⟩`));
}

const grouped = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

/** For amounts. A revision or a token is shown as it is, to be copied. @param {number} n */
export const count = (n) => grouped.format(n);

/** @param {number} n @param {string} one @param {string} [many] */
export const plural = (n, one, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;

/** @param {number} n */
export function bytes(n) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(n, 1)) / 10));
  return `${Number((n / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const calendar = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

/** Gives a local time, with its date unless that is today's. @param {string | number | undefined} time */
export function when(time) {
  if (time === undefined) return "";
  const date = new Date(time);
  return (date.toDateString() === new Date().toDateString() ? clock : calendar).format(date);
}

/** Makes a sentence of a node's message. A name at its start keeps its case. @param {string} message */
export function sentence(message) {
  return message.replace(/^(the|this|no|an?) /, (word) => word[0].toUpperCase() + word.slice(1)).replace(/(?<!\.)$/, ".");
}
