import { fill, h, svg } from "./dom.js";
import { extent, hasBars, pens, prepare } from "./plot.js";

/** @import {Chart, Result, Series} from "./types.js" */
/** @import {Extent, Pen} from "./plot.js" */

const darkTheme = matchMedia("(prefers-color-scheme: dark)");

/**
 * A plot that follows its size and the theme.
 * Below itself, it reads out the values at the pointer or the arrow keys.
 */
class Plot extends HTMLElement {
  static #sizes = new ResizeObserver((entries) => {
    Plot.#draw(
      entries
        .map(({ target }) => /** @type {Plot} */ (target))
        .filter((plot) => plot.clientWidth !== plot.#plot?.width),
    );
  });

  static {
    darkTheme.addEventListener("change", () =>
      Plot.#draw([...document.querySelectorAll("ebb-plot")].filter((plot) => plot instanceof Plot)),
    );
  }

  /** @param {Plot[]} plots */
  static #draw(plots) {
    const drawings = plots.map((plot) => prepare(plot, plot.#chart, plot.#reach, () => plot.#readOut()));
    plots.forEach((plot, i) => {
      plot.#plot?.destroy();
      plot.#plot = drawings[i]();
      plot.append(plot.#tip);
    });
  }

  /** @type {uPlot | undefined} */
  #plot;
  #tip = h("div", { class: "tip", role: "status", hidden: true });
  #chart;
  #reach;

  /**
   * @param {Chart} chart
   * @param {Extent} reach
   */
  constructor(chart, reach) {
    super();
    this.#chart = chart;
    this.#reach = reach;
    this.addEventListener("keydown", (event) => this.#step(event));
    this.addEventListener("blur", () => this.#plot?.setCursor({ left: -10, top: -10 }));
  }

  connectedCallback() {
    const { title, xLabel, yLabel, series } = this.#chart;
    this.tabIndex = 0;
    this.role = "group";
    const seriesNames = series.map(({ name }) => name).join(", ");
    this.ariaLabel = `Chart: ${title}. ${yLabel} by ${xLabel}, for ${seriesNames}. The arrow keys read the values.`;
    Plot.#sizes.observe(this);
  }

  disconnectedCallback() {
    Plot.#sizes.unobserve(this);
    this.#plot?.destroy();
    this.#plot = undefined;
  }

  /** The index of the x under the cursor, or -1. */
  #cursor() {
    const { left = -1, idx } = this.#plot?.cursor ?? {};
    if (!this.#plot || left < 0) return -1;
    const at = this.#plot.posToVal(left + 0.01, "x");
    return hasBars(this.#chart)
      ? this.#chart.x.findLastIndex((x) => x <= at)
      : Math.min(idx ?? -1, this.#chart.x.length - 1);
  }

  #readOut() {
    const chart = this.#chart;
    const at = this.#cursor();
    this.#tip.hidden = at < 0;
    if (at < 0) return;
    const inks = pens(chart);
    const rows = chart.series.map((series, s) => {
      const i = series.style === "points" ? nearest(chart.x, series, at) : at;
      const [y, interval] = [series.y[i] ?? null, series.ci95[i]];
      const place = i === at ? "" : ` at ${short(chart.x[i])}`;
      const text = y === null ? "" : short(y) + (interval ? ` ±${short(interval, 2)}` : "") + place;
      return text && h("div", {}, swatch(series.style, inks[s]), h("span", {}, series.name), h("b", {}, text));
    });
    fill(this.#tip, h("p", {}, `${chart.xLabel}: ${short(chart.x[at])}`), ...rows);
  }

  /** @param {KeyboardEvent} event */
  #step(event) {
    const xs = this.#chart.x;
    const [at, stride] = [this.#cursor(), event.shiftKey ? 10 : 1];
    const to = { ArrowRight: at + stride, ArrowLeft: at - stride, Home: 0, End: xs.length }[event.key];
    if (to === undefined || !this.#plot) return;
    event.preventDefault();
    this.#plot.setCursor({ left: this.#plot.valToPos(xs[Math.max(0, Math.min(to, xs.length - 1))], "x"), top: 1 });
  }
}
customElements.define("ebb-plot", Plot);

/**
 * The measured point that is closest to xs[at].
 * @param {number[]} xs
 * @param {Series} series
 * @param {number} at
 */
function nearest(xs, series, at) {
  const distance = (/** @type {number} */ i) => (series.y[i] === null ? Infinity : Math.abs(xs[i] - xs[at]));
  return xs.reduce((best, _, i) => (distance(i) < distance(best) ? i : best), at);
}

/** @param {number} value */
function short(value, digits = 4) {
  return String(Math.abs(value) >= 10 ** digits ? Math.round(value) : Number(value.toPrecision(digits)));
}

/**
 * @param {Series["style"]} style
 * @param {Pen} pen
 */
function swatch(style, pen) {
  const mark =
    style === "bars"
      ? svg("rect", { x: 4, y: 0, width: 10, height: 10, rx: 2, fill: "currentColor" })
      : svg("path", {
          d: "M0 5H18",
          stroke: "currentColor",
          "stroke-width": 2,
          "stroke-dasharray": pen.dash.join(" ") || undefined,
        });
  const dot = style === "points" && svg("circle", { cx: 9, cy: 5, r: 3.5, fill: "currentColor" });
  return svg(
    "svg",
    { class: "swatch", viewBox: "0 0 18 10", "aria-hidden": "true", style: `color: var(${pen.color})` },
    mark,
    dot,
  );
}

/** @param {Chart} chart */
export function legend(chart) {
  const inks = pens(chart);
  return h(
    "ul",
    { class: "legend" },
    ...chart.series.map(({ name, style }, i) => h("li", {}, swatch(style, inks[i]), name)),
  );
}

/**
 * One chart with its axes' names, and no legend.
 * @param {Chart} chart
 * @param {Extent} [reach]
 */
export function plotted(chart, reach = extent([chart])) {
  return h(
    "div",
    { class: "chart" },
    h("p", { class: "axis" }, chart.yLabel),
    new Plot(chart, reach),
    h("p", { class: "axis x" }, chart.xLabel),
  );
}

/**
 * Charts side by side. Those of one group are small, and share their axes and a legend.
 * @param {Chart[]} charts
 * @param {Result[]} [results] a chart of one result is shown with its verdict
 */
export function chartGrid(charts, results = []) {
  const groups = [...new Set(charts.map(({ group }) => group))].map((group) =>
    charts.filter((chart) => chart.group === group),
  );
  return h(
    "div",
    { class: "stack chart-groups" },
    ...groups.map((peers) => (peers[0].group ? smallCharts(peers, results) : largeCharts(peers))),
  );
}

/**
 * @param {Chart[]} charts
 * @param {Result[]} results
 */
function smallCharts(charts, results) {
  const reach = extent(charts);
  const oneLegend = haveSameSeries(charts);
  // Bars need the width, so each chart gets a row.
  const layout = charts.length > 1 && hasBars(charts[0]) ? "rows" : "small";
  const figures = charts.map((chart, i) => {
    const verdict = results[i]?.name === chart.title && results[i].verdict;
    const caption = h(
      "figcaption",
      {},
      chart.title,
      chart.caveat && h("p", { class: "shortfall" }, chart.caveat),
      verdict && h("p", { class: "verdict" }, verdict),
    );
    const bands = layout === "rows" && i > 0 ? chart.bands.map((band) => ({ ...band, label: "" })) : chart.bands;
    return h("figure", {}, caption, h("div", {}, plotted({ ...chart, bands }, reach), !oneLegend && legend(chart)));
  });
  return h(
    "div",
    {},
    h("div", { class: `charts ${layout}`, "data-count": charts.length }, ...figures),
    oneLegend && legend(charts[0]),
  );
}

/** @param {Chart[]} charts */
function largeCharts(charts) {
  const oneLegend = haveSameSeries(charts);
  // A title that names the only series leaves a legend nothing to say.
  const key = (/** @type {Chart} */ chart) =>
    (chart.series.length > 1 || !chart.title.toLowerCase().includes(chart.series[0]?.name)) && legend(chart);
  const figures = charts.map((chart) =>
    h("figure", {}, h("figcaption", {}, chart.title), h("div", {}, plotted(chart), !oneLegend && key(chart))),
  );
  return h(
    "div",
    {},
    h("div", { class: "charts", "data-count": charts.length }, ...figures),
    oneLegend && key(charts[0]),
  );
}

/** @param {Chart[]} charts */
function haveSameSeries(charts) {
  return new Set(charts.map(({ series }) => JSON.stringify(series.map(({ name, style }) => [name, style])))).size === 1;
}
