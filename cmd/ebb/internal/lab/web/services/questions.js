// Asks for the values that decide a verdict that is not known.

import { h } from "../../../page/web/dom.js";
import { causePlace } from "../causes.js";

/** @import {Question} from "../../../page/web/types.js" */

/** @typedef {Question & {workers?: string, attempts?: string, base?: string, timeout?: string}} Fact */

const callFields = [
  ["attempts", "Attempts in all", "1 if it never retries"],
  ["base", "Wait before a retry", "if any, such as 100ms"],
  ["timeout", "Timeout of an attempt", "such as 1s, or off"],
];
const serviceFields = [["workers", "Workers on each replica", "requests at once"]];

/**
 * What has been typed, by target and key. It outlasts the form, which goes with its drill.
 * @type {Map<string, string>}
 */
const typed = new Map();

/**
 * @param {Question[]} questions
 * @param {(facts: Fact[]) => void} answer
 */
export function questionForm(questions, answer) {
  const fieldsOf = (/** @type {Question} */ { isCall }) => (isCall ? callFields : serviceFields);

  /**
   * @param {Question} question
   * @param {number} index
   */
  function part(question, index) {
    const fields = fieldsOf(question).map(([key, label, placeholder]) => {
      const name = `${question.target} ${key}`;
      /** @type {HTMLInputElement} */
      const input = h("input", {
        type: "text",
        name,
        placeholder,
        value: typed.get(name),
        autocomplete: "off",
        autocapitalize: "off",
        oninput: () => typed.set(name, input.value),
      });
      return h("label", { class: "field" }, label, input);
    });
    const legend = question.isCall ? `The calls ${question.target}` : `The service ${question.target}`;
    return h("fieldset", {}, h("legend", {}, legend), h("div", {}, ...fields), causePlace(`fact${index}`));
  }

  /** @param {Event} event */
  function submit(event) {
    event.preventDefault();
    const values = (/** @type {Question} */ question) =>
      fieldsOf(question).map(([key]) => [key, typed.get(`${question.target} ${key}`)]);
    answer(questions.map((question) => ({ ...question, ...Object.fromEntries(values(question)) })));
  }

  const go = h("button", { type: "submit", class: "primary" }, "Use these, and drill again");
  const hint = questions.length > 1 && h("span", { class: "hint" }, "You may skip a call or a service.");
  return h(
    "form",
    { class: "stack tight questions", onsubmit: submit },
    ...questions.map(part),
    causePlace("facts"),
    h("div", { class: "actions" }, go, hint),
  );
}
