import { h } from "./dom.js";

/** What each character of a strip stands for. Shape tells them apart as well as colour. */
const kinds = { "#": "success", x: "collision", ".": "idle" };

/** @param {string} slot */
function slotKind(slot) {
  return kinds[/** @type {keyof kinds} */ (slot)] ?? "none";
}

/** @param {string} slots */
export function strip(slots) {
  const counts = Object.entries(kinds).map(([mark, kind]) => `${slots.split(mark).length - 1} ${kind}`);
  return h(
    "div",
    { class: "strip", role: "img", "aria-label": `The last slots: ${counts.join(", ")}` },
    ...[...slots].map((slot) => h("i", { class: slotKind(slot) })),
  );
}

/** @param {...HTMLElement} more */
export function stripLegend(...more) {
  const entries = Object.values(kinds).map((kind) =>
    h("li", {}, h("span", { class: "strip key" }, h("i", { class: kind })), kind),
  );
  return h("ul", { class: "legend" }, ...entries, ...more);
}
