// What the page shows. It lives in the URL's fragment, so links, reloads and Back all work.

/** @import {Profile} from "./profile.js" */

const DEFAULT_STATE = {
  view: "flame",
  event: "",
  /** The selected time, as two numbers or none. */
  range: /** @type {number[]} */ ([]),
  /** The time that the timeline is zoomed to, likewise. */
  span: /** @type {number[]} */ ([]),
  threads: /** @type {number[]} */ ([]),
  inverted: false,
  flipped: false,
  /** No level of thread names. */
  merged: false,
  hiddenObjects: /** @type {number[]} */ ([]),
  hiddenFunctions: /** @type {number[]} */ ([]),
  /** Only stacks with this function, if there is one. */
  focus: /** @type {number[]} */ ([]),
  search: "",
  /** The function whose callers and callees are shown, if there is one. */
  function: /** @type {number[]} */ ([]),
  /** The functions from the root to the box that the flame graph is zoomed to. */
  zoom: /** @type {number[]} */ ([]),
  sort: "",
  reversed: false,
  theme: "",
};

/** @typedef {typeof DEFAULT_STATE} State */
/**
 * How a change enters the browser's history: as a step, in place of the latest step, or not yet.
 * @typedef {"step" | "replace" | "preview"} HistoryMode
 */
/** @typedef {(changes: Partial<State>, mode?: HistoryMode) => void} Update */

/** @param {string | boolean | number[]} value */
function encodeValue(value) {
  return Array.isArray(value) ? value.join("-") : value === true ? "1" : value || "";
}

/** @param {State} state */
export function encodeState(state) {
  const fields = new URLSearchParams();
  for (const key of /** @type {(keyof State)[]} */ (Object.keys(DEFAULT_STATE)))
    if (encodeValue(state[key]) !== encodeValue(DEFAULT_STATE[key]))
      fields.set(key, encodeValue(state[key]));
  return fields.toString();
}

/**
 * What does not fit this profile is left at its default.
 * @param {string} fragment
 * @param {Profile} profile
 * @returns {State}
 */
export function decodeState(fragment, { header, functions, tracks, extent }) {
  const fields = new URLSearchParams(fragment);
  /** @type {(key: keyof State, below: number) => number[]} */
  const numbers = (key, below) =>
    (fields.get(key) ?? "").split("-").filter(word => /^\d+$/.test(word) && +word < below).map(Number);
  /** @type {(key: "view" | "event" | "sort" | "theme", allowed: string[]) => string} */
  const word = (key, allowed) => allowed.find(one => one === fields.get(key)) ?? DEFAULT_STATE[key];
  /** @param {keyof State} key */
  const times = key => {
    const [from, until] = numbers(key, Infinity).map(time => Math.min(Math.max(time, extent[0]), extent[1]));
    return from < until && tracks.length ? [from, until] : [];
  };

  return {
    view: word("view", ["flame", "tree", "functions"]),
    event: word("event", header.choices.map(choice => choice.name)),
    range: times("range"),
    span: times("span"),
    threads: numbers("threads", tracks.length),
    inverted: fields.get("inverted") === "1",
    flipped: fields.get("flipped") === "1",
    merged: fields.get("merged") === "1",
    hiddenObjects: numbers("hiddenObjects", header.objects.length),
    hiddenFunctions: numbers("hiddenFunctions", header.names.length),
    focus: numbers("focus", header.names.length).slice(0, 1),
    search: fields.get("search") ?? "",
    function: numbers("function", header.names.length).slice(0, 1),
    zoom: numbers("zoom", functions.length),
    sort: word("sort", ["self", "total", "change", "name", "object"]),
    reversed: fields.get("reversed") === "1",
    theme: word("theme", ["light", "dark"]),
  };
}

/**
 * The list with the item added, or removed if it was there.
 * @param {number[]} list
 * @param {number} item
 */
export function toggled(list, item) {
  return list.includes(item) ? list.filter(other => other !== item) : [...list, item];
}
