// The flame graph. Only boxes wide enough to see are placed, and only lines in view are drawn.

import { shareChange } from "./analysis.js";
import { figuresOf, showDetails } from "./details.js";
import { create, dispatchKey, element, resetCanvas, reveal, showTooltip } from "./dom.js";
import { objectPath, percentText, SEPARATOR, shortened } from "./format.js";
/** @import {Analysis} from "./analysis.js" */
/** @import {Scene} from "./main.js" */
/** @import {Profile} from "./profile.js" */
/** @import {Update} from "./state.js" */
/** @import {CallNode} from "./trees.js" */

const BOX_HEIGHT = 19, NARROWEST_BOX = 1, NARROWEST_LABEL = 28, LABEL_FONT = "12px system-ui, sans-serif";

/**
 * @typedef {object} Box
 * @property {CallNode} node
 * @property {CallNode | undefined} matched  its stacks that hold a match further from the root
 * @property {CallNode | undefined} other  on the other side of a differential profile
 * @property {Box | null} parent
 * @property {number} depth
 * @property {number} x
 * @property {number} width
 */

/**
 * @param {Profile} profile
 * @param {Analysis} analysis
 * @param {number[]} zoom
 * @param {number} width
 */
function layOut({ functions }, analysis, zoom, width) {
  /** @type {(parent: Box, node: CallNode, x: number, width: number) => Box} */
  const place = (parent, node, x, width) => ({
    node, parent, x, width, depth: parent.depth + 1, other: parent.other?.child(node.func),
    matched: analysis.matches?.[node.func] ? undefined : parent.matched?.child(node.func),
  });
  /** @type {(a: CallNode, b: CallNode) => number} */
  const byName = (a, b) => {
    const first = functions[a.func].name, second = functions[b.func].name;
    return first < second ? -1 : first > second ? 1 : a.func - b.func;
  };
  // What an inverted graph is read for is its ranking.
  const order = analysis.shape === "inverted"
    ? (/** @type {CallNode} */ a, /** @type {CallNode} */ b) => b.total - a.total || byName(a, b) : byName;

  /** @type {Box} */
  let zoomed = { node: analysis.tree, matched: analysis.matchedTree, other: analysis.otherTree,
                 parent: null, depth: 0, x: 0, width };
  const lines = [];
  for (const func of zoom) {
    const child = zoomed.node.child(func);
    if (!child) break;
    lines.push([zoomed]);
    zoomed = place(zoomed, child, 0, width);
  }
  const scale = width / zoomed.node.total;
  let largestChange = 0.01;
  for (let line = [zoomed]; line.length;) {
    const next = [];
    for (const box of line) {
      if (analysis.otherTree)
        largestChange = Math.max(largestChange, Math.abs(shareChange(analysis, box.node.total, box.other)));
      let { x } = box;
      for (const child of box.node.children.filter(({ total }) => total * scale >= NARROWEST_BOX).sort(order)) {
        next.push(place(box, child, x, child.total * scale));
        x += child.total * scale;
      }
    }
    lines.push(line);
    line = next;
  }
  return { lines, zoomed, largestChange, width };
}

/** @param {Box} box */
function pathTo(box) {
  const path = [];
  for (let at = box; at.parent; at = at.parent) path.push(at.node.func);
  return path.reverse();
}

export class FlameGraph {
  #profile;
  #update;
  #scroller = element("view");
  #canvas = /** @type {HTMLCanvasElement} */ (element("graph"));
  /** @type {{scene: Scene, layout: ReturnType<typeof layOut>, isRootOnTop: boolean, height: number} | undefined} */
  #shown;
  /** The box under the pointer, or the one that the arrow keys reached. @type {Box | undefined} */ #current;

  /**
   * @param {Profile} profile
   * @param {Update} update
   */
  constructor(profile, update) {
    const canvas = this.#canvas;
    this.#profile = profile;
    this.#update = update;
    this.#scroller.onscroll = () => this.#draw();
    this.#scroller.onkeydown = event => this.#onKey(event);
    canvas.onmousemove = event => this.#hover(event, this.#boxAt(event));
    canvas.onmouseleave = event => this.#hover(event, undefined);
    canvas.onclick = event => this.#zoomTo(this.#boxAt(event));
    canvas.oncontextmenu = event => {
      event.preventDefault();
      this.#select(this.#boxAt(event));
    };
  }

  get currentFunction() {
    return (this.#current ?? this.#shown?.layout.zoomed)?.node.func;
  }

  focus() {
    this.#scroller.focus();
  }

  /** @param {Scene} scene */
  show(scene) {
    const { state, analysis } = scene, scroller = this.#scroller, before = this.#shown;
    const isRootOnTop = state.flipped !== state.inverted;
    const isKept = before?.scene.analysis.tree === analysis.tree &&
      before.scene.analysis.matchedTree === analysis.matchedTree &&
      before.layout.width === scroller.clientWidth && before.scene.state.zoom.join() === state.zoom.join();
    const layout = isKept ? before.layout : layOut(this.#profile, analysis, state.zoom, scroller.clientWidth);
    const height = layout.lines.length * BOX_HEIGHT;

    this.#shown = { scene, layout, isRootOnTop, height: scroller.clientHeight };
    scroller.classList.toggle("root-on-top", isRootOnTop);
    element("extent").style.height = `${height}px`;
    this.#canvas.style.height = `${Math.min(height, scroller.clientHeight)}px`;
    if (!isKept || isRootOnTop !== before.isRootOnTop || scroller.clientHeight !== before.height) {
      const top = this.#topOf(layout.zoomed.depth), margin = 4 * BOX_HEIGHT;
      scroller.scrollTop = isRootOnTop ? top - margin : top + BOX_HEIGHT + margin - scroller.clientHeight;
    }
    this.#point(isKept ? this.#current : undefined);
  }

  /** @param {number} depth */
  #topOf(depth) {
    const shown = this.#shown;
    return BOX_HEIGHT * (!shown || shown.isRootOnTop ? depth : shown.layout.lines.length - 1 - depth);
  }

  /** @param {MouseEvent} event */
  #boxAt({ offsetX, offsetY }) {
    // The mapping between depth and line is its own inverse.
    const depth = this.#topOf(Math.floor((offsetY + this.#scroller.scrollTop) / BOX_HEIGHT)) / BOX_HEIGHT;
    return this.#shown?.layout.lines[depth]?.find(({ x, width }) => offsetX >= x && offsetX < x + width);
  }

  /** @param {Box | undefined} box */
  #point(box) {
    if (!this.#shown) return;
    const { scene, layout: { zoomed } } = this.#shown, { node, other } = box ?? zoomed;
    const figures = figuresOf(scene.analysis, node, other);
    if (zoomed.depth && node.total < zoomed.node.total)
      figures.push(`${percentText(node.total, zoomed.node.total)} of the zoom`);
    this.#current = box;
    showDetails(this.#profile, node.func, figures);
    this.#draw();
  }

  /**
   * @param {MouseEvent} event
   * @param {Box | undefined} box
   */
  #hover(event, box) {
    // The pointer also leaves when another view takes this one's place, and with it the footer.
    if (box !== this.#current && !this.#scroller.hidden) this.#point(box);
    this.#canvas.style.cursor = box ? "pointer" : "";
    showTooltip(event, !box || !this.#shown ? [] : [
      create("b", "", this.#profile.functions[box.node.func].name),
      create("p", "", figuresOf(this.#shown.scene.analysis, box.node, box.other).join(SEPARATOR)),
      create("p", "faint", objectPath(this.#profile, box.node.func)),
    ]);
  }

  /** @param {Box | undefined} box */
  #zoomTo(box) {
    if (!box) return;
    const follows = this.#shown?.scene.state.function.length && box.node.func < this.#profile.rootFunc;
    this.#update({ zoom: pathTo(box), ...follows ? { function: [box.node.func] } : {} });
  }

  /** @param {Box | undefined} box */
  #select(box) {
    if (box && box.node.func < this.#profile.rootFunc) this.#update({ function: [box.node.func] });
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (!this.#shown) return;
    const { layout: { lines, zoomed }, isRootOnTop } = this.#shown, box = this.#current ?? zoomed;
    const line = lines[box.depth];
    const [widest] = (lines[box.depth + 1] ?? []).filter(({ parent }) => parent === box)
      .sort((a, b) => b.width - a.width);
    const moveTo = (/** @type {Box | null | undefined} */ target) => () => {
      const top = this.#topOf((target ?? box).depth);
      reveal(this.#scroller, top, top + BOX_HEIGHT);
      this.#point(target ?? box);
    };

    dispatchKey(event, {
      ArrowUp: moveTo(isRootOnTop ? box.parent : widest),
      ArrowDown: moveTo(isRootOnTop ? widest : box.parent),
      ArrowLeft: moveTo(line[line.indexOf(box) - 1]),
      ArrowRight: moveTo(line[line.indexOf(box) + 1]),
      Enter: () => this.#zoomTo(box),
      Backspace: () => this.#zoomTo(zoomed.parent ?? undefined),
    });
  }

  #draw() {
    if (!this.#shown) return;
    const { scene: { analysis, palette }, layout } = this.#shown, { theme } = palette;
    const height = this.#canvas.clientHeight, { scrollTop } = this.#scroller;
    const context = resetCanvas(this.#canvas, layout.width, height);

    /** @type {(box: Box, y: number) => void} */
    const drawBox = (box, y) => {
      const { node, x, matched } = box, width = box.width > 3 ? box.width - 1 : box.width;
      context.globalAlpha = box.depth < layout.zoomed.depth ? 0.5 : 1;
      context.fillStyle = analysis.matches?.[node.func] ? theme.match
        : analysis.otherTree ? palette.ofChange(shareChange(analysis, node.total, box.other) / layout.largestChange)
        : palette.ofFunction(node.func);
      context.fillRect(x, y, width, BOX_HEIGHT - 1);
      // The underline leads to matches that are too narrow to be drawn.
      if (matched?.total) {
        context.fillStyle = theme.underline;
        context.fillRect(x, y + BOX_HEIGHT - 3, Math.max(1, width * matched.total / node.total), 2);
      }
      context.globalAlpha = 1;
      if (width >= NARROWEST_LABEL) {
        const { name } = this.#profile.functions[node.func], room = width - 8, start = name.slice(0, room);
        const fitting = Math.floor(start.length * room / context.measureText(start).width);
        context.fillStyle = theme.text;
        context.fillText(shortened(name, fitting), x + 4, y + 13, room + 2);
      }
      if (box === this.#current) context.strokeRect(x + 0.75, y + 0.75, width - 1.5, BOX_HEIGHT - 2.5);
    };

    context.font = LABEL_FONT;
    context.strokeStyle = theme.outline;
    context.lineWidth = 1.5;
    layout.lines.forEach((line, depth) => {
      const y = this.#topOf(depth) - scrollTop;
      if (y > -BOX_HEIGHT && y < height) for (const box of line) drawBox(box, y);
    });
  }
}
