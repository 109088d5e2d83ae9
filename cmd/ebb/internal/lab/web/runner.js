import { button, fill, h } from "../../page/web/dom.js";
import { call, Latest } from "./api.js";

/** @import {Progress} from "./api.js" */
/** @import {View} from "../../page/web/types.js" */

/** @typedef {(study: string, settings: [string, string][], scenario?: string) => Promise<View>} Simulate */

// A mistake in one of these is explained beside its editor.
const edited = ["scenario"];

/**
 * Opens again what the reader had unfolded.
 * @param {HTMLElement[]} outputs
 * @param {() => void} redraw
 */
function keepingFolds(outputs, redraw) {
  const folds = () => outputs.flatMap((output) => [...output.querySelectorAll("details")]);
  const title = (/** @type {HTMLElement} */ fold) => fold.firstElementChild?.textContent;
  const wasOpen = new Map(folds().map((fold) => [title(fold), fold.open]));
  redraw();
  for (const fold of folds()) fold.open = wasOpen.get(title(fold)) ?? fold.open;
}

/**
 * Runs simulations, and shows their progress or their fault. Until the last one
 * asked for is drawn, what it will replace is marked as out of date.
 * @template Value
 */
export class Runner {
  #bar = h("progress", { "aria-label": "Progress" });
  #count = h("span");
  #message = h("p", { class: "fault", role: "alert", hidden: true });
  #working = h("div", { class: "working", hidden: true }, this.#count, this.#bar, button("Stop", () => this.#stop()));
  /** Goes in the card that shows the results. */
  status = h("div", { class: "status" }, this.#working, this.#message);
  /** @type {() => void} */
  #again = () => {};
  #outputs;
  #latest;

  /**
   * @param {AbortSignal} closed
   * @param {HTMLElement[]} outputs
   * @param {(value: Value) => void} show
   */
  constructor(closed, outputs, show) {
    this.#outputs = outputs;
    this.#latest = new Latest(
      closed,
      (/** @type {Value} */ value) => {
        keepingFolds(outputs, () => show(value));
        this.#settle(this.#latest.busy ? "running" : "fresh");
      },
      ({ message, setting }) => this.#settle("stale", setting && edited.includes(setting) ? `These results are out of date: the ${setting} has a mistake.` : message),
    );
  }

  /**
   * @param {(simulate: Simulate, signal: AbortSignal) => Promise<Value>} work
   * @param {boolean} [quietly] what is shown stays good meanwhile
   */
  run(work, quietly = false) {
    this.#again = () => this.run(work);
    if (!quietly) this.#mark("running");
    this.#latest.ask((signal) => work((study, settings, scenario) => call("run", { study, settings, scenario }, signal, this.#progress), signal));
  }

  /** @type {Progress} */
  #progress = (done, total) => {
    this.#working.hidden = false;
    this.#count.textContent = total > 0 ? `${done} of ${total} runs` : "Running";
    if (total > 0) this.#bar.value = done / total;
    else this.#bar.removeAttribute("value");
  };

  #stop() {
    this.#latest.cancel();
    const again = button("Run again", this.#again);
    this.#settle("stale", "Stopped. ", again);
    again.focus();
  }

  /**
   * @param {"running" | "fresh" | "stale"} state
   * @param {...(string | Node)} message
   */
  #settle(state, ...message) {
    this.#mark(state);
    this.#working.hidden = true;
    this.#message.hidden = message.length === 0;
    fill(this.#message, ...message);
  }

  /** @param {"running" | "fresh" | "stale"} state */
  #mark(state) {
    for (const output of this.#outputs) {
      output.dataset.state = state;
      output.ariaBusy = String(state === "running");
    }
  }
}
