import { button, card, h } from "./dom.js";

/** @import {Cell, Grid} from "./types.js" */

/**
 * A grid whose cells are coloured by their harm. Choosing one tells its story.
 * @param {Grid} grid
 */
export function heatMap({ title, columns, rows }) {
  const story = h("p", { class: "story", role: "status" });

  /** @param {Cell} cell */
  function tile(cell) {
    if (!cell.text) return h("td");
    const choose = () => {
      for (const other of map.querySelectorAll("button")) other.ariaPressed = String(other === element);
      story.textContent = cell.story;
    };
    const element = button(cell.text, choose, { class: cell.failed ? "failed" : undefined, style: `--heat: ${cell.heat}`, title: cell.story });
    return h("td", {}, element);
  }

  const head = h("tr", {}, h("td"), ...columns.map((name) => h("th", { scope: "col" }, name)));
  const body = rows.map(({ name, cells }) => h("tr", {}, h("th", { scope: "row" }, name), ...cells.map(tile)));
  const map = h("table", { class: "heat" }, h("thead", {}, head), h("tbody", {}, ...body));
  /** @type {HTMLButtonElement | null} */
  const worst = map.querySelector("button.failed") ?? map.querySelector("button");
  worst?.click();
  return card(title, h("div", { class: "scroll", tabindex: 0, role: "region", "aria-label": title }, map), story);
}
