// How a chart is drawn on uPlot's canvas.

/** @import {Chart, Series} from "./types.js" */

/** @typedef {{right: number, bottom: number, top: number}} Extent how far the axes reach */
/** @typedef {{color: string, dash: number[]}} Pen its colour is a CSS variable's name */

const seriesColors = 8;
const referenceDashes = [
  [6, 4],
  [2, 3],
  [10, 3, 2, 3],
];
// Bars, and a chart of goodput, show what was served and then what was not.
const outcomeColors = ["--good", "--bad"];

/**
 * @param {Chart} chart
 * @returns {Pen[]}
 */
export function pens(chart) {
  let outcomes = 0;
  let references = 0;
  let lines = 0;
  // Goodput has one colour in every chart, and so has the load that is drawn with it.
  const hasOutcomes = chart.series[0]?.name === "goodput";
  const own = chart.series.map(({ style }) => {
    if (style === "reference") {
      return { color: "--reference", dash: referenceDashes[references++ % referenceDashes.length] };
    }
    if ((style === "bars" || hasOutcomes) && outcomes < outcomeColors.length) {
      return { color: outcomeColors[outcomes++], dash: [] };
    }
    return linePen(lines++);
  });
  return chart.series.map(({ predicts }, i) =>
    predicts === undefined ? own[i] : { ...own[i], color: own[predicts].color },
  );
}

/**
 * @param {number} index
 * @returns {Pen}
 */
function linePen(index) {
  return { color: `--series-${index % seriesColors}`, dash: index < seriesColors ? [] : [8, 3] };
}

/**
 * The height of each series on the page: bars stand on earlier bars.
 * @param {Chart} chart
 */
function heights(chart) {
  let floor = chart.x.map(() => 0);
  return chart.series.map(({ style, y }) =>
    style === "bars" ? (floor = floor.map((below, i) => below + (y[i] ?? 0))) : y,
  );
}

/** @param {Chart} chart */
export const hasBars = (chart) => chart.series.some(({ style }) => style === "bars");

/**
 * Axes that hold all of the charts.
 * @param {Chart[]} charts
 * @returns {Extent}
 */
export function extent(charts) {
  let right = -Infinity;
  let bottom = 0;
  let top = 0;
  for (const chart of charts) {
    right = Math.max(right, chart.x.at(-1) ?? 0);
    heights(chart).forEach((ys, s) => {
      ys.forEach((y, i) => {
        bottom = Math.min(bottom, y ?? 0);
        top = Math.max(top, (y ?? 0) + (chart.series[s].ci95[i] ?? 0));
      });
    });
  }
  return { right, bottom, top: top > bottom ? top : 1 };
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });

/** @param {number[]} values */
function axisTexts(values) {
  const largest = Math.max(...values.map(Math.abs));
  return values.map((value) => {
    if (value !== 0 && largest >= 1e15) return value.toExponential(1);
    return largest >= 1e4 ? compact.format(value) : String(Number(value.toPrecision(6)));
  });
}

/**
 * Reads the target's size and theme, and returns what draws in it. Charts that all
 * read before any draws cost one layout of the page, not one each.
 * @param {HTMLElement} target
 * @param {Chart} chart
 * @param {Extent} reach
 * @param {(plot: uPlot) => void} onCursor
 */
export function prepare(target, chart, reach, onCursor) {
  const theme = getComputedStyle(target);
  const color = (/** @type {string} */ name) => theme.getPropertyValue(name);
  const inks = pens(chart).map((pen) => ({ ...pen, color: color(pen.color) }));
  const [shade, muted, family] = [color("--band"), color("--muted"), theme.fontFamily];
  const ys = heights(chart);
  const left = chart.x[0] <= reach.right / 10 ? Math.min(0, chart.x[0]) : chart.x[0];
  const whole = chart.x.every(Number.isInteger);

  /** @type {uPlot.Axis} */
  const axis = {
    font: `12px ${family}`,
    stroke: muted,
    ticks: { show: false },
    gap: 6,
    values: (_, splits) => axisTexts(splits),
  };
  /** @type {uPlot.Options} */
  const options = {
    width: target.clientWidth,
    height: target.clientHeight,
    padding: [chart.bands.some(({ label }) => label) ? 20 : 8, 16, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: false, y: false } },
    scales: {
      x: { time: false, range: () => [left, reach.right > left ? reach.right : left + 1] },
      y: { range: () => [reach.bottom * 1.05, reach.top * 1.05] },
    },
    axes: [
      { ...axis, size: 24, space: 56, grid: { show: false }, incrs: whole ? wholeSteps : undefined },
      {
        ...axis,
        size: (_, values) => 12 + 7.5 * Math.max(3, ...(values ?? []).map((text) => text.length)),
        space: 28,
        grid: { stroke: color("--grid"), width: 1 },
      },
    ],
    series: [{}, ...chart.series.map((series, i) => line(series, inks[i].color, inks[i].dash))],
    hooks: {
      drawAxes: [
        (plot) => {
          drawBands(plot, chart, shade, muted, family);
          chart.series.forEach((series, i) => {
            if (series.style === "bars") drawBars(plot, chart.x, series, ys[i], inks[i].color);
            else drawIntervals(plot, chart.x, series, inks[i].color);
          });
        },
      ],
      setCursor: [onCursor],
    },
  };
  // A fixed limit is one stroke, to the end of an axis that a longer chart may have set.
  const columns = ys.map((y, s) => {
    const fixed = chart.series[s].style === "reference" && y.every((value) => value === y[0]);
    return fixed ? [y[0], ...y.slice(1).fill(null), y[0]] : [...y, null];
  });
  return () => new uPlot(options, [[...chart.x, reach.right], ...columns], target);
}

const wholeSteps = Array.from({ length: 19 }, (_, power) => [1, 2, 5].map((step) => step * 10 ** power)).flat();

/**
 * @param {Series} series
 * @param {string} stroke
 * @param {number[]} dash
 * @returns {uPlot.Series}
 */
function line({ style, y }, stroke, dash) {
  if (style === "bars") return { paths: () => null, points: { show: false } };
  const measured = y.filter((value) => value !== null).length;
  return {
    stroke,
    dash: dash.map((length) => length * uPlot.pxRatio),
    width: style === "reference" || y.length > 200 ? 1.5 : 2,
    spanGaps: style !== "line",
    pxAlign: false,
    points: { show: style === "points", size: measured === 1 ? 11 : 5.5, fill: stroke },
  };
}

/**
 * @param {uPlot} plot
 * @param {Chart} chart
 * @param {string} shade
 * @param {string} ink
 * @param {string} family
 */
function drawBands(plot, chart, shade, ink, family) {
  const { ctx, bbox } = plot;
  const edge = bbox.left + bbox.width;
  let labelsEnd = 0;
  ctx.save();
  ctx.font = `${11 * uPlot.pxRatio}px ${family}`;
  ctx.textAlign = "left";
  ctx.textBaseline = "bottom";
  for (const band of chart.bands) {
    const from = Math.max(bbox.left, plot.valToPos(band.from, "x", true));
    const to = Math.min(edge, plot.valToPos(band.to, "x", true));
    if (from > edge) continue;
    ctx.fillStyle = shade;
    ctx.fillRect(from, bbox.top, Math.max(to - from, 2 * uPlot.pxRatio), bbox.height);
    const width = ctx.measureText(band.label).width;
    const start = Math.max(bbox.left, Math.min(from, edge - width));
    if (start >= labelsEnd) {
      ctx.fillStyle = ink;
      ctx.fillText(band.label, start, bbox.top - 4 * uPlot.pxRatio);
      labelsEnd = start + width + 8 * uPlot.pxRatio;
    }
  }
  ctx.restore();
}

/**
 * A bar covers the stretch from its own x to the next.
 * @param {uPlot} plot
 * @param {number[]} xs
 * @param {Series} series
 * @param {(number | null)[]} tops
 * @param {string} fill
 */
function drawBars(plot, xs, series, tops, fill) {
  const { ctx } = plot;
  const step = plot.valToPos(xs[1] ?? xs[0] + 1, "x", true) - plot.valToPos(xs[0], "x", true);
  const gap = step > 5 * uPlot.pxRatio ? Math.round(step / 8) : 0;
  ctx.save();
  ctx.fillStyle = fill;
  series.y.forEach((y, i) => {
    if (!y) return;
    const top = tops[i] ?? 0;
    const [head, foot] = [top, top - y].map((value) => Math.round(plot.valToPos(value, "y", true)));
    const x = plot.valToPos(xs[i], "x", true);
    const width = Math.max(Math.round(x + step) - Math.round(x) - gap, 1.5 * uPlot.pxRatio);
    ctx.fillRect(Math.round(x + gap / 2), Math.min(head, foot - 1), width, Math.max(foot - head, 1));
  });
  ctx.restore();
}

/**
 * @param {uPlot} plot
 * @param {number[]} xs
 * @param {Series} series
 * @param {string} stroke
 */
function drawIntervals(plot, xs, series, stroke) {
  const { ctx } = plot;
  const arm = series.style === "points" ? 4 * uPlot.pxRatio : 0;
  ctx.save();
  ctx.strokeStyle = stroke;
  ctx.globalAlpha = arm ? 0.8 : 0.2;
  ctx.lineWidth = uPlot.pxRatio;
  ctx.setLineDash([]);
  ctx.beginPath();
  series.ci95.forEach((interval, i) => {
    const y = series.y[i];
    if (!interval || y === null) return;
    const x = plot.valToPos(xs[i], "x", true);
    const ends = [Math.max(0, y - interval), y + interval].map((value) => plot.valToPos(value, "y", true));
    ctx.moveTo(x, ends[0]);
    ctx.lineTo(x, ends[1]);
    for (const end of ends) {
      ctx.moveTo(x - arm, end);
      ctx.lineTo(x + arm, end);
    }
  });
  ctx.stroke();
  ctx.restore();
}
