import { button, card, fill, h } from "../../../page/web/dom.js";
import { stripLegend } from "../../../page/web/strip.js";
import { call } from "../api.js";
import { select } from "../controls.js";
import { cardHead, output } from "../results.js";
import { Runner } from "../runner.js";
import { lanes } from "./lanes.js";
import { mostLanes, Replay } from "./replay.js";

// A replay is fetched short, so that a slider is quick, and again, longer, as it plays.
const firstSlots = 512;
const growth = 4;
const speeds = { 2: "2 slots/s", 8: "8 slots/s", 64: "64 slots/s", 512: "512 slots/s" };

/**
 * The animation, with its buttons and running figures.
 * @param {import("../main.js").Context} context
 */
export function player({ state, catalog, closed }) {
  const view = lanes();
  const [body, figures, caption] = [output(), h("dl", { class: "tiles running" }), h("p", { class: "hint" })];
  const run = button("Run", () => (frame ? pause() : play()), { class: "primary" });
  /** @type {Replay | undefined} */
  let replay;
  /** @type {[string, string][]} */
  let settings = [];
  let now = Math.min(Math.max(Math.trunc(Number(state.get("slot"))) || 0, 0), catalog.maxReplay);
  let asked = 0; // slots, in the last request
  let last = catalog.maxReplay; // a crowded channel's replay ends sooner
  let frame = 0;

  const runner = new Runner(closed, [body], (/** @type {{next: Replay, slots: number}} */ { next, slots }) => {
    replay = next;
    last = next.trace.slots < slots ? next.trace.slots : catalog.maxReplay;
    draw();
  });

  /** @param {boolean} quietly whether what is shown stays good meanwhile */
  function load(quietly) {
    const wanted = quietly ? now * growth : now + firstSlots / 2;
    const slots = (asked = Math.min(Math.max(firstSlots, Math.ceil(wanted)), catalog.maxReplay));
    runner.run(
      async (_, signal) => ({ next: new Replay(await call("replay", { settings, slots }, signal)), slots }),
      quietly,
    );
  }

  function draw() {
    if (!replay) return;
    const slot = Math.min(Math.floor(now), replay.trace.slots);
    if (frame) state.set({ slot: String(slot) });
    view.draw(replay, slot);
    fill(figures, ...runningFigures(replay, slot));
    const hidden = replay.trace.stations > mostLanes ? ` Lanes show the first ${mostLanes} stations.` : "";
    const legend = "The channel is on top, with a lane for each station below. Time runs to the right.";
    caption.textContent = (slot >= last ? "The replay ends here." : legend) + hidden;
  }

  function play() {
    if (now >= last) now = 0;
    run.textContent = "Pause";
    let before = performance.now();
    frame = requestAnimationFrame(function advance() {
      const [time, shown] = [performance.now(), Math.floor(now)];
      const seconds = Math.min(time - before, 100) / 1000; // a hidden tab gets no frames
      now = Math.max(now, Math.min(now + seconds * (Number(state.get("speed")) || 0), replay?.trace.slots ?? 0));
      before = time;
      frame = requestAnimationFrame(advance);
      if (now > asked / 2 && asked < last) load(true);
      if (now >= last) pause();
      else if (Math.floor(now) !== shown) draw();
    });
  }

  function pause() {
    cancelAnimationFrame(frame);
    frame = 0;
    run.textContent = "Run";
    state.set({ slot: String(Math.floor(now)) });
    draw();
  }

  function step() {
    now = Math.max(Math.floor(now), Math.min(Math.floor(now) + 1, last));
    if (now > asked / 2 && asked < last) load(true);
    pause();
  }

  function reset() {
    now = 0;
    pause();
  }

  closed.addEventListener("abort", () => cancelAnimationFrame(frame));
  const key = (/** @type {string} */ kind) => h("li", { class: "with-memory" }, h("i", { class: `key-${kind}` }), kind);
  fill(
    body,
    figures,
    view.element,
    h("div", { class: "stack snug" }, stripLegend(key("waiting"), key("dropped")), caption),
  );
  const speed = select(state, "speed", "Speed", speeds);
  speed.classList.add("bare");
  return {
    element: card(
      "",
      cardHead(
        h("h2", {}, "Slot by slot"),
        h("div", { class: "actions" }, speed, button("Reset", reset), button("Step", step), run),
      ),
      runner.status(),
      body,
    ),
    /** @param {[string, string][]} next */
    show(next) {
      settings = next;
      load(false);
    },
  };
}

/**
 * @param {Replay} replay
 * @param {number} slot
 */
function runningFigures(replay, slot) {
  const { throughput, overhead, collisions, idle, dropped } = replay.figures(slot);
  const share = (/** @type {number} */ value) => (Number.isFinite(value) ? value.toFixed(3) : "–");
  const tiles = {
    slot: String(slot),
    throughput: share(throughput),
    ...(replay.trace.efficiency < 1 && { overhead: share(overhead) }),
    collisions: share(collisions),
    idle: share(idle),
    ...(replay.trace.policy ? { dropped: String(dropped) } : { theory: share(replay.trace.theory ?? NaN) }),
  };
  return Object.entries(tiles).map(([name, text]) =>
    h("div", {}, h("dt", {}, name), h("dd", { "data-running": name }, text)),
  );
}
