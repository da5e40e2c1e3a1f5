// @ts-check
// The console's entry: the frame around the pages, and the keys that work on all of them.

/** @import {Identity, Status} from "./lib/types.js" */
/** @import {View} from "./lib/dom.js" */
import { clusterPage } from "./cluster/page.js";
import { configPage } from "./config/page.js";
import { gatewaysPage } from "./gateways/page.js";
import { token } from "./lib/api.js";
import { drawDialog, toast } from "./lib/dialog.js";
import { h, render } from "./lib/dom.js";
import { when } from "./lib/format.js";
import { redraw, start } from "./lib/frame.js";
import { badge, button, empty, loaded, notice } from "./lib/parts.js";
import { beat, pulse, useToken } from "./lib/pulse.js";
import { read } from "./lib/read.js";
import { link, route } from "./lib/route.js";
import { ownershipPage } from "./ownership/page.js";
import { unownedTypes } from "./ownership/unowned.js";
import { signInPage } from "./signin.js";
import { themeButton } from "./theme.js";

/** @type {{name: string, title: string, view: (who: Identity, status: Status) => View}[]} */
const pages = [
  { name: "cluster", title: "Cluster", view: clusterPage },
  { name: "config", title: "Config", view: configPage },
  { name: "gateways", title: "Gateways", view: gatewaysPage },
  { name: "ownership", title: "Ownership", view: ownershipPage },
];

const stateWords = { connecting: "connecting", live: "live", leaderless: "no leader", lost: "disconnected", locked: "signed out" };

function draw() {
  const { state, status } = pulse;
  const page = pages.find(({ name }) => name === route().page) ?? pages[0];
  const identity = state !== "locked" && status ? read("whoami", {}, token.get()) : undefined;
  document.title = `${page.title} · Tenure`;

  const unowned = identity?.data && unownedTypes(identity.data)?.types.length;
  const mark = !!unowned && h("span.mark", { role: "img", title: "Some entities have no owner" });
  const tabs = pages.map(({ name, title }) =>
    h("a", { href: link(name), "aria-current": name === page.name && "page" }, title, name === "ownership" && mark),
  );
  const header = h(
    "header.top",
    {},
    h("span.brand", {}, h("img", { src: "icon.svg", alt: "" }), "Tenure"),
    h("nav", { "aria-label": "Pages" }, tabs),
    h(
      "div.tools",
      {},
      h("span", { id: "connection", role: "status" }, badge(stateWords[state])),
      status && h("span.muted", {}, "via ", h("span.mono", {}, status.name)),
      identity?.data?.name && [
        h("span.muted", {}, "as ", h("span.mono", {}, identity.data.name)),
        button("Sign out", () => useToken(""), { class: "quiet" }),
      ],
      themeButton(),
    ),
  );

  /** @type {View} */
  let body = state === "connecting" && empty("Connecting…");
  if (state === "locked") body = signInPage();
  else if (identity && status) body = [h("h1.unseen", {}, page.title), loaded(identity, (who) => page.view(who, status))];
  const main = h("main", { key: state === "locked" ? state : page.name, class: state === "lost" && "outdated" }, body);
  render(/** @type {Element} */ (document.getElementById("app")), [header, h("div.banner", {}, warning()), main, toast()]);
  drawDialog(Boolean(identity?.data));
}

function warning() {
  if (pulse.state === "leaderless") {
    return notice(
      "busy",
      h("strong", {}, "This node has no leader. "),
      "You see its own copy, which may be behind, and nothing can be changed.",
    );
  }
  const last = pulse.samples.at(-1);
  return (
    pulse.state === "lost" &&
    notice(
      "bad",
      h("strong", {}, "Connection lost. "),
      `${pulse.cause} `,
      last && `You see the state at ${when(last.time)}. `,
      "Trying again…",
    )
  );
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const { target, key } = event;
  if (!(target instanceof Element) || target.closest("input, textarea, select, dialog") || event.ctrlKey || event.metaKey || event.altKey)
    return;
  const row = target.closest("tr, li");
  const neighbour = key === "ArrowDown" ? row?.nextElementSibling : key === "ArrowUp" ? row?.previousElementSibling : null;
  const next = key === "/" ? document.querySelector("input[type=search]") : neighbour?.querySelector("a, button");
  if (!(next instanceof HTMLElement)) return;
  event.preventDefault();
  next.focus();
}

addEventListener("keydown", onKey);
addEventListener("hashchange", redraw);
document.addEventListener("visibilitychange", () => {
  beat();
  redraw();
});
start(draw);
beat();
