// A sortable table of a call tree, of which only the rows in view are elements.

import { shareChange } from "./analysis.js";
import { figuresOf, showDetails } from "./details.js";
import { create, dispatchKey, reveal, swatch } from "./dom.js";
import { amountText, baseName, changeText, objectPath, percentText, shortened } from "./format.js";
/** @import {Scene} from "./main.js" */
/** @import {Profile} from "./profile.js" */
/** @import {CallNode} from "./trees.js" */

const ROW_HEIGHT = 22, INDENT = 12, LETTER_WIDTH = 7;
const TITLES = { total: "Total", self: "Self", change: "Change", name: "Function", object: "Object" };

/** @typedef {keyof typeof TITLES} Column */
/**
 * Which rows the user has opened or closed, by their functions, so that it outlasts a selection.
 * @typedef {{isOpen?: boolean, children: Map<number, Folding>}} Folding
 */
/**
 * @typedef {object} Row
 * @property {CallNode} node
 * @property {CallNode | undefined} other  on the other side of a differential profile
 * @property {Row | null} parent
 * @property {Folding | undefined} folding
 * @property {number} depth
 * @property {boolean} isOpen
 */
/**
 * @typedef {object} Contents
 * @property {CallNode} root  its children are the first level
 * @property {CallNode} [other]
 * @property {string} shape  rows stay open while this stays the same
 * @property {Column[]} columns
 * @property {string} sort
 * @property {boolean} [reversed]
 * @property {number} whole  what shares are taken of
 * @property {"heaviest" | "only child"} [opens]  which rows are open at first
 * @property {boolean[] | null} [only]  by function
 */

export class Table {
  #profile;
  #actions;
  #head = create("div", "head");
  #body = create("div", "body");
  #scroller = create("div", "rows", this.#head, this.#body);
  /** @type {{scene: Scene, contents: Contents} | undefined} */ #shown;
  /** @type {Folding} */ #folding = { children: new Map() };
  /** @type {Row[]} */ #rows = [];
  #cursor = 0;
  /** Kept, since measuring after every change would make the browser lay the page out many times. */
  #viewport = { top: 0, height: 0, width: 0 };

  /**
   * @param {Profile} profile
   * @param {HTMLElement} host
   * @param {{activate: (func: number) => void, move?: (func: number) => void, sort?: (column: Column) => void}} actions
   */
  constructor(profile, host, actions) {
    this.#profile = profile;
    this.#actions = actions;
    Object.assign(this.#scroller, { id: `${host.id}-rows`, tabIndex: 0, role: "treegrid", ariaLabel: host.ariaLabel });
    this.#head.role = "row";
    this.#scroller.onscroll = () => this.#measure();
    new ResizeObserver(() => this.#measure()).observe(this.#scroller);
    this.#scroller.onkeydown = event => this.#onKey(event);
    host.append(this.#scroller);
  }

  get currentFunction() {
    return this.#rows[this.#cursor]?.node.func;
  }

  focus() {
    this.#scroller.focus();
  }

  /**
   * @param {Scene} scene
   * @param {Contents} contents
   */
  show(scene, contents) {
    const before = this.#shown?.contents;
    if (contents.shape !== before?.shape) this.#folding = { children: new Map() };
    const isNew = contents.shape !== before?.shape || contents.sort !== before.sort || contents.reversed !== before.reversed;
    this.#shown = { scene, contents };
    if (isNew) {
      this.#cursor = this.#scroller.scrollTop = 0;
      this.#head.replaceChildren(...contents.columns.map(column => this.#heading(column, contents)));
    }
    this.#list();
    if (isNew || !this.#viewport.height) this.#measure();
  }

  /** Puts the row under the cursor in the footer. */
  describe() {
    if (!this.#shown) return;
    const { analysis } = this.#shown.scene;
    const { node, other } = this.#rows[this.#cursor] ?? { node: analysis.tree, other: analysis.otherTree };
    showDetails(this.#profile, node.func, figuresOf(analysis, node, other));
  }

  /**
   * @param {Column} column
   * @param {Contents} contents
   */
  #heading(column, { sort, reversed }) {
    const onSort = this.#actions.sort, heading = create(onSort ? "button" : "span", column, TITLES[column]);
    const isText = column === "name" || column === "object";
    heading.role = "columnheader";
    if (onSort) heading.onclick = () => onSort(column);
    if (onSort && column === sort) heading.ariaSort = isText === Boolean(reversed) ? "descending" : "ascending";
    return heading;
  }

  /**
   * @param {Scene} scene
   * @param {Contents} contents
   * @returns {(a: Row, b: Row) => number}
   */
  #comparison({ analysis }, { sort, reversed }) {
    const profile = this.#profile;
    /** @type {(row: Row) => number | string} */
    const key = ({ node, other }) => sort === "name" ? profile.functions[node.func].name
      : sort === "object" ? baseName(objectPath(profile, node.func))
      : sort === "change" ? -shareChange(analysis, node.total, other)
      : sort === "self" ? -node.self : -node.total;
    return (a, b) => {
      const first = key(a), second = key(b), order = first < second ? -1 : first > second ? 1 : 0;
      return (reversed ? -order : order) || b.node.total - a.node.total || a.node.func - b.node.func;
    };
  }

  // Stacks can be thousands of frames deep, so this does not recurse.
  #list() {
    if (!this.#shown) return;
    const { scene, contents } = this.#shown, compare = this.#comparison(scene, contents);
    /** @type {Row[]} */
    const pending = [{ node: contents.root, other: contents.other, parent: null, folding: this.#folding,
                       depth: -1, isOpen: true }];
    this.#rows = [];
    for (let row; (row = pending.pop());) {
      if (row.parent) this.#rows.push(row);
      if (!row.isOpen) continue;
      const parent = row, nodes = row.node.children.filter(({ func }) => !contents.only || contents.only[func]);
      const heaviest = nodes.reduce((most, { total }) => Math.max(most, total), contents.root.total / 10);
      const opens = contents.opens === "heaviest" || (contents.opens === "only child" && nodes.length === 1);
      const children = nodes.map(node => {
        const folding = parent.folding?.children.get(node.func);
        const isOpen = folding?.isOpen ?? (opens && node.total === heaviest);
        return { node, other: parent.other?.child(node.func), parent, folding, depth: parent.depth + 1, isOpen };
      });
      for (const child of children.sort(compare).reverse()) pending.push(child);
    }
    this.#cursor = Math.max(0, Math.min(this.#cursor, this.#rows.length - 1));
    this.#body.style.height = `${this.#rows.length * ROW_HEIGHT}px`;
    this.#scroller.parentElement?.style.setProperty("--rows", String(this.#rows.length));
    this.#scroller.ariaRowCount = String(this.#rows.length + 1);
    this.#draw();
  }

  /**
   * @param {Row} row
   * @param {boolean} isOpen
   */
  #fold(row, isOpen) {
    const path = [];
    for (let at = row; at.parent; at = at.parent) path.push(at.node.func);
    let folding = this.#folding;
    for (const func of path.reverse()) {
      const child = folding.children.get(func) ?? { children: new Map() };
      folding.children.set(func, child);
      folding = child;
    }
    folding.isOpen = isOpen;
    this.#list();
  }

  /** @param {number} index */
  #moveTo(index) {
    this.#cursor = Math.max(0, Math.min(index, this.#rows.length - 1));
    reveal(this.#scroller, this.#cursor * ROW_HEIGHT, (this.#cursor + 1) * ROW_HEIGHT + this.#head.offsetHeight);
    this.#measure();
    this.#actions.move?.(this.currentFunction);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const at = this.#cursor, row = this.#rows[at], page = Math.floor(this.#scroller.clientHeight / ROW_HEIGHT) - 2;
    if (!row || event.target !== this.#scroller) return;
    const isOpen = row.isOpen && row.node.children.length;
    dispatchKey(event, {
      ArrowUp: () => this.#moveTo(at - 1),
      ArrowDown: () => this.#moveTo(at + 1),
      PageUp: () => this.#moveTo(at - page),
      PageDown: () => this.#moveTo(at + page),
      Home: () => this.#moveTo(0),
      End: () => this.#moveTo(Infinity),
      ArrowRight: () => isOpen ? this.#moveTo(at + 1) : this.#fold(row, true),
      ArrowLeft: () => isOpen ? this.#fold(row, false)
        : this.#moveTo(row.depth && row.parent ? this.#rows.indexOf(row.parent) : at),
      Enter: () => this.#actions.activate(row.node.func),
    });
  }

  /**
   * @param {Row} row
   * @param {Column} column
   * @param {{scene: Scene, contents: Contents, indent: number, width: number}} context
   */
  #cell(row, column, { scene: { analysis, palette }, contents, indent, width }) {
    const { node } = row, cell = create("span", column), path = objectPath(this.#profile, node.func);
    cell.role = "gridcell";
    if (column === "name") {
      const { name } = this.#profile.functions[node.func], twisty = create("span", "twisty");
      cell.style.paddingLeft = `${indent}px`;
      cell.title = name;
      if (node.children.length) twisty.onclick = () => this.#fold(row, !row.isOpen);
      cell.append(twisty, swatch(palette.ofFunction(node.func)),
                  create(analysis.matches?.[node.func] && !contents.only ? "mark" : "span", "",
                         shortened(name, Math.max(24, Math.floor((width - indent) / LETTER_WIDTH) - 5))));
    } else if (column === "object") {
      cell.textContent = baseName(cell.title = path);
    } else if (column === "change") {
      const change = shareChange(analysis, node.total, row.other);
      cell.textContent = changeText(change);
      if (Math.abs(change) >= 0.0001) cell.classList.add(change > 0 ? "grew" : "shrank");
    } else if (node[column]) {
      const share = percentText(node[column], contents.whole);
      cell.style.setProperty("--share", share);
      cell.append(create("span", "share", share),
                  create("span", "faint", amountText(node[column], ["ns", "bytes"].includes(analysis.choice.unit) ? analysis.choice.unit : "")));
    }
    return cell;
  }

  #measure() {
    const { scrollTop, clientHeight } = this.#scroller;
    this.#viewport = { top: scrollTop, height: clientHeight, width: this.#head.querySelector(".name")?.clientWidth ?? 0 };
    this.#draw();
  }

  #draw() {
    if (!this.#shown) return;
    const { scene, contents } = this.#shown, scroller = this.#scroller, { top, height, width } = this.#viewport;
    const first = Math.floor(Math.max(0, Math.min(top, this.#rows.length * ROW_HEIGHT - height)) / ROW_HEIGHT);
    const rows = this.#rows.slice(first, first + Math.ceil(height / ROW_HEIGHT) + 2);
    // Deep rows move left together, and then closer together, so that their names stay in view.
    const depths = rows.map(({ depth }) => depth), deepest = Math.max(...depths), room = width * 0.4;
    const shift = Math.min(...depths, Math.max(0, Math.ceil(deepest - room / INDENT)));
    const step = Math.min(INDENT, room / (deepest - shift || 1));

    this.#body.replaceChildren(...rows.map((row, i) => {
      const index = first + i, indent = (row.depth - shift) * step;
      const line = create("div", "row", ...contents.columns.map(
        column => this.#cell(row, column, { scene, contents, indent, width })));
      Object.assign(line, { id: `${scroller.id}-${index}`, role: "row", ariaLevel: row.depth + 1,
                            ariaRowIndex: index + 2, ariaSelected: index === this.#cursor,
                            ariaExpanded: row.node.children.length ? row.isOpen : null });
      line.style.top = `${index * ROW_HEIGHT}px`;
      line.onclick = ({ target, detail }) => {
        const isTwisty = target instanceof Element && target.matches(".twisty");
        this.#moveTo(index);
        if (!isTwisty && (detail > 1 || contents.shape === "functions")) this.#actions.activate(row.node.func);
      };
      return line;
    }));
    scroller.setAttribute("aria-activedescendant", `${scroller.id}-${this.#cursor}`);
  }
}
