// Call trees. A node finds its children when it is first asked, so the cost of a selection follows
// what is on the screen and not the size of the profile.

import { sumByFunction } from "./stacks.js";
/** @import {Profile} from "./profile.js" */
/** @import {Stacks, Weights} from "./stacks.js" */

export class CallNode {
  #expand;
  /** @type {CallNode[] | undefined} */ #children;
  /** @type {Map<number, CallNode> | undefined} */ #childOf;

  /**
   * @param {number} func
   * @param {number} total
   * @param {number} self
   * @param {() => CallNode[]} expand
   */
  constructor(func, total, self, expand) {
    this.func = func;
    this.total = total;
    this.self = self;
    this.#expand = expand;
  }

  get children() {
    return this.#children ??= this.#expand();
  }

  /** @param {number} func */
  child(func) {
    this.#childOf ??= new Map(this.children.map(child => [child.func, child]));
    return this.#childOf.get(func);
  }
}

/**
 * @param {Map<number, number[]>} groups
 * @param {number} func
 */
function groupOf(groups, func) {
  let group = groups.get(func);
  if (!group) groups.set(func, group = []);
  return group;
}

/**
 * Nodes of one function, merged, with their callees.
 * @param {Weights} weights
 * @param {number} func
 * @param {number[]} nodes
 * @returns {CallNode}
 */
function calleesOf(weights, func, nodes) {
  const { stacks } = weights;
  let total = 0, self = 0;
  for (const node of nodes) {
    total += weights.total[node];
    self += weights.self[node];
  }
  return new CallNode(func, total, self, () => {
    /** @type {Map<number, number[]>} */ const groups = new Map();
    for (const node of nodes)
      for (let child = node + 1; child < stacks.end[node]; child = stacks.end[child])
        if (weights.total[child]) groupOf(groups, stacks.func[child]).push(child);
    return [...groups].map(([callee, group]) => calleesOf(weights, callee, group));
  });
}

/**
 * The same with their callers.
 * @param {Stacks} stacks
 * @param {number} func
 * @param {number[]} pairs  each node, followed by the weight that comes through it
 * @param {boolean} isLeaf
 * @returns {CallNode}
 */
function callersOf(stacks, func, pairs, isLeaf) {
  let total = 0;
  for (let at = 1; at < pairs.length; at += 2) total += pairs[at];
  return new CallNode(func, total, isLeaf ? total : 0, () => {
    /** @type {Map<number, number[]>} */ const groups = new Map();
    for (let at = 0; at < pairs.length; at += 2) {
      const caller = stacks.parent[pairs[at]];
      if (caller) groupOf(groups, stacks.func[caller]).push(caller, pairs[at + 1]);
    }
    return [...groups].map(([caller, group]) => callersOf(stacks, caller, group, false));
  });
}

/** @param {Weights} weights */
export function topDownTree(weights) {
  return calleesOf(weights, weights.stacks.func[0], [0]);
}

/** @param {Weights} weights */
export function invertedTree({ stacks, charged, total }) {
  return new CallNode(stacks.func[0], total[0], 0, () => {
    /** @type {Map<number, number[]>} */ const groups = new Map();
    for (let node = 1; node < charged.length; node++)
      if (charged[node]) groupOf(groups, stacks.func[node]).push(node, charged[node]);
    return [...groups].map(([func, pairs]) => callersOf(stacks, func, pairs, true));
  });
}

/**
 * A tree of one level: every function.
 * @param {Profile} profile
 * @param {Weights} weights
 */
export function functionList(profile, weights) {
  const { self, total } = sumByFunction(profile, weights), none = () => [];
  return new CallNode(profile.rootFunc, weights.total[0], 0, () =>
    [...total.keys()].filter(func => total[func]).map(func => new CallNode(func, total[func], self[func], none)));
}

/**
 * A function's callers and its callees. In a recursion, both start from the outermost call.
 * @param {Weights} weights
 * @param {number} func
 */
export function neighbours(weights, func) {
  const { stacks, total } = weights, nodes = [], pairs = [];
  let self = 0;
  for (let node = stacks.func.indexOf(func); node > 0; node = stacks.func.indexOf(func, node + 1)) {
    self += weights.charged[node];
    if (stacks.isOutermost[node] && total[node]) {
      nodes.push(node);
      pairs.push(node, total[node]);
    }
  }
  return { self, callers: callersOf(stacks, func, pairs, false), callees: calleesOf(weights, func, nodes) };
}

/**
 * A stable counting sort.
 * @param {Int32Array} rows
 * @param {Int32Array} keyOfRow
 * @param {number} keyCount
 */
function sortRows(rows, keyOfRow, keyCount) {
  const starts = new Int32Array(keyCount + 1), sorted = new Int32Array(rows.length);
  for (let row = 0; row < rows.length; row++) starts[keyOfRow[row] + 1]++;
  for (let key = 0; key < keyCount; key++) starts[key + 1] += starts[key];
  const next = starts.slice();
  for (let at = 0; at < rows.length; at++) sorted[next[keyOfRow[rows[at]]]++] = rows[at];
  return { sorted, starts };
}

/**
 * Sorts the rows by thread name and then by node. Each box of the tree by thread is then a run of
 * rows, whatever is selected.
 * @param {Profile} profile
 * @param {Stacks} stacks
 */
export function orderByThread({ series, functions }, { nodeOfRow, func }) {
  const rows = new Int32Array(nodeOfRow.length), threadOfRow = new Int32Array(rows.length);
  for (let row = 0; row < rows.length; row++) rows[row] = row;
  for (const { threadFunc, first, end } of series) threadOfRow.fill(threadFunc, first, end);
  const byNode = sortRows(rows, nodeOfRow, func.length).sorted;
  return sortRows(byNode, threadOfRow, functions.length);
}

/**
 * The top-down tree under a first level of thread names.
 * @param {Weights} weights
 * @param {ReturnType<typeof orderByThread>} order
 * @param {Float64Array} before  room for a running sum of the rows; an earlier tree that used it is void
 */
export function threadTree({ stacks, byRow, total }, { sorted, starts }, before) {
  for (let at = 0, sum = 0; at < sorted.length; at++) before[at + 1] = sum += byRow[sorted[at]];

  /** @type {(node: number, low: number, high: number) => number} */
  const firstFrom = (node, low, high) => {
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (stacks.nodeOfRow[sorted[middle]] < node) low = middle + 1;
      else high = middle;
    }
    return low;
  };

  /** @type {(func: number, node: number, low: number, high: number) => CallNode} */
  const box = (func, node, low, high) => {
    const ownEnd = firstFrom(node + 1, low, high);
    return new CallNode(func, before[high] - before[low], before[ownEnd] - before[low], () => {
      const children = [];
      for (let at = ownEnd, child = node + 1; at < high;) {
        while (stacks.end[child] <= stacks.nodeOfRow[sorted[at]]) child = stacks.end[child];
        const next = firstFrom(stacks.end[child], at, high);
        if (before[next] > before[at]) children.push(box(stacks.func[child], child, at, next));
        at = next;
      }
      return children;
    });
  };

  return new CallNode(stacks.func[0], total[0], 0, () => {
    const threads = [];
    for (let func = 0; func + 1 < starts.length; func++)
      if (before[starts[func + 1]] > before[starts[func]])
        threads.push(box(func, 0, starts[func], starts[func + 1]));
    return threads;
  });
}
