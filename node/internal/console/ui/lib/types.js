// @ts-check
// The parts of api/openapi.yaml that the console uses. Revisions and fencing
// tokens are below 2^53, so a number holds them exactly.

/** @typedef {"alive" | "unreachable" | "removed"} Liveness */
/** @typedef {{state: string, topic?: string, published_revision: number, error: string}} Feed */
/** @typedef {{name: string, version: string, leader: string, term: number, revision: number, oldest_revision: number,
 *   keys: number, usage: {store_bytes: number, quota_bytes: number}, kafka: Feed, loading?: boolean, problems?: string[]}} Status */
/** @typedef {{name: string, admin: boolean, read?: string[], write?: string[], read_types?: string[], write_types?: string[]}} Identity */
/** @typedef {{name: string, status: Liveness, voter: boolean, version: string, endpoint?: string}} Member */
/** @typedef {{name: string, status: Liveness, ttl: string, owned: number}} Worker */

/** @typedef {{value?: string, value_base64?: string}} Value */
/** @typedef {Value & {key: string, revision: number}} Item */
/** @typedef {{key: string, folder?: boolean, size?: number, revision?: number}} Entry */
/** @typedef {Value & {type: string, revision: number, index: number, time?: string}} Event */
/** @typedef {Event & {key: string, author?: string, message?: string, created?: boolean, version?: number}} Change */
/** @typedef {{key: string, before: Item | null, after: Item | null}} Difference */
/** @typedef {{changed: number, changes?: Difference[]}} RollbackPlan */

/** @typedef {{type: string, id: string}} EntityID */
/** @typedef {EntityID & {state: string, owner: string, fencing_token: number, reason?: string, successor?: string, why?: string,
 *   candidates: {name: string, status: Liveness, pool?: boolean, obstacle?: string}[]}} Entity */
/** @typedef {Event & {entity_id: string, owner: string, previous_owner: string, reason?: string}} OwnerChange */
/** @typedef {{type: string, entities: number, unowned: number}} Census */
/** @typedef {{name: string, status: Liveness, owned: number, weight?: number, capacity?: number, drained?: boolean}} Load */
/** @typedef {Census & {owners: Load[], more: boolean}} Spread */
/** @typedef {{name: string, state: string, moved: number, remaining: number, stuck?: EntityID[], stuck_count?: number,
 *   why?: string}} Drain */
/** @typedef {EntityID & {from: string, to: string}} Move */
/** @typedef {{moves: Move[], move_count: number, stuck?: EntityID[], stuck_count?: number}} Plan */

/** @typedef {"current" | "behind" | "failed" | "silent"} GatewayState */
/** @typedef {{name: string, instance: string, prefixes: string[], revision: number, applied_revision: number, failed_revision?: number,
 *   state: GatewayState, error: string, reported: string, duplicate?: boolean, stopped?: boolean}} Gateway */
/** @typedef {{gateways: Gateway[], more: boolean, counts: Record<GatewayState, number>, malformed?: number, incomplete?: boolean}} Fleet */

/**
 * What a GET of each route returns.
 * @typedef {{
 *   status: Status,
 *   whoami: Identity,
 *   members: {members: Member[]},
 *   workers: {workers: Worker[], more: boolean},
 *   browse: {entries: Entry[], more: boolean},
 *   kv: {items: Item[]},
 *   search: {entries: Entry[], more: boolean},
 *   history: {events: Change[], more: boolean, partial?: boolean, oldest_revision: number},
 *   rules: {rules: {prefix: string, secret: boolean}[]},
 *   gateways: Fleet,
 *   moves: {moves: OwnerChange[], more: boolean, oldest_revision: number},
 *   types: {types: Census[], more: boolean},
 *   spread: Spread,
 *   entities: {entities: Entity[], more: boolean},
 *   policies: {policies: {type: string, strategy: string}[]},
 *   drains: {drains: Drain[]},
 *   rebalance: {running: boolean, moved: number},
 *   [entity: `entities/${string}`]: Entity,
 * }} Replies
 */

/** @typedef {Record<string, string | number | boolean | undefined>} Params */

export {};
