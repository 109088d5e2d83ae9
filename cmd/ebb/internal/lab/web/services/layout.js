// Where the boxes of a call graph go. Calls run from left to right.

/** @import {GraphNode} from "./graph.js" */

/**
 * @typedef {object} Place a node, or the gap through which calls to it pass an earlier column
 * @property {number} node
 * @property {boolean} gap
 */

/**
 * Puts each node in the column after its deepest caller.
 * @param {GraphNode[]} nodes
 * @returns {{columns: Place[][], depths: number[]}}
 */
export function layOut(nodes) {
  /** @type {number[]} */
  const depths = nodes.map(({ client }) => (client ? 0 : 1));
  // No chain of calls is longer than the list.
  for (let pass = 0; pass < nodes.length; pass++) {
    nodes.forEach(({ calls }, from) => calls.forEach(({ to }) => (depths[to] = Math.max(depths[to], depths[from] + 1))));
  }
  /** @type {Place[][]} */
  const columns = [];
  for (let depth = 0; depth <= Math.max(...depths); depth++) {
    // A column follows the order of the calls that come into it, so that few of them cross.
    const arriving = (columns.at(-1) ?? []).flatMap(({ node, gap }) => (gap ? [node] : nodes[node].calls.map(({ to }) => to)));
    const members = [...new Set([...arriving, ...[...depths.keys()].filter((node) => depths[node] === depth)])];
    const pull = (/** @type {number} */ node) => (arriving.includes(node) ? arriving.indexOf(node) + arriving.lastIndexOf(node) : 2 * arriving.length);
    columns.push(members.sort((a, b) => pull(a) - pull(b)).map((node) => ({ node, gap: depths[node] > depth })));
  }
  return { columns, depths };
}
