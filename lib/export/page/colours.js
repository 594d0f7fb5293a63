// What canvases are painted with. The rest of the two themes is in page.css.

/** @import {CodeKind, Profile} from "./profile.js" */

/** @type {Record<CodeKind, {hue: number, saturation: number}>} */
const KIND_COLOURS = {
  program: { hue: 24, saturation: 88 },
  library: { hue: 46, saturation: 80 },
  kernel: { hue: 207, saturation: 58 },
  JIT: { hue: 135, saturation: 42 },
  unknown: { hue: 0, saturation: 0 },
};

const THEMES = {
  light: {
    lightness: 69, saturation: 1, text: "#1c1814", outline: "#1c1814", match: "#e879f9", underline: "#a21caf",
    neutral: [226, 223, 218], grew: [238, 96, 84], shrank: [92, 152, 236],
    running: "#2f9e6e", queued: "#f5a524", waiting: "#c5d3ea", highlight: "#c026d3",
  },
  dark: {
    lightness: 59, saturation: 0.72, text: "#141210", outline: "#ffffff", match: "#dd66ee", underline: "#7a0c8c",
    neutral: [150, 148, 146], grew: [232, 92, 80], shrank: [84, 146, 232],
    running: "#46bd8a", queued: "#f7c15c", waiting: "#35456a", highlight: "#e879f9",
  },
};

export class Palette {
  #profile;
  /** @type {Map<number, string>} */ #known = new Map();

  /**
   * @param {Profile} profile
   * @param {boolean} isDark
   */
  constructor(profile, isDark) {
    this.#profile = profile;
    this.theme = isDark ? THEMES.dark : THEMES.light;
  }

  /**
   * @param {CodeKind} kind
   * @param {number} hash  varies the shade; the default gives the middle one
   */
  ofKind(kind, hash = 4 << 8 | 4) {
    const { hue, saturation } = KIND_COLOURS[kind], { theme } = this;
    return `hsl(${hue + (hash & 255) % 9 - 4} ${saturation * theme.saturation}% ` +
      `${theme.lightness + (hash >>> 8) % 9 - 4}%)`;
  }

  /** @param {number} func */
  ofFunction(func) {
    let colour = this.#known.get(func);
    if (!colour) {
      const { name, object } = this.#profile.functions[func];
      let hash = 0;
      for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 16777619) >>> 0;
      colour = object < 0 ? this.ofChange(0) : this.ofKind(this.#profile.header.objects[object].kind, hash);
      this.#known.set(func, colour);
    }
    return colour;
  }

  /** @param {number} change  from -1 to 1 */
  ofChange(change) {
    const { neutral, grew, shrank } = this.theme;
    const far = change > 0 ? grew : shrank, part = Math.sqrt(Math.min(1, Math.abs(change)));
    return `rgb(${neutral.map((near, i) => Math.round(near + (far[i] - near) * part)).join(" ")})`;
  }
}
