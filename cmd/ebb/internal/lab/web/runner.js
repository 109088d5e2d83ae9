import { button, fill, h } from "../../page/web/dom.js";
import { call } from "./api.js";
import { fieldBeingEdited, showCause } from "./causes.js";
import { Latest } from "./latest.js";

/** @import {Progress} from "./api.js" */
/** @import {Job} from "./command.js" */
/** @import {View} from "../../page/web/types.js" */

/** @typedef {(job: Job & {scenario?: string}) => Promise<View>} Simulate */

// A run that is quicker than this shows no progress.
const quickMilliseconds = 300;

/**
 * Opens again what the reader had unfolded, and gives the focus to whatever replaces the part that had it.
 * @param {HTMLElement[]} outputs
 * @param {() => void} redraw
 */
function keepingPlace(outputs, redraw) {
  const all = (/** @type {string} */ selector) =>
    outputs.flatMap((part) => /** @type {HTMLDetailsElement[]} */ ([...part.querySelectorAll(selector)]));
  const title = (/** @type {HTMLElement} */ fold) => fold.firstElementChild?.textContent;
  const wasOpen = new Map(all("details").map((fold) => [title(fold), fold.open]));
  const focused = document.activeElement;
  const place = focused ? all(focused.localName).findIndex((element) => element === focused) : -1;
  redraw();
  for (const fold of all("details")) fold.open = wasOpen.get(title(fold)) ?? fold.open;
  if (focused && place >= 0 && !focused.isConnected)
    (all(focused.localName)[place] ?? all(focused.localName).at(-1))?.focus({ preventScroll: true });
}

/** A run's progress, or why it has no result. */
class Status {
  #bar = h("progress", { "aria-label": "Progress" });
  #count = h("span");
  #message = h("p", { class: "fault", hidden: true });
  #working;

  /**
   * @param {() => void} stop
   * @param {boolean} announced whether a screen reader is told
   */
  constructor(stop, announced) {
    if (announced) this.#message.role = "alert";
    this.#working = h("div", { class: "working", hidden: true }, this.#count, this.#bar, button("Stop", stop));
    this.element = h("div", { class: "status", tabindex: -1 }, this.#working, this.#message);
  }

  /** @type {Progress} */
  count(done, total) {
    this.#count.textContent = total > 0 ? `${Math.floor((100 * done) / total)}% done` : "Running";
    if (total > 0) this.#bar.value = done / total;
    else this.#bar.removeAttribute("value");
  }

  reveal() {
    if (this.#message.contains(document.activeElement)) this.element.focus({ preventScroll: true });
    this.#working.hidden = false;
  }

  /**
   * @param {string} message
   * @param {() => void} [again]
   */
  settle(message, again) {
    const hadFocus = this.element.contains(document.activeElement);
    const retry = again && button("Run again", again);
    this.#working.hidden = true;
    this.#message.hidden = !message;
    // An alert that is written again is read out again.
    if (retry || this.#message.textContent !== message) fill(this.#message, message, retry);
    if (hadFocus) (retry ?? this.element).focus({ preventScroll: true });
  }
}

/**
 * Runs simulations, and shows their progress or their fault. Until the last one
 * asked for is drawn, what it will replace is marked as out of date.
 * @template Value
 */
export class Runner {
  /** What the Stop button does. Unless that is replaced, it ends the run and offers it again. */
  onStop = () => this.#stop();
  /** @type {Status[]} */
  #statuses = [];
  /** @type {() => void} */
  #again = () => {};
  #slow = 0;
  #edited = ""; // the field whose edit began the run
  #outputs;
  #latest;

  /**
   * @param {AbortSignal} closed
   * @param {HTMLElement[]} outputs
   * @param {(value: Value, current: boolean) => void} show a value is not current if a later one has been asked for
   */
  constructor(closed, outputs, show) {
    this.#outputs = outputs;
    this.#latest = new Latest(
      closed,
      (/** @type {Value} */ value) => {
        keepingPlace(outputs, () => show(value, !this.#latest.busy));
        this.#settle("fresh");
        if (this.#latest.busy) this.#begin();
      },
      ({ message, setting, transient }) => {
        this.#settle("stale", setting === "scenario" ? `The scenario cannot be run: ${message}` : message);
        if (!transient) showCause(this, { message, setting: setting || this.#edited });
      },
    );
    closed.addEventListener("abort", () => showCause(this));
  }

  get busy() {
    return this.#latest.busy;
  }

  /** A place that shows how the run is going. There can be several. */
  status() {
    const status = new Status(() => this.onStop(), this.#statuses.length === 0);
    status.count(0, 0);
    this.#statuses.push(status);
    return status.element;
  }

  /**
   * @param {(simulate: Simulate, signal: AbortSignal, progress: Progress) => Promise<Value>} work
   * @param {boolean} [quietly] what is shown stays good meanwhile
   */
  run(work, quietly = false) {
    this.#again = () => this.run(work);
    this.#edited = fieldBeingEdited();
    if (!quietly) this.#begin();
    this.#latest.ask((signal) => {
      this.#progress(0, 0);
      return work(
        ({ study, settings, scenario }) => call("run", { study, settings, scenario }, signal, this.#progress),
        signal,
        this.#progress,
      );
    });
  }

  /** Drops the run, and says nothing. */
  cancel() {
    this.#latest.cancel();
    this.#settle("fresh");
  }

  /** @type {Progress} */
  #progress = (done, total) => this.#statuses.forEach((status) => status.count(done, total));

  #begin() {
    this.#mark("running");
    this.#slow ||= setTimeout(() => this.#statuses.forEach((status) => status.reveal()), quickMilliseconds);
  }

  #stop() {
    this.#latest.cancel();
    this.#settle("stale", "Stopped. ", this.#again);
  }

  /**
   * @param {"fresh" | "stale"} state
   * @param {string} [message]
   * @param {() => void} [again]
   */
  #settle(state, message = "", again) {
    clearTimeout(this.#slow);
    this.#slow = 0;
    this.#mark(state);
    showCause(this);
    for (const status of this.#statuses) status.settle(message, again);
  }

  /** @param {"running" | "fresh" | "stale"} state */
  #mark(state) {
    for (const output of this.#outputs) {
      output.dataset.state = state;
      output.ariaBusy = String(state === "running");
    }
  }
}
