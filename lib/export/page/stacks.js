// The profile's stacks once hidden frames are gone, and the weight of a selection on them.

import { liveSigns } from "./heap.js";
import { NS_PER_US } from "./profile.js";
/** @import {Profile, Series} from "./profile.js" */

/**
 * Nodes are numbered depth first, so a node's descendants are those from it up to its `end`.
 * @typedef {object} Stacks
 * @property {Int32Array} parent
 * @property {Int32Array} func
 * @property {Int32Array} end
 * @property {Uint8Array} isOutermost  no caller is the same function, so it counts in the total
 * @property {Int32Array} nodeOfRow
 * @property {Int32Array} chargedOfRow  the node whose self time it is in a ranking
 */
/**
 * @typedef {object} Selection
 * @property {number[]} events
 * @property {number[]} tracks  none: all
 * @property {number[]} range  none: all
 * @property {Uint8Array[]} masks  by node; a stack must be set in each
 */
/**
 * @typedef {object} Weights
 * @property {Stacks} stacks
 * @property {Float64Array} byRow
 * @property {Float64Array} self  by node
 * @property {Float64Array} charged  the same, but with each wait at the frame that says what it was for
 * @property {Float64Array} total  by node
 * @property {number} samples
 */

/**
 * Drops the hidden frames and merges the nodes that thereby become equal.
 * @param {Profile} profile
 * @param {boolean[]} isHidden  by function
 */
function mergeNodes(profile, isHidden) {
  const most = profile.parent.length + 1, mask = 2 ** Math.ceil(Math.log2(2 * most)) - 1;
  const parent = new Int32Array(most), func = new Int32Array(most), slots = new Int32Array(mask + 1);
  let count = 1;

  /** @type {(caller: number, callee: number) => number} */
  const intern = (caller, callee) => {
    const hash = Math.imul(caller ^ Math.imul(callee, 0x85ebca6b), 0x9e3779b1);
    let slot = (hash ^ hash >>> 15) & mask;
    while (slots[slot] && (parent[slots[slot]] !== caller || func[slots[slot]] !== callee))
      slot = (slot + 1) & mask;
    if (!slots[slot]) {
      parent[count] = caller;
      func[count] = callee;
      slots[slot] = count++;
    }
    return slots[slot];
  };

  const merged = new Int32Array(most - 1);
  func[0] = profile.rootFunc;
  for (let node = 1; node < merged.length; node++) {
    const caller = merged[profile.parent[node]], callee = profile.func[node] | 0;
    merged[node] = isHidden[callee] ? caller : intern(caller, callee);
  }
  const allHidden = intern(0, profile.hiddenFunc);
  return { parent, func, count, merged: merged.map(node => node || allHidden) };
}

/**
 * @param {Profile} profile
 * @param {boolean[]} isHidden  by function
 * @returns {Stacks}
 */
export function buildStacks(profile, isHidden) {
  const nodes = mergeNodes(profile, isHidden), { count } = nodes;
  const size = new Int32Array(count).fill(1), id = new Int32Array(count), nextId = new Int32Array(count);
  const parent = new Int32Array(count), func = new Int32Array(count), end = new Int32Array(count);

  for (let node = count - 1; node > 0; node--) size[nodes.parent[node]] += size[node];
  for (let node = 0; node < count; node++) {
    const caller = nodes.parent[node], at = id[node] = nextId[caller];
    nextId[caller] += size[node];
    nextId[node] = at + 1;
    parent[at] = id[caller];
    func[at] = nodes.func[node];
    end[at] = at + size[node];
  }

  const isOutermost = new Uint8Array(count), activeUntil = new Int32Array(profile.functions.length);
  for (let node = 0; node < count; node++)
    if (node >= activeUntil[func[node]]) {
      isOutermost[node] = 1;
      activeUntil[func[node]] = end[node];
    }

  const nodeOfRow = new Int32Array(profile.node.length);
  for (let row = 0; row < nodeOfRow.length; row++) nodeOfRow[row] = id[nodes.merged[profile.node[row]]];
  const chargedOfRow = nodeOfRow.slice();
  for (const one of profile.series)
    if (profile.header.events[one.event].state !== "running")
      for (let row = one.first; row < one.end; row++)
        chargedOfRow[row] = id[nodes.merged[profile.charged[profile.node[row]]]];
  return { parent, func, end, isOutermost, nodeOfRow, chargedOfRow };
}

/**
 * By node: whether its stack has a function that passes the test.
 * @param {Stacks} stacks
 * @param {(func: number) => boolean} test
 */
export function stacksWith({ func, end }, test) {
  const mask = new Uint8Array(func.length);
  for (let node = 1; node < func.length;)
    if (test(func[node])) mask.fill(1, node, node = end[node]);
    else node++;
  return mask;
}

/**
 * The first row of a series that is no earlier than a moment.
 * @param {Float64Array} time
 * @param {Series} series
 * @param {number} moment
 */
function firstRowFrom(time, { first, end }, moment) {
  while (first < end) {
    const middle = (first + end) >>> 1;
    if (time[middle] < moment) first = middle + 1;
    else end = middle;
  }
  return first;
}

/**
 * Adds the rows from `first` to `end` to the sums of their nodes.
 * @param {Float64Array} sums
 * @param {Int32Array} nodeOfRow
 * @param {Float64Array} byRow
 * @param {number} first
 * @param {number} end
 */
function addRows(sums, nodeOfRow, byRow, first, end) {
  for (let row = first; row < end; row++) sums[nodeOfRow[row]] += byRow[row];
}

/**
 * Sets the weights of the selected rows of one series, and counts their samples. A wait that
 * crosses an edge of the range is cut there.
 * @param {Profile} profile
 * @param {Series} series
 * @param {number[]} range
 * @param {Float64Array} byRow
 * @param {{mask: Uint8Array, nodeOfRow: Int32Array} | null} only
 */
function weighSeries({ header, time, amount, samples }, series, [from, until], byRow, only) {
  const isWait = header.events[series.event].state !== "running", weight = header.weighsSamples ? samples : amount;
  const first = isWait ? series.first : firstRowFrom(time, series, from), end = firstRowFrom(time, series, until);
  let count = 0;

  if (!isWait && !only) {
    byRow.set(weight.subarray(first, end), first);
    for (let row = first; row < end; row++) count += samples[row];
    return { first, end, count };
  }
  for (let row = first; row < end; row++) {
    const start = time[row], stop = isWait ? start + amount[row] / NS_PER_US : start;
    if ((start < from && stop <= from) || (only && !only.mask[only.nodeOfRow[row]])) continue;
    const isCut = !header.weighsSamples && (start < from || stop > until);
    byRow[row] = isCut ? Math.round((Math.min(stop, until) - Math.max(start, from)) * NS_PER_US) : weight[row];
    count += samples[row];
  }
  return { first, end, count };
}

/**
 * @param {Profile} profile
 * @param {Stacks} stacks
 * @param {Selection} selection
 * @param {Float64Array} byRow  is overwritten: a new one for each selection would double its cost
 * @returns {Weights}
 */
export function weigh(profile, stacks, { events, tracks, range, masks }, byRow) {
  const { nodeOfRow, chargedOfRow, parent } = stacks, chosen = new Set(tracks);
  const only = masks.length ? { nodeOfRow, mask: masks.reduce((a, b) => a.map((bit, node) => bit & b[node])) } : null;
  const hasWaits = events.some(event => profile.header.events[event].state !== "running");
  const self = new Float64Array(parent.length), charged = hasWaits ? self.slice() : self;
  const { heap } = profile.header, isLive = heap && events.includes(heap.live);
  const signs = isLive && range.length ? liveSigns(profile, range[1]) : new Map(events.map(event => [event, 1]));
  const times = !range.length ? [0, Infinity] : isLive ? [0, range[1]] : range;
  let samples = 0;

  byRow.fill(0);
  for (const series of profile.series) {
    const sign = signs.get(series.event);
    if (!sign || (chosen.size && !chosen.has(series.track))) continue;
    const { first, end, count } = weighSeries(profile, series, times, byRow, only);
    for (let row = first; sign < 0 && row < end; row++) byRow[row] = -byRow[row];
    addRows(self, nodeOfRow, byRow, first, end);
    if (hasWaits) addRows(charged, chargedOfRow, byRow, first, end);
    samples += sign * count;
  }
  const total = self.slice();
  for (let node = total.length - 1; node > 0; node--) total[parent[node]] += total[node];
  return { stacks, byRow, self, charged, total, samples };
}

/**
 * Self and total by function. A sample counts once, however it recurses.
 * @param {Profile} profile
 * @param {Weights} weights
 */
export function sumByFunction({ functions }, { stacks: { func, isOutermost }, charged, total }) {
  const sums = { self: new Float64Array(functions.length), total: new Float64Array(functions.length) };
  for (let node = 1; node < func.length; node++) {
    sums.self[func[node]] += charged[node];
    if (isOutermost[node]) sums.total[func[node]] += total[node];
  }
  return sums;
}
