// Live memory: at any moment, what was allocated before it less what has ended.

/** @import {Profile, Series} from "./profile.js" */

/**
 * By event: whether its rows before a moment add to what is live then, or take from it. At the very
 * end, what processes had when they exited is live too, as in a report.
 * @param {Profile} profile
 * @param {number} moment
 * @returns {Map<number, number>}
 */
export function liveSigns({ header: { heap }, extent }, moment) {
  return new Map(!heap ? [] : moment >= extent[1] ? [[heap.live, 1]] : [[heap.allocated, 1], [heap.ended, -1]]);
}

/**
 * The live bytes of some series, as they change.
 * @typedef {{times: number[], levels: number[]}} LiveCurve
 */

/**
 * @param {Profile} profile
 * @param {Series[]} series
 * @param {(row: number) => number} [isWanted]
 * @returns {LiveCurve}
 */
export function liveCurve(profile, series, isWanted) {
  const { time, amount } = profile, signs = liveSigns(profile, -1);
  /** @type {Map<number, number>} */ const changes = new Map();
  for (const { event, first, end } of series)
    for (let row = first, sign = signs.get(event); sign && row < end; row++)
      if (!isWanted || isWanted(row)) changes.set(time[row], (changes.get(time[row]) ?? 0) + sign * amount[row]);
  const times = [...changes.keys()].sort((a, b) => a - b);
  let level = 0;
  return { times, levels: times.map(moment => level += changes.get(moment) ?? 0) };
}

/**
 * The highest level in each of `width` bins, so that a short peak shows.
 * @param {LiveCurve} curve
 * @param {number[]} span
 * @param {number} width
 */
export function binLive({ times, levels }, [from, until], width) {
  const bins = new Float64Array(width);
  let next = 0;
  while (times[next] < from) next++;
  for (let x = 0; x < width; x++) {
    bins[x] = levels[next - 1] ?? 0;
    for (const end = from + (until - from) * (x + 1) / width; times[next] < end; next++)
      bins[x] = Math.max(bins[x], levels[next]);
  }
  return bins;
}

/**
 * The first moment at which the most is live, and how much that is.
 * @param {LiveCurve} curve
 */
export function livePeak({ times, levels }) {
  const at = levels.reduce((best, level, index) => level > levels[best] ? index : best, 0);
  return { moment: times[at] ?? 0, bytes: levels[at] ?? 0 };
}
