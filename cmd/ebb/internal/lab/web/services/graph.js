// A call is a row of its caller's box, and its arrow starts there.
// So no label can cover another, or seem to be another's.

import { fill, h, svg } from "../../../page/web/dom.js";
import { layOut } from "./layout.js";

/** @typedef {{kind: string, text: string}} Tag */
/**
 * @typedef {object} Call
 * @property {number} to
 * @property {number} fromRoute
 * @property {number} toRoute
 * @property {number} parallel
 * @property {boolean} optional
 * @property {Tag[]} tags
 */
/** @typedef {{name: string, detail: string, tags: Tag[]}} Route */
/** @typedef {{name: string, client: boolean, detail: string, tags: Tag[], routes: Route[], calls: Call[]}} GraphNode */
/** @typedef {{name: string, nodes: GraphNode[], faults: {node: number, text: string}[]}} Graph */

/**
 * @typedef {object} Moment the traffic at one time. A size is from 0 to 1, and a figure that is not known is null.
 * @property {{length: number | null, shed: number | null, size: number}[]} queues by service
 * @property {{goodput: number | null, shed: number | null}[]} routes those that have names
 * @property {{attempts: number | null, retries: number | null, waiting: number | null, size: number}[]} calls
 * @property {boolean[]} faults whether each is in force
 */

const [thinnest, thickest] = [1.5, 13];

/** @param {number} value */
export function amount(value) {
  return value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 1 : 0 });
}

/** @param {Tag[]} tags */
const hasGate = (tags) => tags.some(({ kind }) => kind === "gate");

/** @param {Tag[]} tags */
function tagList(tags) {
  return (
    tags.length > 0 &&
    h("p", { class: "tags" }, ...tags.map(({ kind, text }) => h("span", { "data-kind": kind }, text)))
  );
}

/**
 * @param {Call} call
 * @param {GraphNode} callee
 * @param {boolean} goesBack such a call has no arrow, which would have to cross the boxes
 */
function callPart({ to, fromRoute, toRoute, parallel, optional, tags }, callee, goesBack) {
  const [rate, share, waiting] = [h("span"), h("b"), h("b")];
  const pooled = tags.some(({ kind }) => kind === "pool");
  const name = h("p", { class: "callee" }, goesBack ? `← back to ${callee.name}` : `→ ${callee.name}`);
  const route = callee.routes.at(toRoute);
  const row = h(
    "div",
    { class: "call" },
    name,
    route && h("p", { class: "to-route" }, route.name),
    tagList(tags),
    h("p", { class: "live" }, rate, share),
    pooled && h("p", { class: "live" }, waiting),
  );
  const [all, retried] = [
    svg("path", { class: optional ? "attempts optional" : "attempts" }),
    svg("path", { class: optional ? "retries optional" : "retries" }),
  ];
  /** @param {Moment["calls"][number] | undefined} traffic */
  function show(traffic) {
    const retries = traffic?.attempts ? (traffic.retries ?? 0) / traffic.attempts : 0;
    const width = thinnest + (traffic?.size ?? 0) * (thickest - thinnest);
    rate.textContent = typeof traffic?.attempts === "number" ? `${amount(traffic.attempts)}/s` : "";
    share.textContent = retries >= 0.005 ? `${Math.round(100 * retries)}% retries` : "";
    waiting.textContent = traffic?.waiting ? `${amount(traffic.waiting)} waiting for the pool` : "";
    all.style.strokeWidth = `${width}px`;
    retried.style.strokeWidth = `${width * retries}px`;
  }
  return { to, fromRoute, toRoute, parallel, goesBack, row, paths: [all, retried], show };
}

/**
 * The rows of a node's calls, with those that are made at once in a group.
 * @param {ReturnType<typeof callPart>[]} calls
 */
function callRows(calls) {
  return calls.flatMap(({ parallel, row }, i) => {
    if (!parallel) return [row];
    if (calls[i - 1]?.parallel === parallel) return [];
    return [
      h(
        "div",
        { class: "parallel" },
        h("p", {}, "in parallel"),
        ...calls.filter((other) => other.parallel === parallel).map((other) => other.row),
      ),
    ];
  });
}

/**
 * A route is a section of its service's box, with the rows of its own calls.
 * @param {Route} route
 * @param {HTMLElement[]} rows
 * @param {boolean} gated the service's gate judges each route by itself
 */
function routePart({ name, detail, tags }, rows, gated) {
  const [title, goodput, gate] = [
    h("p", { class: "route-name" }, name),
    h("span"),
    h("p", { class: "live route-gate" }),
  ];
  const head = h(
    "div",
    { class: "route-about" },
    title,
    tagList(tags),
    h("p", { class: "live" }, h("span", { class: "work" }, detail), goodput),
  );
  if (gated) head.append(gate);
  /** @param {Moment["routes"][number] | undefined} traffic */
  function show(traffic) {
    goodput.textContent = typeof traffic?.goodput === "number" ? `${amount(traffic.goodput)}/s succeed` : "";
    fill(
      gate,
      traffic?.shed
        ? h("b", {}, `its gate sheds ${amount(traffic.shed)}/s`)
        : traffic?.shed === 0 && "its gate sheds nothing",
    );
  }
  return { title, section: h("div", { class: "route" }, head, ...rows), show };
}

/**
 * @param {GraphNode} node
 * @param {HTMLElement[]} faults
 * @param {HTMLElement[]} rows
 */
function nodePart({ name, client, detail, tags }, faults, rows) {
  const gated = hasGate(tags);
  const [queue, shed] = [h("p", { class: "queue live" }), h("b")];
  const title = h("p", { class: "name" }, name);
  const head = h(
    "div",
    { class: "about" },
    title,
    h("p", {}, detail),
    tagList(tags),
    faults.length > 0 && h("ul", { class: "faults" }, ...faults),
    !client && queue,
  );
  if (gated) head.append(h("p", { class: "live" }, shed));
  /** @param {Moment["queues"][number] | undefined} waiting */
  function show(waiting) {
    queue.textContent = typeof waiting?.length === "number" ? `${amount(waiting.length)} queued` : "";
    shed.textContent = waiting?.shed ? `the gate sheds ${amount(waiting.shed)}/s` : "";
    queue.style.setProperty("--size", String(waiting?.size ?? 0));
  }
  return {
    client,
    title,
    queue,
    box: h("div", { class: `node${client ? " client" : ""}${gated ? " gated" : ""}` }, head, ...rows),
    show,
  };
}

/**
 * @param {Graph} graph
 * @param {AbortSignal} gone ends its watch on the layout
 */
export function drawGraph({ nodes, faults }, gone) {
  const { columns, depths, back } = layOut(nodes);
  const faultItems = faults.map(({ text }) => h("li", {}, text));
  const calls = nodes.map((node) => node.calls.map((call) => callPart(call, nodes[call.to], back.has(call))));
  const arrowed = calls.map((own) => own.filter(({ goesBack }) => !goesBack));
  const routes = nodes.map((node, i) =>
    node.routes.map((route, r) =>
      routePart(route, callRows(calls[i].filter(({ fromRoute }) => fromRoute === r)), hasGate(node.tags)),
    ),
  );
  const contents = (/** @type {number} */ node) =>
    routes[node].length > 0 ? routes[node].map(({ section }) => section) : callRows(calls[node]);
  const parts = nodes.map((node, i) =>
    nodePart(
      node,
      faultItems.filter((_, f) => faults[f].node === i),
      contents(i),
    ),
  );
  const services = parts.filter(({ client }) => !client);
  const gaps = columns.map(
    (places) => new Map(places.filter(({ gap }) => gap).map(({ node }) => [node, h("div", { class: "gap" })])),
  );
  const [arrows, heads] = [svg("svg", { "aria-hidden": "true" }), svg("path", { class: "head" })];
  fill(arrows, ...[0, 1].flatMap((layer) => arrowed.flat().map(({ paths }) => paths[layer])), heads);
  const words = nodes.flatMap((node) => node.calls.map(({ to }) => `${node.name} calls ${nodes[to].name}`)).join("; ");
  const element = h(
    "div",
    { class: "graph", role: "group", "aria-label": `Call graph: ${words}`, style: `--columns: ${columns.length}` },
    arrows,
    ...columns.map((places, depth) =>
      h("div", { class: "column" }, ...places.map(({ node }) => gaps[depth].get(node) ?? parts[node].box)),
    ),
  );

  function drawArrows() {
    const origin = element.getBoundingClientRect();
    const at = (/** @type {Element} */ part) => {
      const { left, right, top, height } = part.getBoundingClientRect();
      return { left: left - origin.left, right: right - origin.left, y: top + height / 2 - origin.top };
    };
    // An arrow ends at the route that it calls, if that has a name.
    const entrance = (/** @type {{to: number, toRoute: number}} */ { to, toRoute }) => ({
      x: at(parts[to].box).left,
      y: at((routes[to].at(toRoute) ?? parts[to]).title).y,
    });
    arrowed.forEach((own, from) =>
      own.forEach(({ to, toRoute, row, paths }) => {
        const passed = gaps
          .slice(depths[from] + 1, depths[to])
          .map((column) => at(/** @type {Element} */ (column.get(to))));
        const { x, y } = entrance({ to, toRoute });
        const stops = [{ ...at(row), right: at(parts[from].box).right }, ...passed, { left: x - 10, right: x - 9, y }];
        const legs = stops.slice(1).map((stop, i) => {
          const middle = (stops[i].right + stop.left) / 2;
          return `C${middle} ${stops[i].y} ${middle} ${stop.y} ${stop.left} ${stop.y}H${stop.right}`;
        });
        for (const path of paths) path.setAttribute("d", `M${stops[0].right} ${stops[0].y}${legs.join("")}`);
      }),
    );
    const tips = arrowed
      .flat()
      .map(entrance)
      .map(({ x, y }) => `M${x} ${y}l-10 -8v16z`);
    heads.setAttribute("d", [...new Set(tips)].join(""));
  }
  const sizes = new ResizeObserver(drawArrows);
  for (const part of [element, ...parts.map(({ box }) => box)]) sizes.observe(part);
  gone.addEventListener("abort", () => sizes.disconnect());

  return {
    element,
    /** Where each of a moment's queues and calls is drawn. */
    places: { queues: services.map(({ queue }) => queue), calls: calls.flat().map(({ row }) => row) },
    /** @param {Moment} [moment] */
    show(moment) {
      services.forEach((part, i) => part.show(moment?.queues[i]));
      routes.flat().forEach((route, i) => route.show(moment?.routes[i]));
      calls.flat().forEach((call, i) => call.show(moment?.calls[i]));
      faultItems.forEach((item, i) => item.classList.toggle("active", Boolean(moment?.faults[i])));
    },
  };
}
