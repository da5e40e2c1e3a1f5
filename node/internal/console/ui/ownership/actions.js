// @ts-check
// The dialogs that move entities. Each shows the node's own plan before it acts.

/** @import {EntityID, Plan} from "../lib/types.js" */
import { entityPath, write } from "../lib/api.js";
import { confirm, preview } from "../lib/preview.js";
import { planView } from "./plan.js";

/**
 * @param {{title: string, about: string, action: string, done: string}} words
 * @param {string} method @param {string} path @param {Record<string, string>} request
 */
function propose({ done, ...words }, method, path, request) {
  const body = JSON.stringify(request);
  preview({
    ...words,
    plan: () => /** @type {Promise<Plan>} */ (write(method, path, { dry_run: true }, body)),
    essence: (plan) => JSON.stringify([plan.moves, plan.move_count, plan.stuck, plan.stuck_count]),
    view: planView,
    act: () => write(method, path, {}, body).then(() => done),
  });
}

/** @param {EntityID} entity @param {string} to */
export function transfer(entity, to) {
  const about = "The owner is asked to stop first. The next one gets a new fencing token.";
  propose(
    { title: `Transfer ${entity.id} to ${to}`, about, action: "Transfer", done: "The transfer has begun" },
    "POST",
    `${entityPath(entity)}/transfer`,
    { to },
  );
}

/** @param {string} name */
export function drain(name) {
  const about = `${name} hands over its entities of every type, and gets none until you undrain it.`;
  propose({ title: `Drain ${name}`, about, action: "Drain", done: "The drain has begun" }, "PUT", `drains/${encodeURIComponent(name)}`, {});
}

/** @param {string} name */
export function undrain(name) {
  const about = `${name} can be given entities again. Those that it handed over stay where they are until a rebalance.`;
  confirm({ title: `Undrain ${name}`, about, action: "Undrain", done: "The drain has ended" }, () =>
    write("DELETE", `drains/${encodeURIComponent(name)}`, {}),
  );
}

/** @param {string} type */
export function rebalance(type) {
  const about = "Entities move from the candidates that have the most, for their weight, to those that have the least.";
  propose({ title: `Rebalance ${type}`, about, action: "Rebalance", done: "The rebalance has begun" }, "POST", "rebalance", { type });
}

/** @param {string} type */
export function stopRebalance(type) {
  const about = "The handovers that are under way finish, and no more begin.";
  confirm({ title: `Stop rebalancing ${type}`, about, action: "Stop", done: "The rebalance has stopped" }, () =>
    write("DELETE", "rebalance", { type }),
  );
}
