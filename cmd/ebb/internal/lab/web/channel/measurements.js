import { legend, plotted } from "../../../page/web/chart.js";
import { button, card, fill, h } from "../../../page/web/dom.js";
import { figures, prose } from "../../../page/web/sections.js";
import { Fault } from "../fault.js";
import { notify, removeButton } from "../notice.js";
import { cardHead, nearbyVerdict, output, watchJob } from "../results.js";
import { Runner } from "../runner.js";
import { mostSweeps, overlay, sweepDetails, sweepSettings, sweepText } from "./sweeps.js";

/** @import {View} from "../../../page/web/types.js" */
/** @import {Job} from "../command.js" */

/**
 * Finished sweeps, by their text. They outlast a visit to another tab.
 * @type {Map<string, View>}
 */
const done = new Map();

/**
 * The long runs: the present settings, and the sweeps of the load. A sweep is
 * in the state from when it is asked for, and no change of the settings stops it.
 * @param {import("../main.js").Context} context
 * @param {() => Job} job
 * @param {(view: View, current: boolean) => void} onResult
 */
export function measurements({ state, closed }, job, onResult) {
  const [chart, longRun, details] = [output(), output(), h("div", { class: "stack folds" })];
  const verdict = nearbyVerdict();
  const coming = h("p", { class: "hint" });
  const sweepsCard = card("Sweeps", details);
  const asked = () => state.all("sweep").slice(-mostSweeps);
  /** @type {View | undefined} */
  let present;
  let sweeping = "";

  const clear = removeButton("Clear", () => {
    const before = asked();
    state.set({ sweep: [] });
    sweep.focus();
    notify("The sweeps are cleared.", () => state.set({ sweep: [...new Set([...before, ...asked()])] }));
  });
  const sweep = button("Sweep the load", () => {
    const [before, text] = [asked(), sweepText(job().settings.filter(([name]) => name !== "load"))];
    if (before.includes(text)) return;
    state.set({ sweep: [...before, text].slice(-mostSweeps) });
    if (before.length === mostSweeps)
      notify(`The chart holds ${mostSweeps} sweeps, so the oldest has gone.`, () => state.set({ sweep: before }));
  });

  function draw() {
    const sweeps = asked().flatMap((text) => [done.get(text) ?? []].flat().map((view) => ({ text, view })));
    const texts = sweeps.map(({ text }) => text).join();
    if (details.dataset.sweeps !== texts) fill(details, ...sweepDetails(sweeps));
    details.dataset.sweeps = texts;
    clear.hidden = asked().length === 0;
    sweepsCard.hidden = sweeps.length === 0;
    coming.hidden = sweeps.length === asked().length;
    coming.textContent = `Sweeps still to come: ${asked().length - sweeps.length}.`;
    if (!present) return;
    const all = overlay(present.charts[0], sweeps);
    fill(chart, plotted(all), legend(all));
  }

  const runner = new Runner(closed, [chart, longRun, verdict], (/** @type {View} */ view, current) => {
    present = view;
    draw();
    fill(longRun, h("p", { class: "hint" }, view.title), figures(view), prose(view.notes));
    fill(verdict, view.notes[0]);
    onResult(view, current);
  });
  const sweeper = new Runner(
    closed,
    [coming],
    (/** @type {{text: string, outcome: View | Fault}} */ { text, outcome }) => {
      if (outcome instanceof Fault) {
        notify(`That sweep cannot be run: ${outcome.message}`);
        state.adjust({ sweep: asked().filter((other) => other !== text) });
      } else {
        done.set(text, outcome);
        sweepNext();
      }
    },
  );

  // A sweep that stayed in the list would hold up all that are asked for later.
  sweeper.onStop = () => {
    const before = asked();
    state.set({ sweep: before.filter((text) => done.has(text)) });
    sweep.focus();
    notify("The sweep is stopped.", () => state.set({ sweep: before }));
  };

  function sweepNext() {
    draw();
    const text = asked().find((each) => !done.has(each)) ?? "";
    if (text === sweeping) return;
    sweeping = text;
    if (!text) return sweeper.cancel();
    sweeper.run(async (simulate) => {
      try {
        return {
          text,
          outcome: await simulate({ study: "channel", settings: [...sweepSettings(text), ["sweep", "true"]] }),
        };
      } catch (error) {
        if (error instanceof Fault && !error.transient) return { text, outcome: error };
        throw error;
      }
    });
  }

  const head = cardHead(h("h2", {}, "In the long run"), h("div", { class: "actions" }, clear, sweep));
  const chartCard = card("", head, runner.status(), chart, coming, h("div", { class: "inline" }, sweeper.status()));
  watchJob(state, job, (next) => runner.run((simulate) => simulate(next)));
  state.watch(["sweep"], sweepNext);
  return { chartCard, longRun, sweepsCard, verdict };
}
