// The side panel: one function's callers and callees.

import { element } from "./dom.js";
import { amountText, objectPath, percentText, SEPARATOR } from "./format.js";
import { Table } from "./table.js";
/** @import {Scene} from "./main.js" */
/** @import {Profile} from "./profile.js" */
/** @import {Update} from "./state.js" */

export class FunctionPanel {
  #profile;
  #update;
  #tables;

  /**
   * @param {Profile} profile
   * @param {Update} update
   */
  constructor(profile, update) {
    const actions = { activate: (/** @type {number} */ func) => update({ function: [func] }) };
    this.#profile = profile;
    this.#update = update;
    this.#tables = { callers: new Table(profile, element("callers"), actions),
                     callees: new Table(profile, element("callees"), actions) };
    element("close-panel").onclick = () => update({ function: [] });
  }

  /** @param {Scene} scene */
  show(scene) {
    const { state, analysis: { neighbours, weights, choice } } = scene;
    if (!neighbours) return;
    const [func] = state.function, { name, object } = this.#profile.functions[func];
    const { total } = neighbours.callers, whole = weights.total[0];
    const share = (/** @type {number} */ weight) => `${amountText(weight, choice.unit)} (${percentText(weight, whole)})`;

    element("function-name").textContent = element("function-name").title = name;
    element("function-object").textContent = objectPath(this.#profile, func);
    element("function-figures").textContent = `total ${share(total)}${SEPARATOR}self ${share(neighbours.self)}`;
    element("focus").onclick = () => this.#update({ focus: [func] });
    // A mark such as "[stack cut]" says what is not known of a stack, so it cannot be hidden.
    element("hide-function").toggleAttribute("disabled", object < 0);
    element("hide-function").onclick = () =>
      this.#update({ hiddenFunctions: [...state.hiddenFunctions, func], function: [] });
    for (const side of /** @type {const} */ (["callers", "callees"]))
      this.#tables[side].show(scene, { root: neighbours[side], shape: `${side} of ${func}`, sort: "total",
                                       columns: ["total", "name"], whole: total, opens: "only child" });
  }
}
