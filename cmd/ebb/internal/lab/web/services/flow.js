import { button, fill, h, svg } from "../../../page/web/dom.js";
import { amount, drawGraph } from "./graph.js";
import { Timeline } from "./timeline.js";

/** @import {Flow} from "../../../page/web/types.js" */
/** @import {Graph} from "./graph.js" */

const stepMilliseconds = 50;

/**
 * The whole run in small, each series to its own peak, over the faults.
 * @param {Timeline} timeline
 */
function overview({ flow, step, queued, retries }) {
  const last = flow.seconds.length - 1 || 1;
  const known = flow.queues[0].filter((length) => length !== null).length;
  const points = (/** @type {number[]} */ values) => {
    const top = Math.max(...values) || 1;
    return values
      .slice(0, known)
      .map((value, i) => `${i},${1 - (0.95 * value) / top}`)
      .join(" ");
  };
  return svg(
    "svg",
    { viewBox: `0 0 ${last} 1`, preserveAspectRatio: "none", "aria-hidden": "true" },
    ...flow.faults.map(({ from, to }) =>
      svg("rect", { x: from / step, width: Math.max((to - from) / step, last / 300), height: 1 }),
    ),
    svg("polygon", { points: `0,1 ${points(queued)} ${known - 1},1` }),
    svg("polyline", { points: points(retries) }),
  );
}

/**
 * The call graph, with the queues and the retries at any moment of a run.
 * @param {import("../main.js").Context} context
 * @param {string} setting holds the moment, in seconds; while it is empty, the worst is shown
 */
export function flowView({ state, closed }, setting) {
  const [picture, backdrop, legend] = [
    h("div", { class: "scroll tall", tabindex: 0, role: "region", "aria-label": "Call graph" }),
    h("div"),
    h("ul", { class: "legend" }),
  ];
  const clock = h("span", { class: "clock" });
  /** @type {HTMLInputElement} */
  const slider = h("input", {
    type: "range",
    name: setting,
    min: 0,
    "aria-label": "Time",
    oninput: () => (pause(), seek(slider.valueAsNumber)),
  });
  const toggle = button("Play", () => (playing ? pause() : play()));
  const player = h("div", { class: "player" }, toggle, h("div", { class: "track" }, backdrop, slider), clock, legend);
  const finders = h(
    "div",
    { class: "actions finders", hidden: true },
    h("span", { class: "hint" }, "Scroll to"),
    button("Longest queue", findQueue),
    button("Most retries", findRetries),
  );
  const sizes = new ResizeObserver(
    () =>
      (finders.hidden =
        picture.scrollWidth <= picture.clientWidth + 1 && picture.scrollHeight <= picture.clientHeight + 1),
  );
  /** @type {Timeline | undefined} */
  let timeline;
  /** @type {{text: string, gone: AbortController, found: boolean} & ReturnType<typeof drawGraph> | undefined} */
  let drawn;
  let playing = 0;

  const position = () =>
    !timeline ? 0 : state.get(setting) === "" ? timeline.worst : timeline.stepAt(Number(state.get(setting)) || 0);
  const seek = (/** @type {number} */ step) =>
    timeline && state.set({ [setting]: String(timeline.flow.seconds[step]) });

  function draw() {
    const step = position();
    drawn?.show(timeline?.moment(step));
    if (!timeline) return;
    slider.value = String(step);
    slider.style.setProperty("--filled", String(step / Number(slider.max) || 0));
    const isStopped = timeline.flow.queues[0][step] === null;
    clock.textContent = `${timeline.flow.seconds[step]} s${isStopped ? ", stopped" : ""}`;
    slider.ariaValueText = clock.textContent;
  }

  /**
   * Brings the place with the highest figure to the middle of the frame.
   * @param {Element[] | undefined} places
   * @param {(number | null)[] | undefined} figures
   */
  function centreHighest(places, figures = []) {
    const known = figures.map((figure) => figure ?? 0);
    const [frame, place] = [
      picture.getBoundingClientRect(),
      places?.[known.indexOf(Math.max(...known))]?.getBoundingClientRect(),
    ];
    if (place)
      picture.scrollBy(
        place.x + place.width / 2 - frame.x - frame.width / 2,
        place.y + place.height / 2 - frame.y - frame.height / 2,
      );
  }

  function findQueue() {
    centreHighest(
      drawn?.places.queues,
      timeline?.moment(position()).queues.map(({ length }) => length),
    );
  }

  function findRetries() {
    centreHighest(
      drawn?.places.calls,
      timeline?.moment(position()).calls.map(({ retries }) => retries),
    );
  }

  function play() {
    if (state.get(setting) === "" || position() >= Number(slider.max)) seek(0);
    toggle.textContent = "Pause";
    playing = setInterval(() => (position() < Number(slider.max) ? seek(position() + 1) : pause()), stepMilliseconds);
  }

  function pause() {
    clearInterval(playing);
    playing = 0;
    toggle.textContent = "Play";
  }

  /** @param {Graph} graph */
  function showGraph(graph) {
    const text = JSON.stringify(graph);
    if (text === drawn?.text) return;
    drawn?.gone.abort();
    const gone = new AbortController();
    drawn = { text, gone, found: false, ...drawGraph(graph, gone.signal) };
    fill(picture, drawn.element);
    sizes.disconnect();
    for (const part of [picture, drawn.element]) sizes.observe(part);
  }

  closed.addEventListener("abort", () => (pause(), drawn?.gone.abort(), sizes.disconnect()));
  state.watch([setting], draw);
  return {
    element: h("div", { class: "stack flow" }, picture, finders, player),
    /**
     * @param {Graph} graph
     * @param {Flow} [flow] of that graph's scenario
     * @param {Flow[]} [peers]
     */
    show(graph, flow, peers) {
      showGraph(graph);
      timeline = flow && new Timeline(flow, peers ?? [flow]);
      player.classList.toggle("idle", !timeline);
      if (timeline) {
        const key = (/** @type {string} */ kind, /** @type {string} */ text) =>
          h("li", {}, h("i", { class: `key-${kind}` }), text);
        slider.max = String(timeline.flow.seconds.length - 1);
        fill(backdrop, overview(timeline));
        fill(
          legend,
          key("attempts", "first attempts"),
          key("retries", `retries, at most ${amount(Math.max(...timeline.retries))}/s in all`),
          key("queue", `queued, at most ${amount(Math.max(...timeline.queued))} in all`),
          key("fault", "fault"),
        );
      }
      draw();
      // A graph that is larger than its frame opens where the trouble is.
      if (drawn && timeline && !drawn.found) {
        drawn.found = true;
        findQueue();
      }
    },
  };
}
