// A track for each thread. Selecting time or threads here filters all the other views.

import { binActivity, peakOf, sampleAt, waitLength } from "./activity.js";
import { memoized } from "./analysis.js";
import { create, dispatchKey, element, resetCanvas, reveal, showTooltip, swatch } from "./dom.js";
import { amountText, momentText, SEPARATOR, shortened } from "./format.js";
import { binLive, liveCurve, livePeak } from "./heap.js";
import { toggled } from "./state.js";
/** @import {Palette} from "./colours.js" */
/** @import {Scene} from "./main.js" */
/** @import {Profile, Series, ThreadState} from "./profile.js" */
/** @import {Stacks} from "./stacks.js" */
/** @import {Update} from "./state.js" */

const TRACK_HEIGHT = 22, TICK_SPACING = 90, SHORTEST_DRAG = 3, TOOLTIP_FRAMES = 12;
/** From the bottom of a track up. @type {ThreadState[]} */
const THREAD_STATES = ["running", "queued", "waiting"];
const STATE_NAMES = { running: "running", queued: "waiting for a CPU", waiting: "waiting" };

/**
 * All that the tracks' pixels depend on. A selection is not part of it.
 * @typedef {object} Plot
 * @property {number[]} span
 * @property {number} width
 * @property {number[]} running  the event that stands for running; on a hybrid CPU, one for each PMU
 * @property {boolean} isLive  the tracks show live memory, in place of `running`
 * @property {number} peak  of that event: what fills a thread's track
 * @property {number[]} events  those that are highlighted
 * @property {Uint8Array | null} highlight
 * @property {Stacks} stacks
 * @property {Palette} palette
 */

export class Timeline {
  #profile;
  #update;
  #scroller = element("timeline");
  #axis = element("axis");
  /** @type {{scene: Scene, plot: Plot} | undefined} */ #shown;
  /** The tracks in view. @type {Map<number, HTMLElement>} */ #rows = new Map();
  /** @type {{x: number, range: number[], hasMoved: boolean} | undefined} */ #drag;

  #plot = memoized(/** @type {(span: number[], width: number, events: number[], highlight: Uint8Array | null,
                               stacks: Stacks, palette: Palette) => Plot} */
    (span, width, events, highlight, stacks, palette) => {
      const { header, series } = this.#profile;
      const running = [events, ...header.choices.map(choice => choice.events)]
        .map(list => list.filter(event => header.events[event].state === "running"))
        .find(list => series.some(({ event }) => list.includes(event))) ?? [];
      const { heap } = header, isLive = Boolean(heap && (events.includes(heap.allocated) || events.includes(heap.live)));
      return { span, width, running: isLive && heap ? [heap.allocated] : running, isLive, events, highlight, stacks, palette,
               peak: isLive ? this.#livePeak().bytes || 1 : this.#peak(running, span, width) };
    });

  #liveCurve = memoized(() => liveCurve(this.#profile, this.#profile.series));
  #livePeak = memoized(() => livePeak(this.#liveCurve()));

  #peak = memoized(/** @type {(events: number[], span: number[], width: number) => number} */
    (events, span, width) => !events.length || this.#profile.header.events[events[0]].isTime ? 1
      : this.#profile.tracks.reduce((peak, { series }) => Math.max(peak, peakOf(binActivity(
        this.#profile, series.filter(one => events.includes(one.event)), span, width))), Number.MIN_VALUE));

  /**
   * @param {Profile} profile
   * @param {Update} update
   */
  constructor(profile, update) {
    const scroller = this.#scroller;
    this.#profile = profile;
    this.#update = update;
    element("tracks").style.height = `${profile.tracks.length * TRACK_HEIGHT}px`;
    scroller.style.height = `${Math.min(scroller.scrollHeight + 8, Math.round(innerHeight * 0.27))}px`;
    scroller.onscroll = () => this.#drawTracks();
    scroller.onkeydown = event => this.#onKey(event);
    scroller.onpointerdown = event => this.#startDrag(event);
    scroller.onpointermove = event => this.#drag ? this.#dragTo(event, "preview") : this.#hover(event);
    scroller.onpointerup = scroller.onpointercancel = event => this.#endDrag(event);
    scroller.onpointerleave = event => showTooltip(event, []);
    element("all-threads").onclick = () => update({ threads: [] });
    element("peak").hidden = !profile.header.heap;
    element("peak").onclick = () => this.selectPeak();
    element("zoom-in").onclick = () => this.zoomIn();
    element("zoom-out").onclick = () => this.zoomOut();
  }

  selectPeak() {
    const { header: { heap, events, resolution }, extent } = this.#profile;
    if (heap)
      this.#update({ event: events[heap.live].name, span: [], range: [extent[0], this.#livePeak().moment + resolution] });
  }

  zoomIn() {
    const range = this.#shown?.scene.state.range;
    if (range?.length) this.#update({ span: range, range: [] });
  }

  zoomOut() {
    const state = this.#shown?.scene.state;
    if (state?.span.length) this.#update({ span: [], range: state.range.length ? state.range : state.span });
  }

  /** @param {Scene} scene */
  show(scene) {
    const { state, analysis, palette } = scene, before = this.#shown?.plot;
    const span = state.span.length ? state.span : this.#profile.extent;
    const plot = this.#plot(span, Math.max(1, this.#axis.clientWidth), analysis.choice.events,
                            analysis.highlight, analysis.stacks, palette);
    this.#shown = { scene, plot };
    if (plot !== before) {
      this.#rows.clear();
      this.#drawAxis(plot);
      this.#drawLegend(plot);
      this.#paint(/** @type {HTMLCanvasElement} */ (element("overview")), this.#profile.series, plot, true);
    }
    this.#drawTracks();

    const selection = element("selection");
    const [left, right] = state.range.map(time => (time - span[0]) / (span[1] - span[0]) * plot.width);
    selection.hidden = !state.range.length;
    selection.style.left = `${left}px`;
    selection.style.width = `${right - left}px`;
    element("zoom-in").toggleAttribute("disabled", !state.range.length);
    element("zoom-out").toggleAttribute("disabled", !state.span.length);
  }

  /** @param {Plot} plot */
  #drawAxis({ span: [from, until], width }) {
    const least = Math.max(1, (until - from) * TICK_SPACING / width), power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find(factor => factor * power >= least) ?? 10), ticks = [];
    for (let time = Math.ceil(from / step) * step; time < until; time += step) {
      const tick = create("span", "", momentText(time, step));
      tick.style.left = `${(time - from) / (until - from) * width}px`;
      ticks.push(tick);
    }
    this.#axis.replaceChildren(...ticks);
  }

  /** @param {Plot} plot */
  #drawLegend({ running, isLive, peak, highlight, palette: { theme } }) {
    const { events } = this.#profile.header;
    const items = THREAD_STATES.filter(state => events.some(event => event.state === state)).map(state => {
      const isRate = state === "running" && running.some(event => !events[event].isTime);
      return create("span", "", swatch(theme[state]),
                    isLive && isRate ? `live memory, at most ${amountText(peak, "bytes")}`
                      : isRate ? running.map(event => events[event].name).join(" + ") : STATE_NAMES[state]);
    });
    if (highlight) items.push(create("span", "", swatch(theme.highlight), "function or match"));
    element("states").replaceChildren(...items);
  }

  /**
   * The sum of all threads leaves waits out, since idle threads would fill it.
   * @param {HTMLCanvasElement} canvas
   * @param {Series[]} series
   * @param {Plot} plot
   * @param {boolean} isSum
   */
  #paint(canvas, series, { span, width, running, isLive, peak, events, highlight, stacks, palette }, isSum) {
    const profile = this.#profile, height = isSum ? canvas.clientHeight : TRACK_HEIGHT - 3;
    const context = resetCanvas(canvas, width, height), filled = new Float64Array(width);
    /** @type {(bins: Float64Array, full: number, base: Float64Array, colour: string) => void} */
    const stack = (bins, full, base, colour) => {
      context.fillStyle = colour;
      bins.forEach((value, x) => {
        // Anything at all gets a pixel, so that a short burst in a long recording shows.
        const rise = value / full < 1e-7 ? 0 : Math.min(height - base[x], Math.max(1, height * value / full));
        if (rise > 0) context.fillRect(x, height - (base[x] += rise), 1, rise);
      });
    };

    if (isLive) {
      stack(binLive(isSum ? this.#liveCurve() : liveCurve(profile, series), span, width), peak, filled, palette.theme.running);
      if (highlight)
        stack(binLive(liveCurve(profile, series, row => highlight[stacks.nodeOfRow[row]]), span, width), peak,
              new Float64Array(width), palette.theme.highlight);
      return;
    }
    for (const state of isSum ? THREAD_STATES.slice(0, 1) : THREAD_STATES) {
      const own = series.filter(({ event }) =>
        state === "running" ? running.includes(event) : profile.header.events[event].state === state);
      if (!own.length) continue;
      const bins = binActivity(profile, own, span, width), base = filled.slice();
      const full = state !== "running" ? 1 : isSum ? Math.max(peak, peakOf(bins)) : peak;
      stack(bins, full, filled, palette.theme[state]);
      if (highlight)
        stack(binActivity(profile, own.filter(({ event }) => events.includes(event)), span, width,
                          row => highlight[stacks.nodeOfRow[row]]), full, base, palette.theme.highlight);
    }
  }

  /**
   * @param {number} index
   * @param {Plot} plot
   */
  #createTrack(index, plot) {
    const { thread, series } = this.#profile.tracks[index], canvas = create("canvas", "plot");
    const process = thread.process === thread.name ? "" : `${thread.process} `;
    const label = create("button", "label", create("span", "", thread.name),
                         create("span", "faint", `${process}${thread.tid}`));
    const row = create("div", "track", label, canvas);
    label.tabIndex = -1;
    label.onclick = event => {
      const threads = this.#shown?.scene.state.threads ?? [];
      const adds = event.ctrlKey || event.metaKey || event.shiftKey || threads.join() === String(index);
      this.#update({ threads: adds ? toggled(threads, index) : [index] });
      this.#scroller.focus();
    };
    row.style.top = `${index * TRACK_HEIGHT}px`;
    row.dataset.track = String(index);
    this.#paint(canvas, series, plot, false);
    return row;
  }

  #drawTracks() {
    if (!this.#shown) return;
    const { scene: { state }, plot } = this.#shown, { scrollTop, clientHeight } = this.#scroller;
    const end = Math.min(this.#profile.tracks.length, (scrollTop + clientHeight) / TRACK_HEIGHT);
    const rows = new Map(), list = element("tracks");
    for (let index = Math.floor(scrollTop / TRACK_HEIGHT); index < end; index++) {
      const row = this.#rows.get(index) ?? this.#createTrack(index, plot);
      row.classList.toggle("selected", state.threads.includes(index));
      if (!row.parentNode) list.append(row);
      rows.set(index, row);
    }
    const kept = new Set(rows.values());
    for (const row of [...list.children]) if (!kept.has(row)) row.remove();
    list.classList.toggle("filtered", state.threads.length > 0);
    this.#rows = rows;
  }

  /** @param {number} clientX */
  #momentAt(clientX) {
    const [from, until] = this.#shown?.plot.span ?? [0, 1], { left, width } = this.#axis.getBoundingClientRect();
    return Math.round(from + (until - from) * Math.min(1, Math.max(0, (clientX - left) / width)));
  }

  /** @param {PointerEvent} event */
  #startDrag(event) {
    if (event.button || !this.#shown || !(event.target instanceof Element) || !event.target.closest(".plot")) return;
    this.#drag = { x: event.clientX, range: this.#shown.scene.state.range, hasMoved: false };
    this.#scroller.setPointerCapture(event.pointerId);
    showTooltip(event, []);
  }

  /**
   * @param {PointerEvent} event
   * @param {"step" | "preview"} mode
   */
  #dragTo({ clientX }, mode) {
    if (!this.#drag || !(this.#drag.hasMoved ||= Math.abs(clientX - this.#drag.x) >= SHORTEST_DRAG)) return;
    const range = [this.#momentAt(this.#drag.x), this.#momentAt(clientX)].sort((a, b) => a - b);
    this.#update({ range: range[0] < range[1] ? range : [] }, mode);
  }

  /** @param {PointerEvent} event */
  #endDrag(event) {
    if (event.type === "pointercancel" && this.#drag) this.#update({ range: this.#drag.range });
    else if (this.#drag?.hasMoved) this.#dragTo(event, "step");
    else if (this.#drag) this.#update({ range: [] });
    this.#drag = undefined;
  }

  /** @param {PointerEvent} event */
  #hover(event) {
    const target = event.target instanceof Element ? event.target : null;
    const index = target?.closest("[data-track]")?.getAttribute("data-track");
    if (target?.id === "overview" && this.#shown?.plot.isLive) {
      const { span, width } = this.#shown.plot, moment = this.#momentAt(event.clientX), pixel = (span[1] - span[0]) / width;
      const [bytes] = binLive(this.#liveCurve(), [moment, moment + pixel], 1);
      return showTooltip(event, [create("p", "", `${momentText(moment, pixel)}${SEPARATOR}${amountText(bytes, "bytes")} live`)]);
    }
    if (!index || !this.#shown) return showTooltip(event, []);
    const profile = this.#profile, { thread, series } = profile.tracks[Number(index)];
    const lines = [create("b", "", thread.name)];

    if (!target?.matches(".plot"))
      return showTooltip(event, [...lines, create("p", "", `thread ${thread.tid} of ${thread.process} (${thread.pid})`),
                                 create("p", "faint wrapped", profile.header.commands[thread.command])]);
    const { span, width, running, stacks, palette } = this.#shown.plot, { events } = profile.header;
    const moment = this.#momentAt(event.clientX), pixel = (span[1] - span[0]) / width;
    const found = sampleAt(profile, series.filter(one => running.includes(one.event) || events[one.event].state !== "running"),
                           moment, Math.max(2 * pixel, profile.header.resolution));
    const state = found && events[found.series.event].state;
    const doing = !found || !state ? "no sample" : state === "running" ? this.#shown.plot.isLive ? "allocating" : STATE_NAMES[state]
      : `${STATE_NAMES[state]} for ${amountText(waitLength(profile, found.series, found.row), "ns")}`;
    lines.push(create("p", "", momentText(moment, pixel) + SEPARATOR + doing));
    for (let node = found ? stacks.chargedOfRow[found.row] : 0, count = 0; node && count <= TOOLTIP_FRAMES;
      node = stacks.parent[node], count++)
      lines.push(count === TOOLTIP_FRAMES ? create("p", "faint", "\u2026")
        : create("p", "", swatch(palette.ofFunction(stacks.func[node])),
                 shortened(profile.functions[stacks.func[node]].name, 70)));
    showTooltip(event, lines);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (!this.#shown || event.target !== this.#scroller) return;
    const { scene: { state }, plot: { span: [first, last] } } = this.#shown;
    const slide = (/** @type {number} */ direction) => () => {
      const [from, until] = state.range, length = until - from;
      const start = Math.min(last - length, Math.max(first, from + direction * Math.ceil(length / 2)));
      const resized = Math.min(last, from + Math.ceil(length * 2 ** direction));
      this.#update({ range: !state.range.length ? [first, Math.ceil(first + (last - first) / 10)]
        : event.shiftKey ? [from, resized] : [start, start + length] }, "replace");
    };
    const step = (/** @type {number} */ direction) => () => {
      const index = Math.min((state.threads.at(-1) ?? -1) + direction, this.#profile.tracks.length - 1);
      const kept = event.shiftKey ? state.threads.filter(other => other !== index) : [];
      reveal(this.#scroller, index * TRACK_HEIGHT, element("tracks").offsetTop + (index + 1) * TRACK_HEIGHT);
      this.#update({ threads: index < 0 ? [] : [...kept, index] }, "replace");
    };
    dispatchKey(event, { ArrowLeft: slide(-1), ArrowRight: slide(1), ArrowUp: step(-1), ArrowDown: step(1),
                         Enter: () => this.zoomIn(), Backspace: () => this.zoomOut() });
  }
}
