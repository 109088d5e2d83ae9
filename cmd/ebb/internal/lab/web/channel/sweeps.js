// A sweep is kept in the address as its settings: protocol=pure;stations=20;…

import { counted, h } from "../../../page/web/dom.js";
import { commandBox, figures, prose } from "../../../page/web/sections.js";
import { protocolTitle } from "./protocols.js";

/** @import {Chart, Series, View} from "../../../page/web/types.js" */

/** @typedef {{text: string, view: View}} Sweep */

/** Each has a colour of its own, beside that of the present settings. */
export const mostSweeps = 7;

/** @param {[string, string][]} settings */
export function sweepText(settings) {
  return settings.map(([name, value]) => `${name}=${value}`).join(";");
}

/**
 * @param {string} text
 * @returns {[string, string][]}
 */
export function sweepSettings(text) {
  return text.split(";").map((setting) => {
    const [name, ...value] = setting.split("=");
    return [name, value.join("=")];
  });
}

/**
 * Names each sweep by its protocol, and by whatever tells it from another of that protocol.
 * @param {Sweep[]} sweeps
 */
function sweepNames(sweeps) {
  const all = sweeps.map(({ text }) => Object.fromEntries(sweepSettings(text)));
  const title = (/** @type {Record<string, string>} */ { protocol, policy = "" }) => protocolTitle(protocol, policy);
  return all.map((settings) => {
    const differs = (/** @type {string} */ name) =>
      all.some((other) => title(other) === title(settings) && other[name] !== settings[name]);
    const details = Object.keys(settings).filter((name) => name !== "stations" && differs(name));
    return [
      title(settings),
      settings.stations && counted(settings.stations, "station"),
      ...details.map((name) => `${name} ${settings[name]}`),
    ]
      .filter(Boolean)
      .join(", ");
  });
}

/**
 * One chart of the present settings, the sweeps and the curves of theory.
 * @param {Chart} present
 * @param {Sweep[]} sweeps
 * @returns {Chart}
 */
export function overlay(present, sweeps) {
  const names = sweepNames(sweeps);
  const [point, ...theory] = present.series;
  // A sweep brings the theory for its own number of stations, which may lie above that for infinitely many.
  const ownTheory = sweeps
    .flatMap(({ view: { charts } }, i) =>
      charts[0].series.slice(1).map((series) => ({ x: charts[0].x, series: { ...series, predicts: i + 1 } })),
    )
    .filter(
      ({ series }, i, all) =>
        ![...theory, ...all.slice(0, i).map((part) => part.series)].some(({ name }) => name === series.name),
    );
  const parts = [
    { x: present.x, series: { ...point, name: "these settings" } },
    ...sweeps.map(({ view: { charts } }, i) => ({
      x: charts[0].x,
      series: { ...charts[0].series[0], name: names[i] },
    })),
    ...theory.map((series) => ({ x: present.x, series })),
    ...ownTheory,
  ];
  const x = [...new Set(parts.flatMap((part) => part.x))].sort((a, b) => a - b);
  const series = parts.map((part) => {
    const spread = (/** @type {Series["y"]} */ values) => x.map((at) => values[part.x.indexOf(at)] ?? null);
    return { ...part.series, y: spread(part.series.y), ci95: spread(part.series.ci95) };
  });
  return { ...present, x, series };
}

/**
 * Each sweep's table and command, folded away.
 * @param {Sweep[]} sweeps
 */
export function sweepDetails(sweeps) {
  const names = sweepNames(sweeps);
  return sweeps.map(({ view }, i) =>
    h(
      "details",
      { class: "sweep" },
      h("summary", {}, names[i]),
      h("div", { class: "stack" }, figures(view), prose(view.notes.slice(0, 1)), commandBox(view)),
    ),
  );
}
