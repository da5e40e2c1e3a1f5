// @ts-check
// A dialog that shows the node's plan for a change, keeps that current, and acts only on the plan that it shows.

/** @import {View} from "./dom.js" */
import { Failure } from "./api.js";
import { openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { redraw, sleep } from "./frame.js";
import { loaded, notice } from "./parts.js";
import { connected, pulse } from "./pulse.js";

const rest = 1000;
/** After so many refusals the plan will not hold still, and the user may go ahead without it. */
const maxRefusals = 2;

/**
 * @template Plan
 * @typedef {object} Proposal
 * @property {string} title
 * @property {string} about
 * @property {string} action
 * @property {boolean} [recorded]
 * @property {() => Promise<Plan>} plan asks for a dry run
 * @property {(plan: Plan) => string} essence is the same for two plans that do the same
 * @property {(plan: Plan) => View} view
 * @property {(message: string) => Promise<string>} act returns what to announce
 */

/** @template Plan @param {Proposal<Plan>} proposal */
export function preview({ title, about, action, recorded, plan, essence, view, act }) {
  /** @type {{data?: Plan, error?: Failure}} */
  const shown = {};
  /** The essence of the newest plan, and the revision that the page knew when it last asked for one. */
  let [known, revision] = ["", -1];
  let [changed, refreshing, refusals, asked] = [false, false, 0, 0];

  const replan = async () => {
    const turn = ++asked;
    const data = await plan();
    const fresh = essence(data);
    if (turn !== asked) return fresh;
    changed ||= Boolean(known) && fresh !== known;
    if (fresh !== known || !shown.data) shown.data = data;
    [known, shown.error] = [fresh, undefined];
    return fresh;
  };

  const refresh = async () => {
    const began = Date.now();
    [refreshing, revision] = [true, pulse.status?.revision ?? 0];
    await replan().catch((error) => Object.assign(shown, { data: undefined, error: Failure.of(error) }));
    redraw();
    await sleep(rest + Date.now() - began); // A long plan is asked for less often.
    refreshing = false;
    redraw();
  };

  const submit = async (/** @type {string} */ message) => {
    const confirmed = known;
    if (refusals >= maxRefusals || (await replan()) === confirmed) return act(message);
    refusals++;
    return undefined;
  };

  openDialog(() => {
    if (!refreshing && connected() && (shown.error || revision !== pulse.status?.revision)) refresh();
    const unsteady = refusals >= maxRefusals;
    const warning = unsteady
      ? "Nothing was done. The plan keeps changing, so what happens may differ from it."
      : refusals
        ? "Nothing was done: the plan had changed. This is the new one."
        : changed && "The plan has changed since you opened this.";
    return {
      title,
      recorded,
      action: unsteady ? `${action} anyway` : action,
      dangerous: unsteady,
      body: [warning && notice("busy", warning), h("p", {}, about), loaded(shown, view)],
      submit: shown.data && submit,
    };
  });
}

/** Asks before a change that has no plan. @param {{title: string, about: string, action: string, done: string}} words @param {() => Promise<unknown>} act */
export function confirm({ title, about, action, done }, act) {
  openDialog(() => ({ title, action, body: h("p", {}, about), submit: () => act().then(() => done) }));
}
