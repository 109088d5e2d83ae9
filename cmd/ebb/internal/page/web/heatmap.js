import { button, h } from "./dom.js";

/** @import {Cell, Grid} from "./types.js" */

// A longer table scrolls, so that what a cell opens stays near it.
const rowsInSight = 16;

/**
 * A grid whose cells are coloured by their harm. Choosing one tells its story.
 * It starts at the cell whose row and column are chosen, or else at the worst.
 * @param {Grid} grid
 * @param {{chosen?: string, onChoose?: (row: string, column: string) => void}} [options]
 */
export function heatMap({ title, columns, rows }, { chosen, onChoose } = {}) {
  const story = h("p", { class: "story", role: "status" });

  /**
   * @param {Cell} cell
   * @param {string} row
   * @param {string} column
   */
  function tile(cell, row, column) {
    if (!cell.text) return h("td");
    const choose = () => {
      for (const other of map.querySelectorAll("button")) other.ariaPressed = String(other === element);
      story.textContent = cell.story;
      onChoose?.(row, column);
    };
    const element = button(cell.text, choose, {
      class: cell.failed ? "failed" : undefined,
      style: `--heat: ${cell.heat}`,
      title: cell.story,
      value: `${row} ${column}`,
    });
    return h("td", {}, element);
  }

  const head = h("tr", {}, h("td"), ...columns.map((name) => h("th", { scope: "col" }, name)));
  const body = rows.map(({ name, cells }) =>
    h("tr", {}, h("th", { scope: "row" }, name), ...cells.map((cell, i) => tile(cell, name, columns[i]))),
  );
  const map = h("table", { class: "heat" }, h("thead", {}, head), h("tbody", {}, ...body));
  const tiles = [...map.querySelectorAll("button")];
  const worst = rows.flatMap(({ cells }) => cells.filter(({ text }) => text)).findIndex((cell) => cell.worst);
  (tiles.find(({ value }) => value === chosen) ?? tiles[worst])?.click();
  const tall = rows.length > rowsInSight;
  const frame = h(
    "div",
    { class: tall ? "scroll tall" : "scroll", tabindex: 0, role: "region", "aria-label": title },
    map,
  );
  return [frame, tall && h("p", { class: "hint" }, `The table scrolls, and has ${rows.length} rows.`), story];
}
