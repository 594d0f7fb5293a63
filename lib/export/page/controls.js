// The header, the toolbar and the legend: all around the views.

import { create, element, swatch } from "./dom.js";
import { amountText, baseName, momentText, percentText, SEPARATOR, shortened } from "./format.js";
import { NS_PER_US } from "./profile.js";
import { toggled } from "./state.js";
/** @import {Scene} from "./main.js" */
/** @import {CodeKind, Profile} from "./profile.js" */
/** @import {State, Update} from "./state.js" */

/** @type {[CodeKind, string][]} */
const HIDEABLE_KINDS = [["library", "All libraries"], ["kernel", "The kernel"]];
/** @type {CodeKind[]} */
const LEGEND_KINDS = ["program", "library", "kernel", "JIT"];
export const VIEWS = ["flame", "tree", "functions"];

/**
 * Hides all objects of a kind, or shows them again if all are hidden.
 * @param {Profile} profile
 * @param {State} state
 * @param {CodeKind} kind
 * @returns {Partial<State>}
 */
export function toggleKind({ header: { objects } }, { hiddenObjects }, kind) {
  const others = hiddenObjects.filter(object => objects[object].kind !== kind);
  const all = [...objects.keys()].filter(object => objects[object].kind === kind);
  return { hiddenObjects: others.length + all.length === hiddenObjects.length ? others : [...others, ...all] };
}

/**
 * Sets what depends on the profile alone.
 * @param {Profile} profile
 */
export function initControls({ header, tracks }) {
  const notes = /** @type {HTMLDetailsElement} */ (element("notes"));
  document.title = element("title").textContent = element("title").title = header.title;
  element("event").append(...header.choices.map(({ name }) => new Option(name, name)));
  element("event-menu").hidden = element("merge").hidden = header.isDifferential;
  element("side").hidden = !header.isDifferential;
  element("time").hidden = !tracks.length;
  notes.hidden = !header.notes.length;
  notes.open = header.notes.length <= 3;
  notes.append(create("summary", "", header.notes.length === 1 ? "1 note" : `${header.notes.length} notes`),
               create("ul", "", ...header.notes.map(note => create("li", "", note))));
}

/**
 * A removable label for each filter in force, so that none is forgotten.
 * @param {Profile} profile
 * @param {State} state
 * @returns {[string, Partial<State>][]}
 */
function filtersOf({ header, functions, tracks }, state) {
  const { range, span, threads, hiddenObjects, hiddenFunctions, focus } = state;
  const [from, until] = range.length ? range : span, precision = (until - from) / 100;
  /** @type {(names: string[], plural: string) => string} */
  const listed = (names, plural) => names.length > 2 ? `${names.length} ${plural}`
    : names.map(name => shortened(name, 28)).join(", ");
  const names = (/** @type {number[]} */ list) => listed(list.map(func => functions[func].name), "functions");
  /** @type {[string, Partial<State>][]} */ const filters = [];

  if (until)
    filters.push([`${momentText(from, precision)} to ${momentText(until, precision)} ` +
                  `(${amountText((until - from) * NS_PER_US, "ns")})`, { range: [], span: [] }]);
  if (threads.length)
    filters.push([listed(threads.map(track => tracks[track].thread.name), "threads"), { threads: [] }]);
  if (focus.length) filters.push([`with ${names(focus)}`, { focus: [] }]);
  if (hiddenObjects.length)
    filters.push([`hiding ${listed(hiddenObjects.map(object => baseName(header.objects[object].path)), "objects")}`,
                  { hiddenObjects: [] }]);
  if (hiddenFunctions.length) filters.push([`hiding ${names(hiddenFunctions)}`, { hiddenFunctions: [] }]);
  return filters;
}

/**
 * Fills the menu of objects to hide, or ticks its boxes again.
 * @param {Profile} profile
 * @param {Scene} scene
 * @param {Update} update
 */
function showHideMenu(profile, { state, palette }, update) {
  const { objects } = profile.header, hidden = new Set(state.hiddenObjects), menu = element("hide-menu");
  const ofKind = (/** @type {CodeKind} */ kind) => [...objects.keys()].filter(id => objects[id].kind === kind);
  const entries = [
    ...HIDEABLE_KINDS.filter(([kind]) => ofKind(kind).length).map(([kind, name]) => ({
      kind, name, path: "", isHidden: ofKind(kind).every(id => hidden.has(id)),
      toggle: () => toggleKind(profile, state, kind) })),
    ...objects.map(({ kind, path }, id) => ({
      kind, name: baseName(path), path, isHidden: hidden.has(id),
      toggle: () => ({ hiddenObjects: toggled(state.hiddenObjects, id) }) }))
      .sort((a, b) => a.name < b.name ? -1 : Number(a.name > b.name)),
  ];

  entries.forEach(({ kind, name, path, isHidden, toggle }, index) => {
    const label = menu.children[index] ?? menu.appendChild(Object.assign(
      create("label", path ? "" : "kind", Object.assign(create("input", ""), { type: "checkbox" }), swatch(""), name),
      { title: path }));
    const box = /** @type {HTMLInputElement} */ (label.firstChild);
    box.checked = isHidden;
    box.onchange = () => update(toggle());
    box.nextSibling?.replaceWith(swatch(palette.ofKind(kind)));
  });
}

/**
 * @param {Profile} profile
 * @param {Scene} scene
 */
function showLegend({ header }, { palette }) {
  const items = header.isDifferential ? [["share grew", palette.ofChange(1)], ["shrank", palette.ofChange(-1)]]
    : LEGEND_KINDS.filter(kind => header.objects.some(object => object.kind === kind))
      .map(kind => [kind, palette.ofKind(kind)]);
  element("legend").replaceChildren(...items.map(([name, colour]) => create("span", "", swatch(colour), name)));
}

/**
 * @param {Profile} profile
 * @param {Scene} scene
 * @param {Update} update
 */
export function showControls(profile, scene, update) {
  const { state, analysis } = scene, { header } = profile, { choice, weights, tree, matchedTree } = analysis;
  const search = /** @type {HTMLInputElement} */ (element("search"));
  const menu = /** @type {HTMLSelectElement} */ (element("event"));
  const amounts = [...header.isDifferential || choice.unit === "samples" ? [] : [amountText(weights.samples, "samples")],
                   amountText(tree.total, choice.unit)];

  element("subtitle").textContent = [header.subtitle, ...choice.facts].filter(Boolean).join(SEPARATOR);
  element("amount").textContent = amounts.join(SEPARATOR);
  element("matched").textContent = analysis.isSearchInvalid ? "not a regular expression"
    : matchedTree ? `${percentText(matchedTree.total, tree.total)} matched` : "";
  element("filters").replaceChildren(...filtersOf(profile, state).map(([text, removal]) =>
    Object.assign(create("button", "filter", text), { title: "Remove this filter", onclick: () => update(removal) })));
  if (search.value !== state.search) search.value = state.search;
  menu.selectedIndex = header.choices.indexOf(choice);
  element("side").textContent = analysis.showsBefore ? "Show after" : "Show before";
  for (const view of VIEWS) element(`tab-${view}`).ariaSelected = String(view === state.view);
  element("invert").ariaPressed = String(state.inverted);
  element("merge").ariaPressed = String(state.merged);
  element("invert").toggleAttribute("disabled", state.view === "functions");
  element("merge").toggleAttribute("disabled", state.view === "functions" || state.inverted);
  element("flip").toggleAttribute("disabled", state.view !== "flame");
  element("reset").toggleAttribute("disabled", state.view !== "flame" || !state.zoom.length);
  element("empty").hidden = tree.total > 0;
  showHideMenu(profile, scene, update);
  showLegend(profile, scene);
}
