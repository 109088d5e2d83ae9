// Controls that each keep one setting of the state. The server judges the values.

import { h } from "../../page/web/dom.js";

/** @import {Child} from "../../page/web/dom.js" */
/** @import {State} from "./state.js" */

/**
 * @param {State} state
 * @param {string} name
 * @param {Record<string, string | number>} attributes
 */
function input(state, name, attributes) {
  /** @type {HTMLInputElement} */
  const element = h("input", {
    name,
    autocomplete: "off",
    oninput: () => element.value.trim() !== "" && state.set({ [name]: element.value.trim() }),
    onblur: () => (element.value = state.get(name)),
    ...attributes,
  });
  state.watch([name], () => element.value.trim() !== state.get(name) && (element.value = state.get(name)));
  return element;
}

/**
 * A slider for the usual range, with a number field that can go beyond it.
 * @param {State} state
 * @param {string} name
 * @param {string} label
 * @param {{min: number, max: number, step?: number}} range
 */
export function slider(state, name, label, { min, max, step = 1 }) {
  const track = h("input", { type: "range", name, min, max, step, "aria-label": label, oninput: () => state.set({ [name]: track.value }) });
  state.watch([name], () => {
    track.value = state.get(name);
    track.style.setProperty("--filled", String((track.valueAsNumber - min) / (max - min)));
  });
  const number = input(state, name, { type: "number", min: 0, step });
  return h("div", { class: "slider" }, h("label", { class: "row" }, label, number), track);
}

/**
 * @param {State} state
 * @param {string} name
 * @param {string} label
 */
export function field(state, name, label) {
  return h("label", { class: "field" }, label, input(state, name, { type: "text", spellcheck: "false" }));
}

/**
 * @param {State} state
 * @param {string} name
 * @param {string} label
 * @param {Record<string, string>} options each value's label
 * @param {(value: string) => void} [choose]
 */
export function select(state, name, label, options, choose = (value) => state.set({ [name]: value })) {
  const element = h("select", { name, onchange: () => choose(element.value) }, ...Object.entries(options).map(([value, text]) => h("option", { value }, text)));
  state.watch([name], () => (element.value = state.get(name)));
  return h("label", { class: "field" }, label, element);
}

/**
 * @param {State} state
 * @param {string} name
 * @param {string} label
 */
export function toggle(state, name, label) {
  const element = h("input", { type: "checkbox", role: "switch", name, onchange: () => state.set({ [name]: String(element.checked) }) });
  state.watch([name], () => (element.checked = state.get(name) === "true"));
  return h("label", { class: "toggle" }, element, label);
}

/** @param {...Child} fields */
export function fieldRow(...fields) {
  return h("div", { class: "fields" }, ...fields);
}

/**
 * The settings of every simulation, after any others that share their row.
 * @param {State} state
 * @param {...Child} others
 */
export function sampling(state, ...others) {
  return fieldRow(...others, field(state, "runs", "Runs"), field(state, "seed", "Seed"));
}
