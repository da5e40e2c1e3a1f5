// @ts-check
// Finds which lines two texts share.

/** @typedef {{same: string[], deleted: string[], added: string[]}} Stretch lines that stay, and then lines that differ */

/** Past this many differences among the lines that both texts have, what differs counts as replaced whole. */
const maxEdits = 2000;

/** Counts the elements that two sequences share at their start, and then at their end. @param {ArrayLike<string>} a @param {ArrayLike<string>} b */
export function sharedEnds(a, b) {
  const most = Math.min(a.length, b.length);
  let [head, tail] = [0, 0];
  while (head < most && a[head] === b[head]) head++;
  while (head + tail < most && a[a.length - 1 - tail] === b[b.length - 1 - tail]) tail++;
  return [head, tail];
}

/** @param {string[]} before @param {string[]} after @returns {Stretch[]} */
export function compare(before, after) {
  const [head, tail] = sharedEnds(before, after);
  const [a, b] = [before.slice(head, before.length - tail), after.slice(head, after.length - tail)];
  // A line that the other text lacks is certainly a difference, and need not be searched for.
  const alsoIn = (/** @type {string[]} */ lines, /** @type {Set<string>} */ other) => lines.filter((line) => other.has(line));
  const common = commonLines(alsoIn(a, new Set(b)), alsoIn(b, new Set(a)));

  /** @type {Stretch[]} */
  const stretches = [];
  let same = before.slice(0, head);
  let [i, j] = [0, 0];
  const differUpTo = (/** @type {number} */ x, /** @type {number} */ y) => {
    if (x === i && y === j) return;
    stretches.push({ same, deleted: a.slice(i, x), added: b.slice(j, y) });
    same = [];
  };
  for (const line of common) {
    const [x, y] = [a.indexOf(line, i), b.indexOf(line, j)];
    differUpTo(x, y);
    same.push(line);
    [i, j] = [x + 1, y + 1];
  }
  differUpTo(a.length, b.length);
  return [...stretches, { same: same.concat(before.slice(before.length - tail)), deleted: [], added: [] }];
}

/**
 * Returns a longest common subsequence, by Myers' algorithm, whose cost grows with the differences.
 * reach[d][n] is how far into a one gets with d edits, of which n are deletions.
 * @param {string[]} a @param {string[]} b
 */
function commonLines(a, b) {
  /** @type {Int32Array[]} */
  const reach = [];
  const deletes = (/** @type {number} */ d, /** @type {number} */ n) => n === d || (n > 0 && reach[d - 1][n - 1] >= reach[d - 1][n]);
  const start = (/** @type {number} */ d, /** @type {number} */ n) => (!d ? 0 : deletes(d, n) ? reach[d - 1][n - 1] + 1 : reach[d - 1][n]);
  for (let d = 0; d <= maxEdits; d++) {
    reach.push(new Int32Array(d + 1));
    for (let n = 0; n <= d; n++) {
      let x = start(d, n);
      let y = x + d - 2 * n;
      for (; x < a.length && y < b.length && a[x] === b[y]; x++) y++;
      reach[d][n] = x;
      if (x < a.length || y < b.length) continue;
      const runs = [];
      for (; d >= 0; d--) {
        runs.push(a.slice(start(d, n), reach[d][n]));
        if (d && deletes(d, n)) n--;
      }
      return runs.reverse().flat();
    }
  }
  return [];
}
