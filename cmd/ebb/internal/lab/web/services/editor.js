import { fill, h } from "../../../page/web/dom.js";

/** @import {State} from "../state.js" */
/** @import {Fault} from "../fault.js" */

/**
 * A text field with numbered lines, which shows a mistake at its line.
 * @param {State} state
 * @param {(text: string) => void} onEdit
 */
export function scenarioEditor(state, onEdit) {
  // The field lies over a copy of its lines, which gives it its height, its numbers and its marks.
  const lines = h("div", { class: "lines", "aria-hidden": "true" });
  const text = h("textarea", {
    name: "scenario",
    spellcheck: "false",
    autocapitalize: "off",
    "aria-label": "Scenario",
    "aria-describedby": "scenario-fault",
    oninput: () => onEdit(text.value),
  });
  const message = h("p", { class: "fault", id: "scenario-fault", role: "alert", hidden: true });
  let faultyLine = 0;

  function mark() {
    const all = text.value.split("\n");
    fill(lines, ...all.map((line, i) => h("div", { class: i + 1 === Math.min(faultyLine, all.length) && "faulty" }, `${line} `)));
    const line = lines.querySelector(".faulty");
    // The message hangs below its line, unless that would hide the line being typed.
    const caretLine = text.value.slice(0, text.selectionStart).split("\n").length;
    const clear = document.activeElement !== text || caretLine <= faultyLine || caretLine > faultyLine + 4;
    message.classList.toggle("at-line", Boolean(line) && clear);
    if (line instanceof HTMLElement) message.style.setProperty("--top", `${line.offsetTop + line.offsetHeight}px`);
  }

  state.watch(["scenario"], () => {
    if (text.value !== state.get("scenario")) text.value = state.get("scenario");
    mark();
  });
  for (const event of ["keyup", "click"]) text.addEventListener(event, mark);

  return {
    element: h("div", { class: "source" }, h("div", {}, lines, text), message),
    /** @param {Fault} [fault] */
    judge(fault) {
      faultyLine = fault?.line ?? 0;
      message.textContent = fault?.message ?? "";
      message.hidden = !fault;
      text.ariaInvalid = String(Boolean(fault));
      mark();
    },
  };
}
