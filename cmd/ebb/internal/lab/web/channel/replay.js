// Reads a recorded run at any moment. It counts what the simulator did, and decides nothing.

/**
 * @typedef {object} TraceEvent
 * @property {number} at
 * @property {"frame" | "send" | "wait" | "delivered" | "dropped"} kind
 * @property {number} station
 * @property {number} [until]
 * @property {boolean} [collided]
 * @property {number} [window]
 */

/**
 * @typedef {object} Trace as study.ChannelReplay writes it
 * @property {string} policy
 * @property {number} stations
 * @property {number | null} theory
 * @property {number} slots
 * @property {number} efficiency
 * @property {string} outcomes
 * @property {{from: number, to: number, collided?: boolean}[]} periods
 * @property {TraceEvent[]} events
 */

/** @typedef {{at: number, until: number, kind: "success" | "collision" | "waiting" | "dropped"}} Span */

export const mostLanes = 50;

/**
 * How many entries of an ordered list are at or before the moment.
 * @param {{at: number}[]} list
 * @param {number} moment
 */
function countUntil(list, moment) {
  let [low, high] = [0, list.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (list[middle].at <= moment) low = middle + 1;
    else high = middle;
  }
  return low;
}

export class Replay {
  /** @type {{spans: Span[], changes: TraceEvent[]}[]} */
  #lanes;
  #drops;
  #periods;

  /** @param {Trace} trace */
  constructor(trace) {
    this.trace = trace;
    this.#drops = trace.events.filter(({ kind }) => kind === "dropped");
    this.#lanes = Array.from({ length: Math.min(trace.stations, mostLanes) }, () => ({ spans: [], changes: [] }));
    for (const event of trace.events) this.#add(event);
    const before = { good: 0, lost: 0 };
    this.#periods = trace.periods.map(({ from, to, collided }) => {
      const period = { at: from, to, collided, ...before };
      before[collided ? "lost" : "good"] += to - from;
      return period;
    });
  }

  get lanes() {
    return this.#lanes.length;
  }

  /** @param {TraceEvent} event */
  #add(event) {
    const { at, kind, until = at, collided } = event;
    const lane = this.#lanes.at(event.station);
    if (!lane) return;
    const last = lane.spans.at(-1);
    if (last?.until === Infinity) last.until = at;
    if (kind === "send") {
      lane.spans.push({ at, until, kind: collided ? "collision" : "success" });
      return;
    }
    lane.changes.push(event);
    if (kind === "dropped") lane.spans.push({ at, until: at, kind });
    else if (kind !== "delivered") lane.spans.push({ at, until: Infinity, kind: "waiting" });
  }

  /**
   * The shares of the time so far, and the frames dropped.
   * @param {number} now
   */
  figures(now) {
    const last = this.#periods[countUntil(this.#periods, now) - 1] ?? {
      at: 0,
      to: 0,
      collided: false,
      good: 0,
      lost: 0,
    };
    const part = Math.min(last.to, now) - last.at;
    const [good, lost] = [last.good + (last.collided ? 0 : part), last.lost + (last.collided ? part : 0)];
    return {
      throughput: (this.trace.efficiency * good) / now,
      overhead: ((1 - this.trace.efficiency) * good) / now,
      collisions: lost / now,
      idle: Math.max(0, now - good - lost) / now,
      dropped: countUntil(this.#drops, now),
    };
  }

  /**
   * What a station did between two moments.
   * @param {number} station
   * @param {number} from
   * @param {number} to
   */
  spans(station, from, to) {
    const { spans } = this.#lanes[station];
    return spans
      .slice(Math.max(0, countUntil(spans, from) - 1), countUntil(spans, to))
      .filter(({ until }) => until > from);
  }

  /**
   * The station's window in slots, or 0 if it is not backing off.
   * @param {number} station
   * @param {number} now
   */
  window(station, now) {
    const { changes } = this.#lanes[station];
    return changes[countUntil(changes, now) - 1]?.window ?? 0;
  }
}
