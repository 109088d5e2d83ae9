import { h, svg } from "../../page/web/dom.js";

/** @typedef {{name: string, client: boolean, detail: string, faults: string[], calls: {to: number, label: string}[]}} GraphNode */
/** @typedef {{name: string, nodes: GraphNode[]}} Graph */
/** @typedef {{x: number, y: number, row: number}} Place the middle of a box's top edge */

const box = { width: 190, height: 46, across: 20, down: 44 };
const detour = 28; // how far beyond the boxes a call goes to pass a row

/**
 * Puts each node in the row below its deepest caller.
 * @param {GraphNode[]} nodes
 * @returns {Place[]}
 */
function layOut(nodes) {
  /** @type {number[]} */
  const rows = nodes.map(({ client }) => (client ? 0 : 1));
  // No chain of calls is longer than the list.
  for (let pass = 0; pass < nodes.length; pass++) {
    nodes.forEach(({ calls }, from) => calls.forEach(({ to }) => (rows[to] = Math.max(rows[to], rows[from] + 1))));
  }
  const places = rows.map((row) => ({ x: 0, y: row * (box.height + box.down), row }));
  // Within a row, a node goes under its callers, so that few calls cross.
  const pull = (/** @type {number} */ i) => nodes.reduce((sum, { calls }, from) => sum + (calls.some(({ to }) => to === i) ? places[from].x : 0), 0);
  for (let row = 0; row <= Math.max(...rows); row++) {
    const members = [...rows.keys()].filter((i) => rows[i] === row).sort((a, b) => pull(a) - pull(b));
    members.forEach((i, place) => (places[i].x = (place - (members.length - 1) / 2) * (box.width + box.across)));
  }
  return places;
}

/**
 * @param {string} text
 * @param {number} most
 */
function clipped(text, most) {
  const letters = [...text];
  return letters.length > most ? `${letters.slice(0, most - 1).join("")}…` : text;
}

/**
 * @param {GraphNode} node
 * @param {Place} place
 */
function drawNode({ name, client, detail, faults }, { x, y }) {
  const left = x - box.width / 2;
  return svg(
    "g",
    { class: `node ${client ? "client" : ""} ${faults.length > 0 ? "faulty" : ""}` },
    svg("title", {}, [name, detail, ...faults].join("\n")),
    svg("rect", { x: left, y, width: box.width, height: box.height, rx: client ? box.height / 2 : 8 }),
    svg("text", { x, y: y + 19, class: "name" }, clipped(name, 18)),
    svg("text", { x, y: y + 35 }, clipped(detail, 30)),
    faults.length > 0 && svg("circle", { cx: left + box.width - 4, cy: y + 4, r: 8 }),
    faults.length > 0 && svg("text", { x: left + box.width - 4, y: y + 8, class: "alarm" }, "!"),
  );
}

/**
 * @param {Place} from
 * @param {Place} to
 * @param {string} label
 * @param {number} side the x beyond every box
 */
function drawCall(from, to, label, side) {
  const [start, end] = [from.y + box.height, to.y - 1];
  const bend = (/** @type {number[]} */ ...[x0, y0, x1, y1]) => `C${x0} ${(y0 + y1) / 2} ${x1} ${(y0 + y1) / 2} ${x1} ${y1}`;
  const direct = to.row === from.row + 1;
  const [below, above] = [start + box.down, to.y - box.down];
  const route = direct ? bend(from.x, start, to.x, end - 5) : `${bend(from.x, start, side, below)}V${above}${bend(side, above, to.x, end - 5)}`;
  const text = direct && from.x === to.x ? { x: to.x + 8, y: start + 24, class: "beside" } : { x: ((direct ? to.x : side) + from.x) / 2, y: start + 24 };
  return {
    arrow: svg("g", {}, svg("path", { d: `M${from.x} ${start}${route}` }), svg("path", { class: "head", d: `M${to.x} ${end}l-4 -7h8z` })),
    label: svg("text", text, label),
  };
}

/** @param {Graph} graph */
export function isChain({ nodes }) {
  return layOut(nodes).every(({ x }) => x === 0);
}

/** @param {Graph} graph */
export function drawGraph({ nodes }) {
  const places = layOut(nodes);
  const side = Math.max(...places.map(({ x }) => x)) + box.width / 2 + detour;
  const [width, height] = [2 * side + 24, Math.max(...places.map(({ y }) => y)) + box.height + 12];
  const calls = nodes.flatMap((node, from) => node.calls.map(({ to, label }) => ({ from, to, label })));
  const words = calls.map(({ from, to }) => `${nodes[from].name} calls ${nodes[to].name}`).join("; ");
  const drawn = calls.map(({ from, to, label }) => drawCall(places[from], places[to], label, places[from].x + places[to].x < 0 ? -side : side));
  const picture = svg(
    "svg",
    { class: "graph", viewBox: `${-width / 2} -6 ${width} ${height}`, role: "img", "aria-label": `Call graph: ${words}`, style: `--width: ${width}px` },
    ...drawn.map(({ arrow }) => arrow),
    svg("g", { class: "labels" }, ...drawn.map(({ label }) => label)),
    ...nodes.map((node, i) => drawNode(node, places[i])),
  );
  const faults = nodes.flatMap(({ name, faults: list }) => list.map((fault) => h("li", {}, `${name}: ${fault}`)));
  return [h("div", { class: "scroll" }, picture), h("ul", { class: "faults hint" }, ...faults)];
}
