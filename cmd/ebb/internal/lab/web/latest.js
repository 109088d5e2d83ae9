import { Fault } from "./fault.js";

// A call this young is left to finish when the next is asked for, or a slider in motion would never redraw.
const graceMilliseconds = 150;
const retryMilliseconds = 1000;

/**
 * Keeps something up to date with the last request made of it. After a transient fault it keeps trying.
 * @template Value
 */
export class Latest {
  /** @type {{stop: AbortController, began: number} | undefined} */
  #running;
  /** @type {((signal: AbortSignal) => Promise<Value>) | undefined} */
  #next;
  #retry = 0;
  #closed;
  #show;
  #fail;

  /**
   * @param {AbortSignal} closed
   * @param {(value: Value) => void} show
   * @param {(fault: Fault) => void} fail
   */
  constructor(closed, show, fail) {
    this.#closed = closed;
    this.#show = show;
    this.#fail = fail;
    closed.addEventListener("abort", () => this.cancel());
  }

  get busy() {
    return Boolean(this.#running);
  }

  /** @param {(signal: AbortSignal) => Promise<Value>} work */
  ask(work) {
    if (this.#closed.aborted) return;
    clearTimeout(this.#retry);
    this.#next = work;
    const running = this.#running;
    if (running) setTimeout(() => running.stop.abort(), running.began + graceMilliseconds - performance.now());
    else this.#start();
  }

  cancel() {
    clearTimeout(this.#retry);
    this.#next = undefined;
    this.#running?.stop.abort();
  }

  async #start() {
    const work = this.#next;
    if (!work) return;
    const stop = new AbortController();
    [this.#next, this.#running] = [undefined, { stop, began: performance.now() }];
    const [outcome] = await Promise.allSettled([work(stop.signal)]);
    this.#running = undefined;
    this.#start();
    if (stop.signal.aborted) return;
    if (outcome.status === "fulfilled") this.#show(outcome.value);
    else if (!(outcome.reason instanceof Fault)) throw outcome.reason;
    else if (!this.#running) {
      if (outcome.reason.transient) this.#retry = setTimeout(() => this.ask(work), retryMilliseconds);
      this.#fail(outcome.reason);
    }
  }
}
