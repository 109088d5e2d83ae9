// Reads a flow at any step. It adds up what the simulator counted, and decides nothing.

/** @import {Flow} from "../../../page/web/types.js" */

/** @param {(number | null)[][]} series */
const peak = (series) => series.flat().reduce((/** @type {number} */ most, value) => Math.max(most, value ?? 0), 0);

export class Timeline {
  #mostQueued;
  #mostAttempts;

  /**
   * @param {Flow} flow
   * @param {Flow[]} peers it is drawn to the same scale as these
   */
  constructor(flow, peers) {
    const total = (/** @type {(number | null)[][]} */ series) =>
      flow.seconds.map((_, i) => series.reduce((sum, values) => sum + (values[i] ?? 0), 0));
    this.flow = flow;
    this.step = flow.seconds[1] ?? 1;
    this.queued = total([...flow.queues, ...flow.calls.map(({ waiting }) => waiting)]);
    this.retries = total(flow.calls.map(({ retries }) => retries));
    // A handful of waiting requests must not fill the bar.
    this.#mostQueued = Math.max(100, peak(peers.flatMap(({ queues }) => queues)));
    this.#mostAttempts = peak(peers.flatMap(({ calls }) => calls.map(({ attempts }) => attempts))) || 1;
  }

  /**
   * The step with the most that waits or is tried again, during a fault or before the trouble has passed.
   * Any later peak is noise. If the faults make no such trouble, it is the middle of the first.
   */
  get worst() {
    const { seconds, faults } = this.flow;
    const trouble = this.queued.map((queued, i) => queued + this.retries[i]);
    const first = faults.toSorted((a, b) => a.from - b.from).at(0);
    if (!first) return trouble.indexOf(Math.max(...trouble));
    const calm = Math.max(0, ...trouble.filter((_, i) => seconds[i] + this.step <= first.from));
    let lasts = false;
    const caused = trouble.map((amount, i) => {
      // What a fault does may show a step after it has ended.
      const inForce = faults.some(({ from, to }) => from < seconds[i] + this.step && seconds[i] <= to + this.step);
      lasts = inForce || (lasts && amount > calm);
      return lasts ? amount : 0;
    });
    const most = Math.max(...caused);
    return most > calm ? caused.indexOf(most) : this.stepAt((first.from + first.to) / 2);
  }

  /** @param {number} seconds */
  stepAt(seconds) {
    return Math.max(0, Math.min(Math.round(seconds / this.step), this.flow.seconds.length - 1));
  }

  /**
   * Sizes go with the square root, so that the small stays visible beside the huge.
   * @param {number} i
   * @returns {import("./graph.js").Moment}
   */
  moment(i) {
    const { queues, shed, routes, routeShed, calls, faults, seconds } = this.flow;
    const [begins, ends] = [seconds[i], seconds[i + 1] ?? Infinity];
    return {
      queues: queues.map((queue, service) => ({
        length: queue[i],
        shed: shed[service][i],
        size: Math.sqrt((queue[i] ?? 0) / this.#mostQueued),
      })),
      routes: routes.map((goodput, route) => ({ goodput: goodput[i], shed: routeShed[route][i] })),
      calls: calls.map(({ attempts, retries, waiting }) => ({
        attempts: attempts[i],
        retries: retries[i],
        waiting: waiting[i],
        size: Math.sqrt((attempts[i] ?? 0) / this.#mostAttempts),
      })),
      faults: faults.map(({ from, to }) => from < ends && (to > begins || from >= begins)),
    };
  }
}
