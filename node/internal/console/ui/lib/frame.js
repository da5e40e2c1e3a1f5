// @ts-check
// The whole page is drawn again whenever anything has changed. A view asks for the
// data that it needs as it draws, and whatever a drawing did not ask for is let go.

/** @type {Map<string, {close?(): void}>} */
const held = new Map();
/** @type {Set<string>} */
const used = new Set();
let draw = () => {};
let due = false;

/** @param {() => void} drawPage */
export function start(drawPage) {
  draw = drawPage;
  redraw();
}

export function redraw() {
  if (due) return;
  due = true;
  queueMicrotask(() => {
    due = false;
    used.clear();
    draw();
    for (const [name, thing] of held) {
      if (used.has(name)) continue;
      held.delete(name);
      thing.close?.();
    }
  });
}

/**
 * Returns the thing of that name, which lives for as long as every drawing asks for it.
 * @template {object} T @param {string} name @param {() => T} make @returns {T}
 */
export function hold(name, make) {
  used.add(name);
  if (!held.has(name)) held.set(name, make());
  return /** @type {T} */ (held.get(name));
}

/** @param {number} ms @returns {Promise<void>} */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
