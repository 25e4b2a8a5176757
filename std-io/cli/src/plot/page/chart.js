// One chart, drawn by uPlot, with its marks.

const FONT_SIZE = 11;
const FONT = `${FONT_SIZE}px system-ui, sans-serif`;
/** The same for every chart, so that they line up. */
const VALUE_AXIS_WIDTH = 84;

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

function unpack(base64) {
  const bytes = new DataView(Uint8Array.from(atob(base64), (char) => char.charCodeAt(0)).buffer);
  return Array.from({ length: bytes.byteLength / 8 }, (_, at) => bytes.getFloat64(8 * at, true));
}

/** uPlot breaks a line at null, and joins it across undefined, as suits a column that is mostly empty. */
function lineValues(line, breaks) {
  const values = unpack(line.values);
  const isSparse = values.filter(Number.isNaN).length - breaks.length >= values.length / 2;
  const drawn = values.map((value) => (Number.isNaN(value) ? (isSparse ? undefined : null) : value));
  for (const index of breaks) drawn[index] = null;
  return drawn;
}

/** The points in view that no line leads to, and that only a dot can show. */
function lonePoints(plot, series) {
  const values = plot.data[series];
  const [first, last] = plot.series[0].idxs;
  const present = [];
  values.forEach((value, index) => value !== undefined && present.push(index));
  const isMissing = (at) => values[present[at]] == null;
  const isLone = (at) => !isMissing(at) && isMissing(at - 1) && isMissing(at + 1);
  return present.filter((index, at) => index >= first && index <= last && isLone(at));
}

function valueRange(states, min, max) {
  if (states.length) return [-0.3, states.length - 0.7];
  if (min === null) return [0, 1];
  const size = Math.max(Math.abs(min), Math.abs(max));
  const margin = min === max ? size / 10 || 1 : Math.max(max * 0.08 - min * 0.08, size * 1e-14);
  // The height of the range has to be finite too.
  return [Math.max(min - margin, -8e307), Math.min(max + margin, 8e307)];
}

/** uPlot gives up on ticks of more than 17 digits, so it is handed them as shares of the scale. */
function ruler(scale, ticksOf, options) {
  let ticks;
  return {
    scale: `${scale}Share`,
    font: FONT,
    stroke: colour("faint"),
    grid: { stroke: colour("grid"), width: 1 },
    ticks: { show: false },
    space: 1,
    splits(plot) {
      const { min, max } = plot.scales[scale];
      ticks = ticksOf(min, max, (scale === "x" ? plot.bbox.width : plot.bbox.height) / uPlot.pxRatio);
      return ticks.map(([at]) => (at - min) / (max - min));
    },
    values: () => ticks.map(([, text]) => text),
    ...options,
  };
}

function drawMarks(plot, axis, marks) {
  const { ctx, bbox } = plot;
  const ratio = uPlot.pxRatio;
  const pixel = (place) =>
    Math.max(bbox.left - 9, Math.min(bbox.left + bbox.width + 9, plot.valToPos(place, "x", true)));
  let labelled = -Infinity;
  const label = (text, left, room = Infinity) => {
    const width = ctx.measureText(text).width + 8 * ratio;
    if (left < labelled || width > room) return;
    ctx.fillText(text, left + 4 * ratio, bbox.top - 3 * ratio);
    labelled = left + width;
  };
  ctx.save();
  ctx.font = `${FONT_SIZE * ratio}px system-ui, sans-serif`;
  [ctx.textAlign, ctx.textBaseline, ctx.lineWidth] = ["left", "bottom", ratio];
  ctx.setLineDash([4 * ratio, 3 * ratio]);
  for (const mark of marks) {
    const left = Math.max(bbox.left, pixel(mark.at));
    const right = Math.min(bbox.left + bbox.width, pixel(mark.end ?? mark.at));
    if (right < left) continue;
    ctx.fillStyle = ctx.strokeStyle = colour(mark.kind);
    if (mark.kind === "gap") {
      ctx.fillRect(left, bbox.top, Math.max(right - left, 2 * ratio), bbox.height);
      ctx.fillStyle = colour("notice");
      label(`gap ${lengthText(axis, mark.end - mark.at)}`, left, right - left);
    } else {
      const middle = Math.round(left) + (ratio % 2) / 2;
      ctx.beginPath();
      ctx.moveTo(middle, bbox.top - 14 * ratio);
      ctx.lineTo(middle, bbox.top + bbox.height);
      ctx.stroke();
      label(mark.kind === "reboot" ? `boot ${mark.boot}` : `${axis.name} steps back`, left);
    }
  }
  ctx.restore();
}

function chartHeight(chart, axis) {
  const lines = chart.states.length ? Math.min(200, 12 + 18 * chart.states.length) : 116;
  return lines + 16 + axisHeight(axis);
}

const axisHeight = (axis) => (axis.pieces.some((piece) => piece.dated) ? 40 : 24);

/** `onZoom` is given the range that was dragged over, and `onCursor` the point that is pointed at. */
function drawChart({ chart, trace, axis, holder }, onZoom, onCursor) {
  const { states, lines } = chart;
  const series = lines.map((line, index) => ({
    label: line.name,
    show: !line.hidden,
    stroke: colour(`line${index}`),
    // Anything wider than a pixel is very slow to draw for many points.
    width: trace.places.length > 2000 ? 1 / uPlot.pxRatio : 1.5,
    points: {
      size: 4,
      space: 12,
      fill: colour(`line${index}`),
      filter: (plot, series, showsAll) => (showsAll ? null : lonePoints(plot, series)),
    },
    ...(states.length && { paths: uPlot.paths.stepped({ align: 1 }) }),
  }));
  const shorten = ([at, text]) => [at, states.length && text.length > 12 ? `${text.slice(0, 11)}…` : text];
  const options = {
    width: holder.clientWidth,
    height: chartHeight(chart, axis),
    padding: [16, 28, 0, 0],
    legend: { show: false },
    series: [{}, ...series],
    scales: {
      x: { time: false, range: () => axis.view },
      y: { range: (_, min, max) => valueRange(states, min, max) },
      xShare: { from: "x", range: () => [0, 1] },
      yShare: { from: "y", range: () => [0, 1] },
    },
    axes: [
      ruler("x", (...view) => axisTicks(axis, ...view), { size: axisHeight(axis), lineGap: 1.25 }),
      ruler("y", (...view) => valueTicks(states, ...view).map(shorten), { size: VALUE_AXIS_WIDTH, side: 3 }),
    ],
    cursor: {
      y: false,
      drag: { setScale: false, dist: 4 },
      bind: { dblclick: () => null },
      // A drag is one chart's own; the page passes its result on.
      sync: { key: `axis${trace.axis}`, filters: { pub: (type) => type === "mousemove" || type === "mouseleave" } },
    },
    hooks: {
      drawAxes: [(plot) => drawMarks(plot, axis, trace.marks)],
      setCursor: [(plot) => onCursor(plot)],
      setSelect: [
        (plot) => {
          const { left, width } = plot.select;
          plot.setSelect({ width: 0, height: 0 }, false);
          if (width > 0) onZoom([plot.posToVal(left, "x"), plot.posToVal(left + width, "x")]);
        },
      ],
    },
  };
  return new uPlot(options, [trace.places, ...lines.map((line) => lineValues(line, trace.breaks))], holder);
}

