import { h } from "../../../page/web/dom.js";
import { notify } from "../notice.js";

/** @import {Fault} from "../fault.js" */

/**
 * Gives the element a child for each text. It touches only those that differ, so that a key costs little in a long
 * file.
 * @param {HTMLElement} element
 * @param {string[]} texts
 */
function updateLines(element, texts) {
  const old = [...element.children];
  let [head, tail] = [0, 0];
  const shorter = Math.min(old.length, texts.length);
  while (head < shorter && old[head].textContent === texts[head]) head++;
  while (head + tail < shorter && old.at(-1 - tail)?.textContent === texts.at(-1 - tail)) tail++;
  const [kept, changed] = [old.slice(head, old.length - tail), texts.slice(head, texts.length - tail)];
  for (const line of kept.slice(changed.length)) line.remove();
  changed.forEach(
    (text, i) => ((kept[i] ?? element.insertBefore(h("div"), old[old.length - tail] ?? null)).textContent = text),
  );
}

/**
 * A text field with numbered lines, which shows a mistake at its line.
 * @param {import("../main.js").Context} context
 * @param {Record<"edit" | "open", (text: string) => void>} library
 */
export function scenarioEditor({ state, catalog }, library) {
  let replacesAll = false;
  // The field lies over a copy of its lines, which gives it its height, its numbers and its marks.
  const lines = h("div", { class: "lines", "aria-hidden": "true" });
  const text = h("textarea", {
    name: "scenario",
    spellcheck: "false",
    autocapitalize: "off",
    "aria-label": "Scenario",
    "aria-describedby": "scenario-fault",
    oninput: save,
  });
  const message = h("p", { class: "fault", id: "scenario-fault", role: "alert", hidden: true });
  let faultyLine = 0;

  text.addEventListener("beforeinput", (event) => {
    const rest = text.value.slice(0, text.selectionStart) + text.value.slice(text.selectionEnd);
    replacesAll = rest.trim() === "" && !event.inputType.startsWith("history");
    if (event.data && rest.length + event.data.length > catalog.maxScenario) {
      event.preventDefault();
      notify(
        `That would make the scenario too long: the lab takes up to ${catalog.maxScenario >> 10} KiB. ` +
          "For traces, use “Import traces…”.",
      );
    }
  });

  // Typing or pasting over the whole text starts another scenario, and the one before is kept.
  function save() {
    if (text.value !== state.get("scenario")) (replacesAll ? library.open : library.edit)(text.value);
  }

  function mark() {
    const line = lines.children.item(Math.min(faultyLine, lines.children.length) - 1);
    if (!line?.matches(".faulty")) lines.querySelector(".faulty")?.classList.remove("faulty");
    line?.classList.add("faulty");
    // The message hangs below its line, unless that would hide the line being typed.
    // After the last lines comes the footer, which has it too.
    const caretLine = text.value.slice(0, text.selectionStart).split("\n").length;
    const clear = document.activeElement !== text || caretLine <= faultyLine || caretLine > faultyLine + 4;
    message.classList.toggle("at-line", Boolean(line) && clear && faultyLine < lines.children.length - 2);
    if (line instanceof HTMLElement) message.style.setProperty("--top", `${line.offsetTop + line.offsetHeight}px`);
  }

  state.watch(["scenario"], () => {
    if (text.value !== state.get("scenario")) text.value = state.get("scenario");
    updateLines(
      lines,
      text.value.split("\n").map((line) => `${line} `),
    );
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
