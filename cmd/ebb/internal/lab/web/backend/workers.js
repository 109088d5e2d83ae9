// Calls to the simulators as WebAssembly. Each call has a worker to itself: a busy worker reads
// no messages, so a long run would hold up the editors, and only ending its worker can stop it.

import { Fault } from "../fault.js";

const mostIdle = 4;
// A worker's memory never shrinks, so one that has grown is not kept.
const mostIdleBytes = 128 << 20;
// A cancelled call may finish in this time, which is cheaper than starting another worker.
const lingerMilliseconds = 400;

/** @type {Worker[]} */
const idle = [];
/** @type {Promise<WebAssembly.Module> | undefined} */
let compiled;

// The file is gzipped under a plain name, so that it is small on any host, and no host unpacks it on the way.
async function compile() {
  const response = await fetch(new URL("../../wasm/simulators.bin", import.meta.url));
  if (!response.ok || !response.body) throw new Error(`status ${response.status}`);
  const unpacked = response.body.pipeThrough(new DecompressionStream("gzip"));
  return WebAssembly.compileStreaming(new Response(unpacked, { headers: { "Content-Type": "application/wasm" } }));
}

async function startWorker() {
  try {
    const module = await (compiled ??= compile());
    const worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
    worker.postMessage(module);
    return worker;
  } catch (error) {
    compiled = undefined;
    throw new Fault({
      message: `The simulators could not be loaded (${error}).`,
      transient: error instanceof TypeError,
    });
  }
}

/** @type {import("../api.js").Send} */
export async function send(name, body, signal, receive) {
  const worker = idle.pop() ?? (await startWorker());
  return new Promise((resolve, reject) => {
    let lingering = 0;
    function cancel() {
      lingering = setTimeout(() => worker.terminate(), lingerMilliseconds);
      resolve();
    }
    /** @param {boolean} reusable */
    function release(reusable) {
      clearTimeout(lingering);
      signal?.removeEventListener("abort", cancel);
      if (reusable && idle.length < mostIdle) idle.push(worker);
      else worker.terminate();
    }
    worker.onmessage = (/** @type {MessageEvent<string | {bytes: number}>} */ { data }) => {
      if (typeof data !== "string") resolve(release(data.bytes < mostIdleBytes));
      else if (!signal?.aborted) receive(data);
    };
    worker.onerror = (event) => {
      event.preventDefault();
      release(false);
      reject(new Fault({ message: "The browser could not finish this run. Make it smaller, or use the command." }));
    };
    worker.postMessage({ name, body });
    if (signal?.aborted) cancel();
    signal?.addEventListener("abort", cancel);
  });
}
