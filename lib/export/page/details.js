// A box or row in words, for the footer and for tooltips.

import { shareChange } from "./analysis.js";
import { element } from "./dom.js";
import { amountText, changeText, objectPath, percentText, SEPARATOR } from "./format.js";
/** @import {Analysis} from "./analysis.js" */
/** @import {Profile} from "./profile.js" */
/** @import {CallNode} from "./trees.js" */

/**
 * @param {Analysis} analysis
 * @param {CallNode} node
 * @param {CallNode | undefined} other  the same node on the other side of a differential profile
 */
export function figuresOf(analysis, node, other) {
  const { tree, otherTree, choice, showsBefore } = analysis;
  /** @type {(weight: number, root: CallNode) => string} */
  const share = (weight, root) => `${amountText(weight, choice.unit)} (${percentText(weight, root.total)})`;

  if (!otherTree) return [`total ${share(node.total, tree)}`, `self ${share(node.self, tree)}`];
  const sides = [share(other?.total ?? 0, otherTree), share(node.total, tree)];
  const [before, after] = showsBefore ? sides.reverse() : sides;
  return [`before ${before}`, `after ${after}`, `${changeText(shareChange(analysis, node.total, other))} points`];
}

/**
 * @param {Profile} profile
 * @param {number} func
 * @param {string[]} figures
 */
export function showDetails(profile, func, figures) {
  element("name").textContent = profile.functions[func].name;
  element("figures").textContent = [...figures, objectPath(profile, func)].filter(Boolean).join(SEPARATOR);
}
