// @ts-check
// Keys and prefixes. As in the store, nothing is cleaned.

/** Adds the leading slash, as the node would. @param {string} key */
export const rooted = (key) => (key.startsWith("/") ? key : `/${key}`);

/** Returns a key as far as its last slash. @param {string} key */
export const folderOf = (key) => key.slice(0, key.lastIndexOf("/") + 1);
