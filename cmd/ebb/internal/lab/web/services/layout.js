// Where the boxes of a call graph go. Calls run from left to right.

/** @import {Call, GraphNode} from "./graph.js" */

/**
 * @typedef {object} Place a node, or the gap through which calls to it pass an earlier column
 * @property {number} node
 * @property {boolean} gap
 */

/**
 * Finds the calls that go back to a service on the way to their caller, as one route may call another.
 * @param {GraphNode[]} nodes
 */
function callsBack(nodes) {
  /** @type {Set<Call>} */
  const back = new Set();
  /** @type {Map<number, "open" | "done">} */
  const visits = new Map();
  /** @param {number} node */
  function visit(node) {
    if (visits.has(node)) return;
    visits.set(node, "open");
    for (const call of nodes[node].calls) {
      if (visits.get(call.to) === "open") back.add(call);
      else visit(call.to);
    }
    visits.set(node, "done");
  }
  for (const node of nodes.keys()) visit(node);
  return back;
}

/**
 * Puts each node in the column after its deepest caller. The calls that go back have no say.
 * @param {GraphNode[]} nodes
 * @returns {{columns: Place[][], depths: number[], back: Set<Call>}}
 */
export function layOut(nodes) {
  const back = callsBack(nodes);
  const callees = nodes.map(({ calls }) => calls.filter((call) => !back.has(call)).map(({ to }) => to));
  /** @type {number[]} */
  const depths = nodes.map(({ client }) => (client ? 0 : 1));
  // No chain of calls is longer than the list.
  for (let pass = 0; pass < nodes.length; pass++) {
    callees.forEach((own, from) => own.forEach((to) => (depths[to] = Math.max(depths[to], depths[from] + 1))));
  }
  /** @type {Place[][]} */
  const columns = [];
  for (let depth = 0; depth <= Math.max(...depths); depth++) {
    // A column follows the order of the calls that come into it, so that few of them cross.
    const arriving = (columns.at(-1) ?? []).flatMap(({ node, gap }) => (gap ? [node] : callees[node]));
    const members = [...new Set([...arriving, ...[...depths.keys()].filter((node) => depths[node] === depth)])];
    const pull = (/** @type {number} */ node) =>
      arriving.includes(node) ? arriving.indexOf(node) + arriving.lastIndexOf(node) : 2 * arriving.length;
    columns.push(members.sort((a, b) => pull(a) - pull(b)).map((node) => ({ node, gap: depths[node] > depth })));
  }
  return { columns, depths, back };
}
