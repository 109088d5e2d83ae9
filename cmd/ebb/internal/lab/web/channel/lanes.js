import { counted, fill, h, svg } from "../../../page/web/dom.js";
import { strip } from "../../../page/web/strip.js";

/** @import {Replay, Span} from "./replay.js" */

const shownSlots = 64;
const widestWindow = 1024; // fills the bar, whose scale counts doublings

/** The channel's last slots, over a lane for each station. */
export function lanes() {
  const channel = h("div");
  const heading = h("span", { class: "hint" }, "window");
  const names = h("ol", { class: "names" });
  const windows = h("ol", { class: "windows", "aria-label": "Each station’s window, in slots" });
  const paths = Object.fromEntries(
    ["rule", "waiting", "success", "collision", "dropped"].map((kind) => [kind, svg("path", { class: kind })]),
  );
  const picture = svg("svg", { preserveAspectRatio: "none", role: "img" }, ...Object.values(paths));
  const element = h("div", { class: "lanes" }, h("span"), channel, heading, names, picture, windows);

  /** @param {number} count */
  function resize(count) {
    const stations = [...Array(count).keys()];
    element.style.setProperty("--lanes", String(count));
    picture.setAttribute("viewBox", `0 0 ${shownSlots} ${count}`);
    paths.rule.setAttribute("d", stations.map((i) => `M0 ${i + 0.5}H${shownSlots}`).join(""));
    fill(names, ...stations.map((i) => h("li", {}, String(i + 1))));
    fill(windows, ...stations.map(() => h("li", {}, h("i"), h("span"))));
  }

  /**
   * @param {Replay} replay
   * @param {number} now
   */
  function draw(replay, now) {
    if (names.children.length !== replay.lanes) resize(replay.lanes);
    const from = now - shownSlots;
    fill(channel, strip(replay.trace.outcomes.slice(Math.max(0, from), now).padStart(shownSlots)));
    const outlines = { waiting: "", success: "", collision: "", dropped: "" };
    let backingOff = 0;
    windows.querySelectorAll("li").forEach((row, station) => {
      for (const span of replay.spans(station, from, now)) {
        outlines[span.kind] += outline(
          span.kind,
          Math.max(span.at, from) - from,
          Math.min(span.until, now) - from,
          station,
        );
      }
      const slots = replay.window(station, now);
      if (slots > 0) backingOff++;
      row.style.setProperty(
        "--width",
        String(slots && Math.min(1, Math.max(Math.log(slots), 0.2) / Math.log(widestWindow))),
      );
      row.children[1].textContent = slots > 99_999 ? slots.toExponential(0) : slots ? String(slots) : "";
    });
    for (const [kind, path] of Object.entries(outlines)) paths[kind].setAttribute("d", path);
    picture.ariaLabel = `Lanes for ${counted(replay.lanes, "station")}, with ${backingOff} backing off`;
    element.classList.toggle("memoryless", !replay.trace.policy);
  }

  return { element, draw };
}

/**
 * The shapes are those of the strip: whole for a success, broken for a collision.
 * @param {Span["kind"]} kind
 * @param {number} left
 * @param {number} right
 * @param {number} lane
 */
function outline(kind, left, right, lane) {
  if (kind === "dropped") return `M${left + 0.1} ${lane + 0.2}l0.8 0.6m0 -0.6l-0.8 0.6`;
  if (right <= left) return "";
  if (kind === "waiting") return `M${left} ${lane + 0.5}H${right}`;
  const width = Math.max(right - left - 0.18, 0.4);
  const bar = (/** @type {number} */ top, /** @type {number} */ height) =>
    `M${left + 0.09} ${lane + top}h${width}v${height}h${-width}z`;
  return kind === "success" ? bar(0.1, 0.8) : bar(0.1, 0.31) + bar(0.59, 0.31);
}
