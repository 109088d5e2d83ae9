// Controls that each keep one setting of the state. The server judges the values.

import { h } from "../../page/web/dom.js";
import { causePlace } from "./causes.js";
import { withDecimalPoint } from "./numbers.js";

/** @import {Child} from "../../page/web/dom.js" */
/** @import {State} from "./state.js" */

/**
 * It is a text field even for a number. A number field drops the keys that it does not expect, so that 0,5 becomes 5.
 * @param {State} state
 * @param {string} name
 * @param {Record<string, string | number>} attributes
 */
function input(state, name, attributes) {
  const typed = () => withDecimalPoint(element.value);
  /** @type {HTMLInputElement} */
  const element = h("input", {
    type: "text",
    name,
    autocomplete: "off",
    spellcheck: "false",
    oninput: () => typed() !== "" && state.set({ [name]: typed() }),
    onblur: () => (element.value = state.get(name)),
    ...attributes,
  });
  state.watch([name], () => typed() !== state.get(name) && (element.value = state.get(name)));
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
  const track = h("input", {
    type: "range",
    name,
    min,
    max,
    step,
    "aria-label": label,
    oninput: () => state.set({ [name]: track.value }),
  });
  state.watch([name], () => {
    track.value = state.get(name);
    track.style.setProperty("--filled", String((track.valueAsNumber - min) / (max - min)));
  });
  const number = input(state, name, { inputmode: step < 1 ? "decimal" : "numeric" });
  return h("div", { class: "slider" }, h("label", { class: "row" }, label, number), track, causePlace(name));
}

/**
 * @param {State} state
 * @param {string} name
 * @param {string} label
 */
export function field(state, name, label) {
  return h("label", { class: "field" }, label, input(state, name, { autocapitalize: "off" }));
}

/**
 * @param {State} state
 * @param {string} name
 * @param {string} label
 * @param {Record<string, string>} options each value's label
 * @param {(value: string) => void} [choose]
 */
export function select(state, name, label, options, choose = (value) => state.set({ [name]: value })) {
  const element = h(
    "select",
    { name, onchange: () => choose(element.value) },
    ...Object.entries(options).map(([value, text]) => h("option", { value }, text)),
  );
  state.watch([name], () => (element.value = state.get(name)));
  return h("label", { class: "field" }, label, element);
}

/**
 * @param {State} state
 * @param {string} name
 * @param {string} label
 */
export function toggle(state, name, label) {
  const element = h("input", {
    type: "checkbox",
    role: "switch",
    name,
    onchange: () => state.set({ [name]: String(element.checked) }),
  });
  state.watch([name], () => (element.checked = state.get(name) === "true"));
  return h("label", { class: "toggle" }, element, label);
}

/** @param {...Child} fields */
export function fieldRow(...fields) {
  const row = h("div", { class: "fields" }, ...fields);
  return h("div", {}, row, causePlace(...[...row.querySelectorAll("input")].map(({ name }) => name)));
}

/**
 * The settings of every simulation, after any others that share their row.
 * @param {State} state
 * @param {...Child} others
 */
export function sampling(state, ...others) {
  return fieldRow(...others, field(state, "runs", "Runs"), field(state, "seed", "Seed"));
}
