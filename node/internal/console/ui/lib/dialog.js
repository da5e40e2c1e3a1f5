// @ts-check
// The one modal dialog, in which every change is confirmed. Once its user has typed
// in it, it holds a draft, which only they can throw away.

/** @import {View} from "./dom.js" */
import { Failure, forgetDoubt } from "./api.js";
import { h, render, typed } from "./dom.js";
import { redraw } from "./frame.js";
import { button, notice } from "./parts.js";
import { beat } from "./pulse.js";

/**
 * @typedef {object} Form
 * @property {string} title
 * @property {View} body
 * @property {string} action the label of the button that submits it
 * @property {boolean} [dangerous]
 * @property {boolean} [recorded] says that the change goes into the history, and so takes a message
 * @property {(message: string) => Promise<string | undefined>} [submit] returns what to announce, or nothing to stay open
 */

const element = /** @type {HTMLDialogElement} */ (document.querySelector("dialog"));
/** @type {{describe: () => Form, hash: string, message: string, busy?: boolean, edited?: boolean, warned?: boolean, error?: string} | undefined} */
let current;
let announcement = "";
let timer = 0;

/** @param {() => Form} describe is called at each drawing */
export function openDialog(describe) {
  current = { describe, hash: location.hash, message: "" };
  forgetDoubt();
  render(element, null);
  redraw();
}

function closeDialog() {
  current = undefined;
  element.close();
  redraw();
}

const escapeWarning = "Press Esc again to throw your changes away.";
const signedOut = "You were signed out, and this is not saved yet.";

element.addEventListener("input", () => {
  if (!current) return;
  Object.assign(current, { edited: true, error: current.warned ? undefined : current.error, warned: false });
  redraw();
});

/** @param {Event} event */
function dismiss(event) {
  event.preventDefault();
  if (!current?.edited || current.warned) return closeDialog();
  Object.assign(current, { warned: true, error: escapeWarning });
  redraw();
}

// A browser does not always let a page refuse the "cancel" that Esc leads to.
element.addEventListener("keydown", (event) => event.key === "Escape" && !event.repeat && dismiss(event));
element.addEventListener("cancel", dismiss);
addEventListener("beforeunload", (event) => current?.edited && event.preventDefault());

/** Returns the draft that waits for its user to sign in again, if there is one. */
export function waitingDraft() {
  if (!current?.edited) return undefined;
  return { title: document.getElementById("dialog-title")?.textContent ?? "", text: element.querySelector("textarea")?.value };
}

/** @param {boolean} signedIn */
export function drawDialog(signedIn) {
  if (current && !current.edited && (!signedIn || current.hash !== location.hash)) closeDialog();
  const dialog = current;
  if (!dialog) return render(element, null);
  if (!signedIn) {
    dialog.error ??= signedOut;
    return element.close();
  }
  const { title, body, action, dangerous, recorded, submit } = dialog.describe();
  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    if (!submit || dialog.busy) return;
    Object.assign(dialog, { busy: true, warned: false, error: undefined });
    redraw();
    try {
      const done = await submit(dialog.message.trim());
      if (done) announce(done);
      if (current === dialog) (done ? closeDialog : focusTitle)();
    } catch (error) {
      const { code, message } = Failure.of(error);
      dialog.error = code === "unauthorized" ? signedOut : message;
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
  const oninput = (/** @type {Event} */ event) => (dialog.message = typed(event));
  const message = recorded && h("label", {}, "Message for the history (optional)", h("input", { id: "message", autocomplete: "off", oninput }));
  const hadEditor = element.querySelector("textarea") !== null;
  render(
    element,
    h(
      "form",
      { onsubmit },
      h("h2", { id: "dialog-title" }, title),
      h("div.body", {}, body, message),
      dialog.error && notice("bad", dialog.error), // outside the body, which scrolls
      h("footer", {}, button("Cancel", closeDialog, { autofocus: true }), confirm),
    ),
  );
  if (!element.open) element.showModal();
  else if (!hadEditor) element.querySelector("textarea")?.focus(); // It was masked, or waited for the rules.
}

/** A dialog that stays open asks a new question, which neither a second Enter nor a double click may answer. */
function focusTitle() {
  const title = /** @type {HTMLElement} */ (document.getElementById("dialog-title"));
  title.tabIndex = -1;
  title.focus();
  element.querySelector(".body")?.scrollTo(0, 0);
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
