// @ts-check
// The dialogs that change a key. Each writes only if the key is still as its user last saw it.

/** @import {Change, Item} from "../lib/types.js" */
import { Failure, saying, write } from "../lib/api.js";
import { openDialog } from "../lib/dialog.js";
import { h, typed } from "../lib/dom.js";
import { link } from "../lib/route.js";
import { diffView } from "./diff.js";
import { Guard } from "./guard.js";
import { folderOf, rooted } from "./names.js";
import { masked } from "./secret.js";
import { editable, toBytes } from "./value.js";

/** @param {string} label @param {string} initial @param {(text: string) => void} onchange */
function editor(label, initial, onchange) {
  const oninput = (/** @type {Event} */ event) => onchange(typed(event));
  return h("label", {}, label, h("textarea.mono", { initial, rows: 12, autofocus: true, spellcheck: "false", oninput }));
}

/** @param {string} folder */
export function createKey(folder) {
  let [key, value] = [folder, ""];
  const submit = async (/** @type {string} */ message) => {
    try {
      await write("PUT", "kv", { key: rooted(key) }, toBytes({ value }), { ...saying(message), "If-None-Match": "*" });
    } catch (error) {
      throw Failure.of(error).code === "precondition_failed"
        ? new Failure("conflict", "That key exists. Open it to edit it, or choose another name.")
        : error;
    }
    location.hash = link("config", { prefix: folderOf(rooted(key)), key: rooted(key) });
    return `Created ${rooted(key)}`;
  };
  const oninput = (/** @type {Event} */ event) => (key = typed(event));
  openDialog(() => ({
    title: "New key",
    body: [
      h("label", {}, "Key", h("input.mono", { initial: folder, required: true, autofocus: true, spellcheck: "false", oninput })),
      editor("Value", "", (text) => (value = text)),
    ],
    action: "Create",
    recorded: true,
    submit,
  }));
}

/** @param {Item} item */
export function editKey(item) {
  const guard = new Guard(item.key, item);
  const { text, note, parse } = editable(item);
  let draft = text;
  openDialog(() => ({
    title: `Edit ${item.key}`,
    body: [guard.warning(), masked(item.key, () => editor(`Value${note}`, draft, (edited) => (draft = edited)))],
    action: guard.tripped ? "Overwrite their change" : "Save",
    dangerous: guard.tripped,
    recorded: true,
    submit: async (message) => guard.commit(parse(draft), "Saved", message),
  }));
}

/** @param {Item} item */
export function deleteKey(item) {
  const guard = new Guard(item.key, item);
  openDialog(() => ({
    title: `Delete ${item.key}`,
    body: [guard.warning(), h("p", {}, "You can bring it back from its folder’s deleted keys, for as long as its history is kept.")],
    action: guard.tripped ? "Delete anyway" : "Delete",
    dangerous: true,
    recorded: true,
    submit: (message) => guard.commit(undefined, "Deleted", message),
  }));
}

/** @param {string} key @param {Item | undefined} item @param {Change} past */
export function rollBack(key, item, past) {
  const guard = new Guard(key, item);
  openDialog(() => ({
    title: `Roll back ${key}`,
    body: [
      guard.warning(),
      h("p", {}, `This writes the value of revision ${past.revision} again, as a new revision:`),
      diffView(key, guard.seen, past),
    ],
    action: guard.tripped ? "Roll back anyway" : "Roll back",
    dangerous: guard.tripped,
    recorded: true,
    submit: (message) => guard.commit(past, "Rolled back", message),
  }));
}
