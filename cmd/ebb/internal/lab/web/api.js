// Calls to the simulators, which work out every figure: on the lab's server, or in workers if the page has none.

import * as server from "./backend/server.js";
import * as workers from "./backend/workers.js";
import { Fault } from "./fault.js";

/** @typedef {{name: string, text: string}} Choice */
/**
 * @typedef {object} Catalog
 * @property {Choice[]} presets
 * @property {Choice[]} examples
 * @property {Record<string, string[]>} policies
 * @property {number} maxPolicies
 * @property {number} maxReplay
 * @property {number} maxScenario
 * @property {number} maxTraces
 * @property {number} maxConfig
 */
/** @typedef {{retry: number, min_s: number, mean_s: number, max_s: number, label: string}} Wait */
/** @typedef {{resolved: string, go: string, waits: Wait[], more: boolean, words: string[]}} Explanation */
/** @typedef {(done: number, total: number) => void} Progress */
/**
 * @callback Send
 * @param {string} name
 * @param {string} body
 * @param {AbortSignal | undefined} signal
 * @param {(line: string) => void} receive
 * @returns {Promise<void>}
 */

const { send } = document.documentElement.dataset.backend === "workers" ? workers : server;

/**
 * @param {string} name
 * @param {object} request
 * @param {AbortSignal} [signal]
 * @param {Progress} [progress]
 * @returns {Promise<any>}
 */
export async function call(name, request, signal, progress) {
  /** @type {{progress?: [number, number], value?: unknown, fault?: {message: string}}} */
  let last = {};
  await send(name, JSON.stringify(request), signal, (line) => {
    last = JSON.parse(line);
    if (last.progress) progress?.(...last.progress);
  });
  if (last.value) return last.value;
  throw new Fault(last.fault ?? { message: "The answer was cut short." });
}
