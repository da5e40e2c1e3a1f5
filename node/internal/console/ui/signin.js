// @ts-check
// Asks for the token that the node wants.

import { token } from "./lib/api.js";
import { waitingDraft } from "./lib/dialog.js";
import { h, typed } from "./lib/dom.js";
import { hold } from "./lib/frame.js";
import { notice } from "./lib/parts.js";
import { pulse, useToken } from "./lib/pulse.js";

export function signInPage() {
  const form = hold("sign-in", () => {
    queueMicrotask(() => document.getElementById("token")?.focus());
    return { secret: "" };
  });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    useToken(form.secret.trim());
  };
  const oninput = (/** @type {Event} */ event) => (form.secret = typed(event));
  // The field has no name, so no submission could put it in a URL.
  const field = h("input.mono", {
    id: "token",
    type: "password",
    required: true,
    pattern: "[ -~]+",
    title: "Printable ASCII characters",
    autocomplete: "off",
    oninput,
  });
  const draft = waitingDraft();
  return h(
    "form.card.sign-in",
    { onsubmit },
    h("h1", {}, "Sign in"),
    h("p.muted", {}, "This node needs an API token. It is kept until you close this tab."),
    h("label", {}, "Token", field),
    token.get() && notice("bad", pulse.cause),
    h("button.primary", { type: "submit" }, "Sign in"),
    draft && [
      notice("busy", h("strong", {}, draft.title), " is not saved. Your draft comes back when you sign in."),
      draft.text && h("pre.value", { tabindex: 0 }, draft.text),
    ],
  );
}
