// Numbers and names as text.

/** @import {Profile} from "./profile.js" */

export const SEPARATOR = "  \u00b7  ";
const GROUPED = new Intl.NumberFormat("en-US");

/**
 * @param {number} weight
 * @param {string} unit  "ns" is shown as time, and "bytes" as a size
 */
export function amountText(weight, unit) {
  if (unit === "bytes") {
    const power = Math.min(3, Math.floor(Math.log2(Math.max(1, weight)) / 10));
    return `${(weight / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB"][power]}`;
  }
  if (unit !== "ns") return `${GROUPED.format(weight)} ${weight === 1 && unit === "samples" ? "sample" : unit}`.trim();
  const step = Math.min(3, Math.floor(Math.log10(Math.max(1, weight)) / 3));
  return `${(weight / 1000 ** step).toFixed(step ? 2 : 0)} ${["ns", "\u00b5s", "ms", "s"][step]}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function percentText(part, whole) {
  return `${(100 * part / (whole || 1)).toFixed(2)}%`;
}

/** @param {number} change  of a share */
export function changeText(change) {
  return `${change < 0 ? "" : "+"}${(100 * change).toFixed(2)}`;
}

/**
 * A moment in seconds, as --from and --until take it.
 * @param {number} time
 * @param {number} precision  the smallest difference that should show
 */
export function momentText(time, precision) {
  return `${(time / 1e6).toFixed(Math.min(6, Math.max(0, 6 - Math.floor(Math.log10(precision)))))}s`;
}

/**
 * The path of a function's object, or "".
 * @param {Profile} profile
 * @param {number} func
 */
export function objectPath({ header, functions }, func) {
  return header.objects[functions[func].object]?.path ?? "";
}

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/**
 * Shortens a name to about `length` characters. Template arguments go first, then the outer
 * scopes, and the end of the function's own name last.
 * @param {string} name
 * @param {number} length
 */
export function shortened(name, length) {
  if (name.length <= length) return name;
  let bare = "", depth = 0;
  for (const letter of name) {
    if (letter === ">" && depth) depth--;
    if (!depth) bare += letter;
    if (letter === "<" && (depth || /\w<$/.test(bare)) && !bare.endsWith("operator<") && !depth++) bare += "\u2026";
  }
  for (let scope; bare.length > length && (scope = bare.indexOf("::")) > 0;)
    bare = "\u2026" + bare.slice(scope + 2);
  return bare.length <= length ? bare : bare.slice(0, Math.max(1, length - 1)) + "\u2026";
}
