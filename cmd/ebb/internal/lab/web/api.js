// Calls to the lab's server, which works out every figure.

/** @typedef {{name: string, text: string}} Choice */
/** @typedef {{presets: Choice[], examples: Choice[], policies: Record<string, string[]>, maxPolicies: number, maxReplay: number}} Catalog */
/** @typedef {{retry: number, min_s: number, mean_s: number, max_s: number, label: string}} Wait */
/** @typedef {{resolved: string, go: string, waits: Wait[], more: boolean, words: string[]}} Explanation */
/** @typedef {(done: number, total: number) => void} Progress */

/** Why a call has no value, in words for the user. */
export class Fault extends Error {
  /** @param {{message: string, setting?: string, line?: number}} fault */
  constructor({ message, setting = "", line = 0 }) {
    super(message);
    this.setting = setting;
    this.line = line;
  }
}

/**
 * @param {string} name
 * @param {object} request
 * @param {AbortSignal} [signal]
 * @param {Progress} [progress]
 * @returns {Promise<any>}
 */
export async function call(name, request, signal, progress) {
  try {
    const response = await fetch(`/api/${name}`, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(request), signal });
    if (!response.ok || !response.body) throw new Fault({ message: (await response.text()).trim() });
    for await (const line of lines(response.body)) {
      const message = JSON.parse(line);
      if (message.fault) throw new Fault(message.fault);
      if (message.value) return message.value;
      progress?.(message.progress[0], message.progress[1]);
    }
  } catch (error) {
    if (error instanceof Fault) throw error;
  }
  throw new Fault({ message: "The lab does not answer. Is “ebb lab” still running?" });
}

/** @param {ReadableStream<Uint8Array>} body */
async function* lines(body) {
  const [reader, decoder] = [body.getReader(), new TextDecoder()];
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const parts = (rest + decoder.decode(chunk.value, { stream: true })).split("\n");
    rest = parts.pop() ?? "";
    yield* parts;
  }
}

// A call this young is left to finish when the next is asked for, or a slider in motion would never redraw.
const graceMilliseconds = 150;

/**
 * Keeps something up to date with the last request made of it.
 * @template Value
 */
export class Latest {
  /** @type {{stop: AbortController, began: number} | undefined} */
  #running;
  /** @type {((signal: AbortSignal) => Promise<Value>) | undefined} */
  #next;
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
    this.#next = work;
    const running = this.#running;
    if (running) setTimeout(() => running.stop.abort(), running.began + graceMilliseconds - performance.now());
    else this.#start();
  }

  cancel() {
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
    else if (!this.#running) this.#fail(outcome.reason);
  }
}
