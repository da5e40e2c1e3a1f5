// @ts-check
// Requests to the node that served the page.

/** @import {EntityID, Params} from "./types.js" */
import { sentence } from "./format.js";

/** A refusal by the node or, with the code "unreachable", the lack of an answer. */
export class Failure extends Error {
  /** @param {string} code @param {string} message */
  constructor(code, message) {
    super(sentence(message));
    this.code = code;
  }

  /** @param {unknown} error */
  static of(error) {
    return error instanceof Failure ? error : new Failure("unreachable", "The node did not answer.");
  }
}

const tokenItem = "tenure-token";

/** The token lasts as long as the tab, and leaves it only in a header. */
export const token = {
  get: () => sessionStorage.getItem(tokenItem) ?? "",
  /** @param {string} secret */
  set: (secret) => (secret ? sessionStorage.setItem(tokenItem, secret) : sessionStorage.removeItem(tokenItem)),
};

/** Leaves out what is unset. @param {Params} params */
export function query(params) {
  const given = Object.entries(params).filter(([, value]) => value !== undefined && value !== "");
  return given.length ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : "";
}

/** Keys need no such path: they travel in the query, which a browser leaves alone. @param {EntityID} entity */
export function entityPath({ type, id }) {
  return /** @type {const} */ (`entities/${encodeURIComponent(type)}/${encodeURIComponent(id)}`);
}

/**
 * Sends a request, and returns its response if that is a success.
 * @param {string} method @param {string} path @param {Params} params
 * @param {{body?: BodyInit, headers?: Record<string, string>, signal: AbortSignal}} options
 */
export async function send(method, path, params, { body, headers, signal }) {
  if (path.split("/").some((segment) => segment === "." || segment === "..")) {
    throw new Failure("invalid", 'A browser cannot ask for anything whose name is "." or "..". Use the command line.');
  }
  const secret = token.get();
  const response = await fetch(`../v1/${path}${query(params)}`, {
    method,
    body,
    signal,
    cache: "no-store",
    headers: { ...headers, ...(secret && { Authorization: `Bearer ${secret}` }) },
  });
  if (response.ok) return response;
  /** @type {{error?: {code: string, message: string}}} */
  const { error } = await response.json().catch(() => ({}));
  throw error
    ? new Failure(error.code, error.message)
    : new Failure("unreachable", `Something before the node answered ${response.status}.`);
}

/** Returns the header that puts a message in the history. @param {string} message @returns {Record<string, string>} */
export const saying = (message) => (message ? { "Tenure-Message": encodeURIComponent(message.toWellFormed()) } : {});

/** Longer than the node's own wait, so that its answer comes first if it has one. */
export const patience = 15_000;

/** The last write whose outcome is unknown. @type {{request: string, key: string} | undefined} */
let inDoubt;

/** From now on a write is a new one, even if it is like the one in doubt. */
export const forgetDoubt = () => (inDoubt = undefined);

/**
 * Sends a write, or its dry run. Without an answer, a write's outcome is unknown.
 * Its Idempotency-Key gets a repeat the first result, whether the user repeats it or the browser does by itself.
 * @template T @param {string} method @param {string} path @param {Params} params
 * @param {BodyInit} [body] @param {Record<string, string>} [headers] @returns {Promise<T>}
 */
export async function write(method, path, params, body, headers) {
  const request = JSON.stringify([method, path, params, headers, String(body)]);
  const key = inDoubt?.request === request ? inDoubt.key : crypto.getRandomValues(new Uint32Array(4)).join("-");
  headers = { ...headers, "Tenure-Timeout": "10s", ...(!params.dry_run && { "Idempotency-Key": key }) };
  try {
    return await (await send(method, path, params, { body, headers, signal: AbortSignal.timeout(patience) })).json();
  } catch (error) {
    const failure = Failure.of(error);
    const stillOpen = inDoubt?.key === key && ["no_leader", "overloaded"].includes(failure.code);
    if (params.dry_run || !(stillOpen || ["unreachable", "outcome_unknown"].includes(failure.code))) throw failure;
    inDoubt = { request, key };
    throw new Failure("outcome_unknown", "The change may or may not have been made, as no answer came. It is safe to try again.");
  }
}
