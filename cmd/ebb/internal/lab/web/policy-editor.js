import { capitalized, copyButton, fill, h } from "../../page/web/dom.js";
import { call } from "./api.js";
import { causePlace } from "./causes.js";
import { Latest } from "./latest.js";
import { cleaned, split } from "./policy-rules.js";

/** @import {Explanation} from "./api.js" */

const shownWaits = 10;

/**
 * Edits a policy's text, and draws the range of each wait as one types.
 * @param {AbortSignal} closed
 * @param {(typed: string) => void} onEdit
 * @param {{command: () => string, verdict: HTMLElement}} view
 *   the command that reproduces it, and a place for its verdict
 */
export function policyEditor(closed, onEdit, { command, verdict }) {
  const typed = () => cleaned(text.value);
  /** @type {HTMLTextAreaElement} */
  const text = h("textarea", {
    name: "policy",
    rows: 2,
    spellcheck: "false",
    autocapitalize: "off",
    "aria-label": "Policy text",
    "aria-describedby": "policy-fault",
    oninput: () => onEdit(typed()),
  });
  const fault = h("p", { class: "fault", id: "policy-fault", hidden: true });
  const waits = h("div", { class: "waits" });
  const words = h("div", { class: "prose hint" });
  let go = "";
  let shown = "";
  const copyGo = copyButton("Go", () => go);
  const copies = h(
    "div",
    { class: "actions", role: "group", "aria-label": "Copy the policy as" },
    h("span", { class: "hint" }, "Copy as"),
  );
  copies.append(copyButton("Text", typed), copyGo, copyButton("Command", command));

  /** @param {string} problem */
  function judge(problem) {
    fault.textContent = capitalized(problem);
    fault.hidden = !problem;
    text.ariaInvalid = String(Boolean(problem));
    copyGo.disabled = Boolean(problem) || explained.busy;
    waits.dataset.state = problem ? "stale" : explained.busy ? "running" : "fresh";
  }

  const explained = new Latest(
    closed,
    (/** @type {Explanation} */ explanation) => {
      go = explanation.go;
      fill(waits, ...waitRows(explanation));
      fill(words, ...explanation.words.map((sentence) => h("p", {}, sentence)), h("pre", {}, explanation.resolved));
      judge("");
    },
    ({ message }) => judge(message),
  );

  const inWords = h("details", {}, h("summary", {}, "In words"), words);
  return {
    element: h(
      "div",
      { class: "stack editor" },
      text,
      fault,
      causePlace("policy", "label"),
      verdict,
      waits,
      copies,
      inWords,
      keys(),
    ),
    /**
     * Whether the policy is the one being typed, under whatever name.
     * @param {string} policy
     */
    isTyping: (policy) => document.activeElement === text && split(typed()).source === split(policy).source,
    /**
     * @param {string} policy
     * @param {string} [source] the part of it to edit
     */
    show(policy, source = policy) {
      if (!this.isTyping(policy)) text.value = source;
      if (policy === shown) return;
      shown = policy;
      waits.dataset.state = "running";
      copyGo.disabled = true;
      explained.ask((signal) => call("explain", { policy }, signal));
    },
  };
}

/** @param {Explanation} explanation */
function waitRows({ waits, more }) {
  if (waits.length === 0) return [h("p", { class: "hint" }, "It never retries.")];
  const shown = waits.slice(0, shownWaits);
  const longest = Math.max(...shown.map((wait) => wait.max_s)) || 1;
  const rows = shown.map(({ retry, min_s, mean_s, max_s, label }) => {
    const style = `--from: ${min_s / longest}; --mean: ${mean_s / longest}; --to: ${max_s / longest}`;
    return h("li", {}, h("span", {}, String(retry)), h("i", { style }), h("span", {}, label));
  });
  const rest = (more || waits.length > shown.length) && h("p", { class: "hint" }, "More retries follow.");
  return [h("p", { class: "hint" }, "The wait before each retry: range and mean"), h("ol", {}, ...rows), rest];
}

function keys() {
  const rows = [
    ["curve", "exponential, polynomial, linear, fibonacci, constant, none"],
    ["base, cap", "the first ceiling and the highest, such as 100ms and 5s"],
    ["factor", "how fast the ceiling grows"],
    ["jitter", "full, equal, none, decorrelated, or a share"],
    ["attempts", "the first included, or unlimited"],
    ["within, timeout", "limits on the whole call, and on one attempt"],
    ["hedge", "when a second attempt starts, such as 30ms or p95"],
    ["budget", "what each success makes up of an overload, such as 20%, or off"],
    ["inflight, breaker, throttle, rate", "more guards, off unless set"],
  ];
  const list = h(
    "dl",
    { class: "keys hint" },
    ...rows.flatMap(([key, meaning]) => [h("dt", {}, h("code", {}, key)), h("dd", {}, meaning)]),
  );
  return h(
    "details",
    {},
    h("summary", {}, "What to type"),
    h("p", { class: "hint" }, "A preset’s name, if you like, then key=value words."),
    list,
  );
}
