// The parts of a report, each as a card.

import { chartGrid } from "./chart.js";
import { button, card, copyButton, download, h } from "./dom.js";
import { strip, stripLegend } from "./strip.js";
import { byPolicy, definitions, sweepTable, table, tiles } from "./table.js";

/** @import {Column, Paste, Remedy, View} from "./types.js" */

/** @param {View} view */
export function chartsCard(view) {
  return view.charts.length > 0 && card("", chartGrid(view.charts, view.results));
}

/** @param {View} view */
export function stripsCard(view) {
  const strips = view.strips.map(({ name, slots }) =>
    h("figure", {}, h("figcaption", { class: "hint" }, name), strip(slots)),
  );
  return strips.length > 0 && card("The last slots", ...strips, stripLegend());
}

/**
 * The verdicts that no chart shows.
 * @param {View} view
 */
export function verdicts(view) {
  const judged = view.results.filter(
    ({ name, verdict }, i) => verdict && !(view.charts[i]?.group && view.charts[i].title === name),
  );
  return (
    judged.length > 0 &&
    definitions(
      judged.map(({ name, verdict }) => [name, verdict]),
      "verdicts",
    )
  );
}

/**
 * The answer in brief, for each policy.
 * @param {View} view
 */
export function headlines(view) {
  return view.headlines.flatMap(({ text, failed, lines }) => [
    h("p", { class: failed ? "headline failed" : "headline" }, text),
    ...(lines ? [h("pre", {}, lines)] : []),
  ]);
}

/**
 * What every verdict rests on, to go beside the verdicts.
 * @param {View} view
 */
export function caveats(view) {
  return view.caveats.map((text) => h("p", { class: "caveat" }, text));
}

/**
 * The table, or tiles if there is one result, with the lesser figures folded away.
 * @param {View} view
 */
export function figures(view) {
  const policies = byPolicy(view.results);
  const details = view.columns.filter(({ detail }) => detail);
  if (policies.length > 1) {
    const fold = (/** @type {Column} */ column) =>
      h("details", { open: column === view.columns[0] }, h("summary", {}, column.label), sweepTable(policies, column));
    const more =
      details.length > 0 &&
      h(
        "details",
        { class: "more" },
        h("summary", {}, "More figures"),
        h("div", { class: "stack folds" }, ...details.map(fold)),
      );
    return h("div", { class: "stack folds" }, ...view.columns.filter(({ detail }) => !detail).map(fold), more);
  }
  return h(
    "div",
    { class: "stack" },
    view.results.length === 1 ? tiles(view.columns, view.results[0]) : table(view),
    details.length > 0 && h("details", {}, h("summary", {}, "More figures"), table(view, details)),
  );
}

/** @param {View["files"][number]} file */
export function fileCard({ name, text }) {
  const actions = h(
    "div",
    { class: "actions" },
    copyButton("Copy", () => text),
    button("Download tuned.yaml", () => download("tuned.yaml", text)),
  );
  return card(`${name}, with the changes`, h("pre", {}, text), actions);
}

/**
 * How each remedy fared, and what to paste. That is folded away, except for the best.
 * @param {Remedy[]} [list]
 * @param {(remedy: Remedy) => import("./dom.js").Child} [action] what a page offers to do with one
 */
export function remedies(list = [], action) {
  return list.map((remedy) =>
    h("div", { class: "stack remedy" }, prose([remedy.text]), action?.(remedy), ...pastes(remedy.pastes, remedy.best)),
  );
}

/**
 * @param {Paste[]} list
 * @param {boolean} open
 */
export function pastes(list, open) {
  return list.map((paste) => {
    const copy = h(
      "div",
      { class: "actions" },
      copyButton("Copy", () => paste.text),
    );
    return h(
      "details",
      { open },
      h("summary", {}, paste.for),
      h("div", { class: "stack" }, h("pre", {}, paste.text), paste.note && h("p", { class: "hint" }, paste.note), copy),
    );
  });
}

/** @param {string[]} paragraphs */
export function prose(paragraphs) {
  return h("div", { class: "prose" }, ...paragraphs.map((text) => h("p", {}, text)));
}

/**
 * A command whose lines break between flags, not inside them.
 * @param {string} command
 */
export function commandWords(command) {
  return command.split(/ (?=--)/).flatMap((words, i) => [i > 0 && " ", h("span", {}, words)]);
}

/**
 * The command, and ways to take the results away.
 * @param {View} view
 */
export function commandBox({ study, command, csv }) {
  const saveCSV = button("Download CSV", () => download(`ebb-${study}.csv`, csv));
  return h(
    "div",
    { class: "stack command" },
    h("pre", {}, h("code", {}, ...commandWords(command))),
    h(
      "div",
      { class: "actions" },
      copyButton("Copy command", () => command),
      saveCSV,
    ),
  );
}
