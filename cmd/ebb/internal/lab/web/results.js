import { button, card, copyButton, download, fill, h } from "../../page/web/dom.js";
import { commandWords } from "../../page/web/sections.js";
import { commandLine } from "./command.js";

/** @import {Child} from "../../page/web/dom.js" */
/** @import {View} from "../../page/web/types.js" */
/** @import {Job} from "./command.js" */
/** @import {State} from "./state.js" */

/** A place for what a run produces. */
export function output() {
  return h("div", { class: "stack output" });
}

/** A place among the controls for the verdict. It shows only where the results are not beside them. */
export function nearbyVerdict() {
  return h("div", { class: "stack output nearby" });
}

/** @param {...Child} children */
export function cardHead(...children) {
  return h("div", { class: "card-head" }, ...children);
}

/**
 * Calls the listener now, and whenever a change of the state changes the job.
 * @template {Job} J
 * @param {State} state
 * @param {() => J} job
 * @param {(job: J) => void} listener
 */
export function watchJob(state, job, listener) {
  let before = "";
  state.watch([], () => {
    const now = JSON.stringify(job());
    if (now === before) return;
    before = now;
    listener(job());
  });
}

/**
 * The card that ends every tab. All that it offers is of the settings on screen, so the CSV waits for their run.
 * @param {State} state
 * @param {() => Job} job
 * @param {...Child} actions
 */
export function takeaway(state, job, ...actions) {
  const code = h("code");
  const command = () => commandLine(job());
  let csv = "";
  const saveCSV = button("Download CSV", () => download(`ebb-${job().study}.csv`, csv));
  const link = copyButton("Copy link", () => new URL(state.address(), location.href).href);
  watchJob(state, job, () => fill(code, ...commandWords(command())));
  // The figures do not depend on what the file is called.
  watchJob(
    state,
    () => ({ ...job(), file: "" }),
    () => (saveCSV.disabled = true),
  );
  const buttons = h("div", { class: "actions" }, copyButton("Copy command", command), saveCSV, ...actions, link);
  return {
    element: card("Reproduce it", h("div", { class: "stack command" }, h("pre", {}, code), buttons)),
    command,
    /**
     * @param {View} view
     * @param {boolean} current whether it is of the settings on screen
     */
    show(view, current) {
      csv = view.csv;
      saveCSV.disabled = !current;
    },
  };
}
