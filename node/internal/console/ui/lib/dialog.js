// @ts-check
// The one modal dialog, in which every change is confirmed.

/** @import {View} from "./dom.js" */
import { Failure, forgetDoubt } from "./api.js";
import { h, render } from "./dom.js";
import { redraw } from "./frame.js";
import { button, notice } from "./parts.js";
import { beat } from "./pulse.js";

/**
 * @typedef {object} Form
 * @property {string} title
 * @property {View} body
 * @property {string} action the label of the button that submits it
 * @property {boolean} [dangerous]
 * @property {() => Promise<string | undefined>} [submit] returns what to announce, or nothing to stay open
 */

const element = /** @type {HTMLDialogElement} */ (document.querySelector("dialog"));
/** @type {{describe: () => Form, hash: string, busy?: boolean, edited?: boolean, error?: string} | undefined} */
let current;
let announcement = "";
let timer = 0;

/** @param {() => Form} describe is called at each drawing */
export function openDialog(describe) {
  current = { describe, hash: location.hash };
  forgetDoubt();
  render(element, null);
  redraw();
}

export function closeDialog() {
  current = undefined;
  element.close();
  redraw();
}

element.addEventListener("input", ({ target }) => {
  if (current && target instanceof HTMLTextAreaElement) current.edited = true;
});

element.addEventListener("cancel", closeDialog);

// A browser does not always let a page refuse the "cancel" that Esc leads to.
element.addEventListener("keydown", (event) => {
  if (event.key !== "Escape" || !current?.edited) return;
  event.preventDefault();
  Object.assign(current, { edited: false, error: "Press Esc again to throw your changes away." });
  redraw();
});

export function drawDialog() {
  if (current && current.hash !== location.hash) closeDialog();
  const dialog = current;
  if (!dialog) return render(element, null);
  const { title, body, action, dangerous, submit } = dialog.describe();
  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    if (!submit || dialog.busy) return;
    Object.assign(dialog, { busy: true, error: undefined });
    redraw();
    try {
      const done = await submit();
      if (done) announce(done);
      if (current === dialog) (done ? closeDialog : focusTitle)();
    } catch (error) {
      dialog.error = Failure.of(error).message;
      if (current !== dialog) announce(dialog.error);
    }
    dialog.busy = false;
    beat();
    redraw();
  };
  const onclick = (/** @type {Event} */ event) => event instanceof UIEvent && event.detail > 1 && event.preventDefault();
  const confirm = h(
    "button",
    { type: "submit", onclick, class: dangerous ? "danger" : "primary", "aria-disabled": !submit || dialog.busy },
    action,
  );
  render(
    element,
    h(
      "form",
      { onsubmit },
      h("h2", { id: "dialog-title" }, title),
      h("div.body", {}, body, dialog.error && notice("bad", dialog.error)),
      h("footer", {}, button("Cancel", closeDialog), confirm),
    ),
  );
  if (!element.open) element.showModal();
}

/** A dialog that stays open asks a new question, which neither a second Enter nor a double click may answer. */
function focusTitle() {
  const title = /** @type {HTMLElement} */ (document.getElementById("dialog-title"));
  title.tabIndex = -1;
  title.focus();
}

/** @param {string} text */
function announce(text) {
  announcement = text;
  clearTimeout(timer);
  timer = setTimeout(() => {
    announcement = "";
    redraw();
  }, 6000);
}

/** Says what the last dialog did. */
export const toast = () => h("div.toast", { role: "status" }, announcement);
