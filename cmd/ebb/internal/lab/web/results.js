import { card, copyButton, fill, h } from "../../page/web/dom.js";
import { commandBox } from "../../page/web/sections.js";

/** @import {Child} from "../../page/web/dom.js" */
/** @import {View} from "../../page/web/types.js" */
/** @import {State} from "./address.js" */

/** A place for what a run produces. */
export function output() {
  return h("div", { class: "stack output" });
}

/** @param {...Child} children */
export function cardHead(...children) {
  return h("div", { class: "card-head" }, ...children);
}

/**
 * The card that ends every tab: the command, the CSV and the link.
 * @param {State} state
 */
export function takeaway(state) {
  const body = output();
  let command = "";
  return {
    body,
    element: card("Reproduce it", body),
    command: () => command,
    /**
     * @param {View} view
     * @param {...Child} actions
     */
    show(view, ...actions) {
      command = view.command;
      fill(body, commandBox(view, ...actions, copyButton("Copy link", () => new URL(state.address(), location.href).href)));
    },
  };
}
