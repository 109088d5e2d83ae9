import { h } from "./dom.js";

/** @import {Column, Result, View} from "./types.js" */

// A table with more figures than this, and few results, reads better on its side.
const mostColumns = 6;

/**
 * @param {"td" | "dd"} tag
 * @param {Column} column
 * @param {Result} result
 */
function cell(tag, column, result) {
  const figure = result.figures[column.key];
  const attributes = {
    "data-figure": column.key,
    "data-result": [result.name, ...result.point.map(({ value }) => value)].join(" "),
  };
  return h(
    tag,
    attributes,
    h("span", {}, figure?.mean ?? "–"),
    h("small", {}, figure?.interval && ` ${figure.interval}`),
  );
}

/**
 * The results, with the figures that the terminal shows.
 * @param {View} view
 * @param {Column[]} [columns]
 */
export function table({ results, columns: all }, columns = all.filter(({ detail }) => !detail)) {
  const labels = [...(results[0]?.point ?? []).map(({ name }) => name), ...columns.map(({ label }) => label)];
  const upright = [
    [h("td"), ...labels.map((label) => h("th", {}, label))],
    ...results.map((result) => [
      h("th", { title: result.policy || undefined }, result.name),
      ...result.point.map(({ value }) => h("td", {}, value)),
      ...columns.map((column) => cell("td", column, result)),
    ]),
  ];
  return tableOf(labels.length > mostColumns && results.length <= mostColumns ? transposed(upright) : upright);
}

/**
 * The results of each policy in a sweep, which come a whole policy at a time. Others give one list.
 * @param {Result[]} results
 */
export function byPolicy(results) {
  const place = (/** @type {Result} */ { point }) => JSON.stringify(point);
  const length = results.findIndex(
    (result, i) => i > 0 && result.point.length > 0 && place(result) === place(results[0]),
  );
  return length < 2
    ? [results]
    : Array.from({ length: results.length / length }, (_, i) => results.slice(i * length, (i + 1) * length));
}

/**
 * One figure of a sweep, with a row for each point and a column for each policy.
 * @param {Result[][]} policies
 * @param {Column} column
 */
export function sweepTable(policies, column) {
  const points = policies[0].map(({ point }) => h("th", {}, point.map(({ value }) => value).join(", ")));
  const first = [h("th", {}, policies[0][0].point.map(({ name }) => name).join(", ")), ...points];
  return tableOf(
    transposed([
      first,
      ...policies.map((results) => [
        h("th", {}, results[0].name),
        ...results.map((result) => cell("td", column, result)),
      ]),
    ]),
  );
}

/** @param {string[][]} rows the first row and column are headings */
export function textTable(rows) {
  return tableOf(
    rows.map((texts, row) => texts.map((text, column) => h(row > 0 && column > 0 ? "td" : "th", {}, text))),
  );
}

/** @param {HTMLElement[][]} grid its first row and column are headings */
function tableOf(grid) {
  for (const [head, ...cells] of transposed(grid).slice(1)) {
    head.setAttribute("scope", "col");
    // Room for the widest interval keeps a column's means under each other.
    const room = Math.max(0, ...cells.map((td) => td.querySelector("small")?.textContent?.length ?? 0));
    for (const td of [head, ...cells]) td.style.setProperty("--interval", String(room));
  }
  for (const [head] of grid.slice(1)) head.setAttribute("scope", "row");
  const [first, ...rows] = grid.map((cells) => h("tr", {}, ...cells));
  return h(
    "div",
    { class: "scroll", tabindex: 0, role: "region", "aria-label": "Figures" },
    h("table", {}, h("thead", {}, first), h("tbody", {}, ...rows)),
  );
}

/** @param {HTMLElement[][]} rows */
function transposed(rows) {
  return rows[0].map((_, i) => rows.map((row) => row[i]));
}

/**
 * One result's figures, large.
 * @param {Column[]} columns
 * @param {Result} result
 */
export function tiles(columns, result) {
  const shown = columns.filter(({ detail }) => !detail);
  return h(
    "dl",
    { class: "tiles" },
    ...shown.map((column) => h("div", {}, h("dt", {}, column.label), cell("dd", column, result))),
  );
}

/**
 * Names beside their texts.
 * @param {[string, string][]} pairs
 * @param {string} [kind] a class
 */
export function definitions(pairs, kind = "") {
  return h(
    "dl",
    { class: `pairs ${kind}` },
    ...pairs.flatMap(([name, text]) => [h("dt", {}, name), h("dd", {}, text)]),
  );
}
