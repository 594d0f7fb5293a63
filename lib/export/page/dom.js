// Names are untrusted. They reach the page only as text nodes, attributes and canvas text.

/** @param {string} id */
export function element(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`it has no element ${id}`);
  return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function create(tag, className, ...children) {
  const created = document.createElement(tag);
  if (className) created.className = className;
  created.append(...children);
  return created;
}

/**
 * A small square of a colour.
 * @param {string} colour
 */
export function swatch(colour) {
  const square = create("i", "swatch");
  square.style.background = colour;
  return square;
}

/**
 * Clears a canvas and gives its context, which counts in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function resetCanvas(canvas, width, height) {
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/**
 * Scrolls as little as it takes to show the pixels from `top` to `bottom`.
 * @param {HTMLElement} scroller
 * @param {number} top
 * @param {number} bottom
 */
export function reveal(scroller, top, bottom) {
  scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, bottom - scroller.clientHeight));
}

/**
 * Runs the action of a key, if it has one.
 * @param {KeyboardEvent} event
 * @param {Partial<Record<string, () => void>>} actions
 */
export function dispatchKey(event, actions) {
  const action = actions[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  event.stopPropagation();
  action();
}

/**
 * Shows the tooltip near the pointer, or hides it if there are no lines.
 * @param {MouseEvent} event
 * @param {HTMLElement[]} lines
 */
export function showTooltip({ clientX, clientY }, lines) {
  const tooltip = element("tooltip"), gap = 14;
  tooltip.replaceChildren(...lines);
  tooltip.hidden = !lines.length;
  if (tooltip.hidden) return;
  const { offsetWidth, offsetHeight } = tooltip, below = clientY + gap;
  tooltip.style.left = `${Math.max(0, Math.min(clientX + gap, innerWidth - offsetWidth - gap))}px`;
  tooltip.style.top = `${below + offsetHeight < innerHeight ? below : Math.max(0, clientY - gap - offsetHeight)}px`;
}
