// Every input changes the state; the state is analysed; and each view shows the result.

import { createAnalyser, memoized } from "./analysis.js";
import { Palette } from "./colours.js";
import { initControls, showControls, toggleKind, VIEWS } from "./controls.js";
import { dispatchKey, element } from "./dom.js";
import { FlameGraph } from "./flame.js";
import { FunctionPanel } from "./panel.js";
import { loadProfile } from "./profile.js";
import { decodeState, encodeState } from "./state.js";
import { Table } from "./table.js";
import { Timeline } from "./timeline.js";
/** @import {Analysis} from "./analysis.js" */
/** @import {Profile} from "./profile.js" */
/** @import {State, Update} from "./state.js" */
/** @import {Column} from "./table.js" */

/** @typedef {{state: State, analysis: Analysis, palette: Palette}} Scene */

class Page {
  #profile;
  #state;
  #analyse;
  #flame;
  #table;
  #timeline;
  #panel;
  #prefersDark = matchMedia("(prefers-color-scheme: dark)");
  #palette = memoized((/** @type {boolean} */ isDark) => new Palette(this.#profile, isDark));

  /** @type {Update} */
  #update = (changes, mode = "step") => {
    this.#state = { ...this.#state, ...changes };
    element("tooltip").hidden = true;
    this.#render();
    const fragment = encodeState(this.#state);
    if (mode === "preview" || fragment === location.hash.slice(1)) return;
    const url = location.href.split("#")[0] + (fragment && `#${fragment}`);
    if (mode === "step") history.pushState(null, "", url);
    else history.replaceState(null, "", url);
  };

  /** @param {Profile} profile */
  constructor(profile) {
    const readState = () => decodeState(location.hash.slice(1), profile);
    this.#profile = profile;
    this.#state = readState();
    this.#analyse = createAnalyser(profile);
    initControls(profile);
    this.#timeline = new Timeline(profile, this.#update);
    this.#flame = new FlameGraph(profile, this.#update);
    this.#panel = new FunctionPanel(profile, this.#update);
    this.#table = new Table(profile, element("table"), {
      activate: func => this.#select(func, "step"),
      move: func => this.#state.function.length ? this.#select(func, "replace") : this.#table.describe(),
      sort: sort => this.#update({ sort, reversed: sort === this.#sort && !this.#state.reversed }),
    });
    this.#bindInputs();
    this.#render();
    this.#view.focus();

    onpopstate = () => this.#update(readState(), "preview");
    this.#prefersDark.onchange = () => this.#render();
    new ResizeObserver(() => this.#render()).observe(element("views"));
  }

  get #view() {
    return this.#state.view === "flame" ? this.#flame : this.#table;
  }

  get #isDark() {
    return this.#state.theme ? this.#state.theme === "dark" : this.#prefersDark.matches;
  }

  get #sort() {
    const { view, sort } = this.#state;
    return sort || (view === "tree" ? "total" : "self");
  }

  /**
   * Threads and the root are boxes, but no functions.
   * @param {number | undefined} func
   * @param {"step" | "replace"} mode
   */
  #select(func, mode) {
    if (func !== undefined && func < this.#profile.rootFunc) this.#update({ function: [func] }, mode);
    else this.#render();
  }

  #render() {
    const state = this.#state, analysis = this.#analyse(state);
    const scene = { state, analysis, palette: this.#palette(this.#isDark) };

    document.documentElement.dataset.theme = this.#isDark ? "dark" : "light";
    element("view").hidden = state.view !== "flame";
    element("table").hidden = state.view === "flame";
    element("panel").hidden = !analysis.neighbours;
    showControls(this.#profile, scene, this.#update);
    if (this.#profile.tracks.length) this.#timeline.show(scene);
    if (state.view === "flame") this.#flame.show(scene);
    else this.#showTable(scene);
    this.#panel.show(scene);
  }

  /** @param {Scene} scene */
  #showTable(scene) {
    const { tree, matchedTree, otherTree, matches, shape } = scene.analysis, isList = shape === "functions";
    /** @type {Column[]} */
    const columns = ["total", "self", ...otherTree ? /** @type {const} */ (["change"]) : [], "name", "object"];
    // A search leaves the list its matches, and a tree the stacks that hold one.
    this.#table.show(scene, { root: isList || otherTree ? tree : matchedTree ?? tree, other: otherTree, shape, columns,
                              sort: this.#sort, reversed: scene.state.reversed, whole: tree.total,
                              opens: isList || shape === "inverted" ? undefined : "heaviest",
                              only: isList ? matches : null });
    this.#table.describe();
  }

  /** Escape undoes one thing at a time. */
  #stepBack() {
    const { zoom, view, search, range, span, threads, function: selected } = this.#state;
    this.#update(zoom.length && view === "flame" ? { zoom: [] } : selected.length ? { function: [] }
      : search ? { search: "" } : range.length ? { range: [] } : span.length ? { span: [] }
      : threads.length ? { threads: [] } : {});
  }

  #bindInputs() {
    const update = this.#update, { choices, firstChoice } = this.#profile.header;
    const search = /** @type {HTMLInputElement} */ (element("search"));
    const menu = /** @type {HTMLSelectElement} */ (element("event"));
    const help = /** @type {HTMLDialogElement} */ (element("help"));
    const choose = (/** @type {number} */ index) => update({ event: index === firstChoice ? "" : choices[index].name });
    const nextEvent = () => choose((menu.selectedIndex + 1) % choices.length);
    const press = (/** @type {string} */ id) => () => element(id).click();
    const find = () => search.select();
    const openMenu = () => {
      element("hide-menu").togglePopover();
      element("hide-menu").querySelector("input")?.focus();
    };

    for (const view of VIEWS)
      element(`tab-${view}`).onclick = () => {
        update({ view });
        this.#view.focus();
      };
    element("invert").onclick = () => update({ inverted: !this.#state.inverted, zoom: [] });
    element("merge").onclick = () => update({ merged: !this.#state.merged, zoom: [] });
    element("flip").onclick = () => update({ flipped: !this.#state.flipped });
    element("reset").onclick = () => update({ zoom: [] });
    element("side").onclick = nextEvent;
    element("theme").onclick = () => update({ theme: this.#isDark ? "light" : "dark" }, "replace");
    element("show-help").onclick = () => help.showModal();
    element("hide-menu").addEventListener("beforetoggle", () => {
      const { left, bottom } = element("hide").getBoundingClientRect();
      Object.assign(element("hide-menu").style, { left: `${left}px`, top: `${bottom + 4}px` });
    });
    help.onclick = () => help.close();
    menu.onchange = () => choose(menu.selectedIndex);
    search.oninput = () => update({ search: search.value }, "replace");

    onkeydown = event => {
      if (event.key === "f" && (event.ctrlKey || event.metaKey)) {
        event.preventDefault();
        find();
      } else if (event.target === search) {
        const leave = () => this.#view.focus();
        dispatchKey(event, { Enter: leave, ...search.value ? {} : { Escape: leave } });
      } else if (!help.open && !element("hide-menu").matches(":popover-open")) {
        dispatchKey(event, {
          1: press("tab-flame"), 2: press("tab-tree"), 3: press("tab-functions"),
          i: press("invert"), m: press("merge"), f: press("flip"), d: press("theme"), "?": press("show-help"),
          z: press("zoom-in"), Z: press("zoom-out"), p: press("peak"), e: nextEvent, h: openMenu, "/": find,
          l: () => update(toggleKind(this.#profile, this.#state, "library")),
          k: () => update(toggleKind(this.#profile, this.#state, "kernel")),
          c: () => this.#select(this.#view.currentFunction, "step"),
          t: () => element("timeline").focus(),
          Escape: () => this.#stepBack(),
        });
      }
    };
  }
}

try {
  const profile = await loadProfile(element("profile").textContent ?? "");
  document.body.ariaBusy = "false";
  void new Page(profile);
} catch (error) {
  element("title").textContent = "This page is damaged, or needs a browser from 2024 or later";
  element("subtitle").textContent = String(error);
  throw error;
}
