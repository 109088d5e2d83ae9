// The page that --html writes.

import { card, fill, h } from "./dom.js";
import { heatMap } from "./heatmap.js";
import {
  caveats,
  chartsCard,
  commandBox,
  figures,
  fileCard,
  headlines,
  prose,
  remedies,
  stripsCard,
  verdicts,
} from "./sections.js";
import { definitions, table } from "./table.js";

/** @type {{view: import("./types.js").View, inputs: {name: string, text: string}[]}} */
const { view, inputs } = JSON.parse(document.querySelector("#data")?.textContent ?? "");

const policies = new Map(
  view.results.filter(({ name, policy }) => policy && policy !== name).map(({ name, policy }) => [name, policy]),
);
const settings = view.settings.filter(({ value }) => value !== "");

/** A drill's page goes from the verdict to the detail. */
function drillCards() {
  return [
    card("Verdict", ...headlines(view), ...caveats(view)),
    ...view.grids.map((grid) =>
      card(grid.title, ...heatMap(grid), prose(grid.notes ?? []), ...remedies(grid.remedies)),
    ),
    chartsCard(view),
    card("Figures", prose(view.notes), h("details", {}, h("summary", {}, "Every figure"), table(view, view.columns))),
  ];
}

const findings =
  view.headlines.length > 0
    ? drillCards()
    : [
        chartsCard(view),
        stripsCard(view),
        card("Results", verdicts(view), ...caveats(view), figures(view), prose(view.notes)),
      ];

fill(
  /** @type {HTMLElement} */ (document.querySelector("#report")),
  ...view.warnings.map((warning) => h("p", { class: "fault" }, `Warning: ${warning}`)),
  ...findings,
  view.remedies.length > 0 && card("Remedies", ...remedies(view.remedies)),
  ...view.files.map(fileCard),
  card(
    "Settings",
    h(
      "dl",
      { class: "settings" },
      ...settings.map(({ name, value }) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
    ),
    policies.size > 0 && definitions([...policies], "policies"),
    ...inputs.map(({ name, text }) => h("details", {}, h("summary", {}, name), h("pre", {}, text))),
  ),
  card("Reproduce it", commandBox(view)),
);
