// @ts-check
// What a token may do. The node is the judge; this only keeps the page from offering what it would refuse.

/** @import {Identity} from "./types.js" */

/** @param {Identity} who */
export const readablePrefixes = (who) => [...new Set([...(who.read ?? []), ...(who.write ?? [])])].sort();

/** @param {Identity} who @param {string} key */
export const readsKey = (who, key) => readablePrefixes(who).some((prefix) => key.startsWith(prefix));

/** @param {Identity} who @param {string} key */
export const writesKey = (who, key) => (who.write ?? []).some((prefix) => key.startsWith(prefix));

/** @param {Identity} who */
export const readableTypes = (who) => [...new Set([...(who.read_types ?? []), ...(who.write_types ?? [])])].sort();

/** @param {Identity} who @param {string} type */
export const writesType = (who, type) => (who.write_types ?? []).some((allowed) => allowed === type || allowed === "*");
