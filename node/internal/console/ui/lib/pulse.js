// @ts-check
// Asks the node for its status every second. That tells whether the node is there,
// when anything has changed, and what to plot.

/** @import {Status} from "./types.js" */
import { Failure, send, token } from "./api.js";
import { redraw } from "./frame.js";

const interval = 1000;
/** A frozen node keeps its connections open, so only silence gives it away. */
const silence = 6000;
/** How far back the samples reach, in milliseconds. */
export const span = 120_000;

/** A node that is catching up gives no revision, which would say nothing of the cluster. @typedef {{time: number, revision?: number, lag?: number}} Sample */

export const pulse = {
  /** @type {"connecting" | "live" | "leaderless" | "lost" | "locked"} */
  state: "connecting",
  /** The newest that came. @type {Status | undefined} */
  status: undefined,
  /** Why the state is lost or locked. */
  cause: "",
  /** @type {Sample[]} */
  samples: [],
};

let timer = 0;
let current = new AbortController();

/** Asks now, and then every second while the page is shown and has a token that will do. */
export async function beat() {
  clearTimeout(timer);
  current.abort();
  const { signal } = (current = new AbortController());
  if (document.hidden) return;
  try {
    const response = await send(
      "GET",
      "status",
      {},
      { headers: { "Tenure-Timeout": "2s" }, signal: AbortSignal.any([signal, AbortSignal.timeout(silence)]) },
    );
    record(await response.json());
  } catch (error) {
    if (signal.aborted) return;
    const { code, message } = Failure.of(error);
    Object.assign(pulse, { state: code === "unauthorized" ? "locked" : "lost", cause: message });
  }
  redraw();
  if (pulse.state !== "locked") timer = setTimeout(beat, interval);
}

/** @param {Status} status */
function record(status) {
  const time = Date.now();
  const { state, published_revision: published } = status.kafka;
  const revision = status.leader && !status.loading ? status.revision : undefined;
  const lag = state === "off" || revision === undefined ? undefined : Math.max(0, revision - published);
  pulse.samples = [...pulse.samples.filter((sample) => sample.time > time - span), { time, revision, lag }];
  pulse.state = status.leader ? "live" : "leaderless";
  pulse.status = status;
}

/** Forgets what the old token saw, and goes on with a new one, or with none. @param {string} secret */
export function useToken(secret) {
  token.set(secret);
  Object.assign(pulse, { state: "connecting", status: undefined, samples: [] });
  redraw();
  beat();
}

/** Changes with each status. It is the version of whatever can change without a new revision. */
export const tick = () => pulse.samples.at(-1)?.time ?? 0;

/** Without a leader, the node's own state is all that can be read. */
export const consistency = () => (pulse.state === "leaderless" ? "stale" : undefined);

/** Says whether requests are worth sending. A tab that is hidden leaves the browser's few connections to the others. */
export const connected = () => !document.hidden && (pulse.state === "live" || pulse.state === "leaderless");
