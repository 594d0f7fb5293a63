// From the state to the numbers that the views show. Each step is redone only if its inputs change.

import { buildStacks, stacksWith, weigh } from "./stacks.js";
import { functionList, invertedTree, neighbours, orderByThread, threadTree, topDownTree } from "./trees.js";
/** @import {Profile} from "./profile.js" */
/** @import {Stacks, Weights} from "./stacks.js" */
/** @import {State} from "./state.js" */
/** @import {CallNode} from "./trees.js" */

/**
 * Remembers the latest result of a function. Lists of arguments are compared item by item.
 * @template {unknown[]} Arguments
 * @template Result
 * @param {(...inputs: Arguments) => Result} compute
 * @returns {(...inputs: Arguments) => Result}
 */
export function memoized(compute) {
  /** @type {(a: unknown, b: unknown) => boolean} */
  const same = (a, b) => a === b ||
    (Array.isArray(a) && Array.isArray(b) && a.length === b.length && a.every((item, i) => same(item, b[i])));
  /** @type {{inputs: Arguments, result: Result} | undefined} */ let latest;
  return (...inputs) => {
    if (!latest || !same(inputs, latest.inputs)) latest = { inputs, result: compute(...inputs) };
    return latest.result;
  };
}

/**
 * By function: whether the text, or the /regular expression/, is found in its name. Thread names
 * are not searched. Null for an expression that is not valid.
 * @param {Profile} profile
 * @param {string} text
 */
function findMatches({ header }, text) {
  const pattern = /^\/(.+)\/(i?)$/.exec(text), lower = text.toLowerCase();
  if (!pattern) return header.names.map(name => name.toLowerCase().includes(lower));
  try {
    const expression = new RegExp(pattern[1], pattern[2]);
    return header.names.map(name => expression.test(name));
  } catch {
    return null;
  }
}

/**
 * One set of weights, and what is derived from it.
 * @param {Profile} profile
 * @param {(stacks: Stacks) => ReturnType<typeof orderByThread>} order
 */
function weighing(profile, order) {
  const byRow = new Float64Array(profile.time.length), runningSum = new Float64Array(byRow.length + 1);
  return {
    weights: memoized(/** @type {(stacks: Stacks, events: number[], tracks: number[], range: number[],
                                  masks: Uint8Array[]) => Weights} */
      (stacks, events, tracks, range, masks) => weigh(profile, stacks, { events, tracks, range, masks }, byRow)),
    tree: memoized(/** @type {(weights: Weights, shape: string) => CallNode} */
      (weights, shape) => shape === "functions" ? functionList(profile, weights)
        : shape === "inverted" ? invertedTree(weights)
        : shape === "threads" ? threadTree(weights, order(weights.stacks), runningSum) : topDownTree(weights)),
  };
}

/**
 * Returns the function that analyses a state.
 * @param {Profile} profile
 */
export function createAnalyser(profile) {
  const { header } = profile;
  const stacksOf = memoized(/** @type {(objects: number[], functions: number[]) => Stacks} */
    (objects, functions) => {
      const isHidden = new Set(objects);
      return buildStacks(profile, profile.functions.map(
        ({ object }, func) => isHidden.has(object) || functions.includes(func)));
    });
  const order = memoized((/** @type {Stacks} */ stacks) => orderByThread(profile, stacks));
  const matchesOf = memoized((/** @type {string} */ text) => findMatches(profile, text));
  const matchMask = memoized(/** @type {(stacks: Stacks, matches: boolean[]) => Uint8Array} */
    (stacks, matches) => stacksWith(stacks, func => matches[func]));
  const functionMask = () => memoized(/** @type {(stacks: Stacks, wanted: number) => Uint8Array} */
    (stacks, wanted) => stacksWith(stacks, func => func === wanted));
  const focusMask = functionMask(), selectedMask = functionMask(), neighboursOf = memoized(neighbours);
  const shown = weighing(profile, order), matching = weighing(profile, order), opposite = weighing(profile, order);

  return (/** @type {State} */ state) => {
    const choice = header.choices.find(({ name }) => name === state.event) ?? header.choices[header.firstChoice];
    const stacks = stacksOf(state.hiddenObjects, state.hiddenFunctions);
    const search = state.search.trim(), matches = search ? matchesOf(search) : null;
    const range = state.range.length ? state.range : state.span;
    const masks = state.focus.map(func => focusMask(stacks, func));
    const shape = state.view === "functions" ? "functions" : state.inverted ? "inverted"
      : state.merged || header.isDifferential ? "top-down" : "threads";

    const weights = shown.weights(stacks, choice.events, state.threads, range, masks);
    const matched = matches &&
      matching.weights(stacks, choice.events, state.threads, range, [...masks, matchMask(stacks, matches)]);
    const otherChoice = header.isDifferential && header.choices.find(other => other !== choice);
    const other = otherChoice && opposite.weights(stacks, otherChoice.events, [], [], masks);
    const [selected] = state.function;

    return {
      choice, stacks, weights, matches, shape,
      isSearchInvalid: Boolean(search) && !matches,
      /** Of a differential profile: whether `tree` is the side before the change. */
      showsBefore: header.isDifferential && choice !== header.choices[0],
      tree: shown.tree(weights, shape),
      /** The same tree of the stacks that hold a match. */
      matchedTree: matched ? matching.tree(matched, shape) : undefined,
      /** The same tree on the other side of a differential profile. */
      otherTree: other ? opposite.tree(other, shape) : undefined,
      neighbours: state.function.length ? neighboursOf(weights, selected) : undefined,
      /** By node: the stacks that the timeline marks. */
      highlight: state.function.length ? selectedMask(stacks, selected)
        : matches && matchMask(stacks, matches),
    };
  };
}

/** @typedef {ReturnType<ReturnType<typeof createAnalyser>>} Analysis */

/**
 * By how much a node's share grew from before to after, in a differential profile.
 * @param {Analysis} analysis
 * @param {number} total  on the side that is shown
 * @param {CallNode | undefined} other  the same node on the other side
 */
export function shareChange({ tree, otherTree, showsBefore }, total, other) {
  const excess = total / (tree.total || 1) - (other?.total ?? 0) / (otherTree?.total || 1);
  return showsBefore ? -excess : excess;
}
