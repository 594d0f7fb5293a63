// How threads spent each pixel's worth of time: the numbers behind the timeline.

import { NS_PER_US } from "./profile.js";
/** @import {Profile, Series} from "./profile.js" */

/**
 * Spreads samples over `width` bins. For an event that counts time, 1 is one thread all the time.
 * @param {Profile} profile
 * @param {Series[]} series
 * @param {number[]} span
 * @param {number} width
 * @param {(row: number) => number} [isWanted]
 */
export function binActivity({ header, time, amount }, series, [from, until], width, isWanted) {
  const bins = new Float64Array(width + 1), steps = new Float64Array(width + 1), scale = width / (until - from);

  for (const { event, first, end } of series) {
    const { state, isTime, frequency } = header.events[event];
    const shortest = Math.max(header.resolution, isTime || !frequency ? 0 : 1e6 / frequency);
    // A sample stands for the time before it; a wait, or a slice, for the time after.
    const looksBack = state === "running" && header.resolution === 1;
    for (let row = first; row < end; row++) {
      if (isWanted && !isWanted(row)) continue;
      const mass = isTime ? amount[row] / NS_PER_US : amount[row];
      const length = isTime ? Math.max(mass, shortest) : shortest, density = mass / length;
      const start = looksBack ? time[row] - length : time[row];
      const left = Math.max(0, (start - from) * scale), right = Math.min(width, (start + length - from) * scale);
      if (left >= right) continue;
      // A step up at the left edge and one down at the right, less the parts of those two bins.
      steps[left | 0] += density;
      steps[right | 0] -= density;
      bins[left | 0] -= density * (left - (left | 0));
      bins[right | 0] += density * (right - (right | 0));
    }
  }
  for (let x = 0, level = 0; x < width; x++) bins[x] += level += steps[x];
  return bins.subarray(0, width);
}

/** @param {Float64Array} bins */
export function peakOf(bins) {
  return bins.reduce((peak, value) => Math.max(peak, value), 0);
}

/**
 * The wait that covers a moment, or else the nearest sample within `reach` of it.
 * @param {Profile} profile
 * @param {Series[]} series
 * @param {number} moment
 * @param {number} reach
 */
export function sampleAt({ header, time, amount }, series, moment, reach) {
  let found, nearest = reach;
  for (const one of series) {
    const { state, isTime } = header.events[one.event], isWait = state !== "running";
    for (let row = one.first; row < one.end; row++) {
      const length = isTime ? amount[row] / NS_PER_US : 0, start = isWait ? time[row] : time[row] - length;
      const distance = Math.max(0, start - moment, moment - start - length);
      if (distance < nearest) [found, nearest] = [{ row, series: one }, distance];
    }
  }
  return found;
}

/**
 * The nanoseconds of a whole wait. The recorder writes a long one as pieces that abut.
 * @param {Profile} profile
 * @param {Series} series
 * @param {number} row
 */
export function waitLength({ time, amount, node }, { first, end }, row) {
  const continues = (/** @type {number} */ next) =>
    next > first && next < end && node[next] === node[next - 1] && time[next] === time[next - 1] + amount[next - 1] / NS_PER_US;
  let start = row, length = 0;
  while (continues(start)) start--;
  do length += amount[start]; while (continues(++start));
  return length;
}
