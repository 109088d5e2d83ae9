// The page that --html writes.

import { card, fill, h } from "./dom.js";
import { chartsCard, commandBox, figures, prose, stripsCard, verdicts } from "./sections.js";
import { definitions } from "./table.js";

/** @type {{view: import("./types.js").View, inputs: {name: string, text: string}[]}} */
const { view, inputs } = JSON.parse(document.querySelector("#data")?.textContent ?? "");

const policies = new Map(view.results.filter(({ name, policy }) => policy && policy !== name).map(({ name, policy }) => [name, policy]));
const settings = view.settings.filter(({ value }) => value !== "");

fill(
  /** @type {HTMLElement} */ (document.querySelector("#report")),
  ...view.warnings.map((warning) => h("p", { class: "fault" }, `Warning: ${warning}`)),
  chartsCard(view),
  stripsCard(view),
  card("Results", verdicts(view), figures(view), prose(view.notes)),
  card(
    "Settings",
    h("dl", { class: "settings" }, ...settings.map(({ name, value }) => h("div", {}, h("dt", {}, name), h("dd", {}, value)))),
    policies.size > 0 && definitions([...policies], "policies"),
    ...inputs.map(({ name, text }) => h("details", {}, h("summary", {}, name), h("pre", {}, text))),
  ),
  card("Reproduce it", commandBox(view)),
);
