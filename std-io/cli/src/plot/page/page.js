// The page around the charts. Whatever comes from the log is only ever set as text.

const log = JSON.parse(document.getElementById("data").textContent);
const reset = document.getElementById("reset");
/** By their holders. Only those near the screen have a `plot`, as there may be thousands. */
const figures = new Map();

function add(parent, tag, className = "", text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

function wholeView({ pieces }) {
  const last = pieces.at(-1);
  const length = last ? last.at + (last.end - last.start) : 0;
  return length > 0 ? [-0.005 * length, 1.005 * length] : [-1, 1];
}

function zoom(axis, [min, max]) {
  const [first, last] = wholeView(axis);
  const width = Math.max(max - min, (last - first) * 1e-12);
  const start = Math.max(first, Math.min(min, last - width));
  axis.isZoomed = width < (last - first) * 0.9999;
  axis.view = axis.isZoomed ? [start, start + width] : [first, last];
  for (const figure of figures.values()) {
    if (figure.axis === axis) figure.plot?.setScale("x", { min: axis.view[0], max: axis.view[1] });
  }
  reset.disabled = !log.axes.some((axis) => axis.isZoomed);
}

function resetZoom() {
  for (const axis of log.axes) zoom(axis, wholeView(axis));
}

/** Ctrl and the wheel, or a pinch, zooms. Shift and the wheel, or a sideways swipe, pans. */
function onWheel({ axis, plot }, event) {
  const [min, max] = axis.view;
  if (event.ctrlKey) {
    const at = plot.posToVal(event.clientX - plot.over.getBoundingClientRect().left, "x");
    const factor = Math.exp(event.deltaY / 200);
    zoom(axis, [at + (min - at) * factor, at + (max - at) * factor]);
  } else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
    const shift = ((event.deltaX || event.deltaY) * (max - min)) / plot.width;
    zoom(axis, [min + shift, max + shift]);
  } else {
    return;
  }
  event.preventDefault();
}

function showCursor({ chart, trace, axis, place, values }, plot) {
  const index = plot.cursor.idx;
  place.textContent = index == null || trace.breaks.includes(index) ? "" : placeText(axis, trace.places[index]);
  values.forEach((text, line) => {
    const value = plot.data[line + 1][index];
    text.textContent = index == null ? "" : value == null ? "–" : (chart.states[value] ?? numberText(value));
  });
}

function redraw(figure) {
  figure.plot?.destroy();
  figure.plot = undefined;
  if (!figure.isNear) return;
  figure.plot = drawChart(figure, (view) => zoom(figure.axis, view), (plot) => showCursor(figure, plot));
  figure.plot.over.addEventListener("dblclick", resetZoom);
  figure.plot.over.addEventListener("wheel", (event) => onWheel(figure, event), { passive: false });
}

const nearScreen = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      redraw(Object.assign(figures.get(target), { isNear: isIntersecting }));
    }
  },
  { rootMargin: "600px" },
);

function addFigure(section, title, trace, chart) {
  const element = add(section, "figure");
  const caption = add(element, "figcaption");
  add(caption, "h3", "", chart.name);
  if (chart.unit) add(caption, "span", "unit", chart.unit);
  const notFinite = chart.lines.reduce((sum, line) => sum + line.notFinite, 0);
  if (notFinite) add(caption, "span", "notice", `${countText(notFinite, "value")} NaN or infinite, not drawn`);
  const [axis, place, holder] = [log.axes[trace.axis], add(caption, "span", "place"), add(element, "div")];
  const words = [title, ...chart.lines.map((line) => line.name)].join(" ").toLowerCase();
  const figure = { chart, trace, axis, place, holder, element, words };
  figure.values = chart.lines.map((line, index) => {
    const key = add(caption, "button", "key", line.name);
    key.style.setProperty("--colour", `var(--line${index})`);
    key.ariaPressed = true;
    key.addEventListener("click", () => {
      line.hidden = !line.hidden;
      key.ariaPressed = !line.hidden;
      redraw(figure);
    });
    return add(key, "span", "value");
  });
  holder.style.height = `${chartHeight(chart, axis)}px`;
  figures.set(holder, figure);
  nearScreen.observe(holder);
}

function facts(trace) {
  const axis = log.axes[trace.axis];
  const kinds = [["reboot", "reboot"], ["gap", "gap"], ["step_back", "step back", "steps back"]];
  const counts = kinds.map(([kind, ...nouns]) => {
    const count = trace.marks.filter((mark) => mark.kind === kind).length;
    return count && countText(count, ...nouns);
  });
  const against = axis.name !== "time" && !axis.whole && `against ${axis.name}`;
  return [trace.device, countText(trace.rows, "row"), against, ...counts];
}

function notices(trace) {
  const axis = log.axes[trace.axis];
  const missing = axis.pieces[0]?.dated ? "date" : axis.name;
  return [
    trace.thinnedBy &&
      `Thinned to the least and greatest value of each ${lengthText(axis, trace.thinnedBy)}, so spikes are kept. ` +
        "For every row, plot a part with --from and --to, or --rows.",
    trace.unplacedRows && `Not drawn: ${countText(trace.unplacedRows, "row")} with no ${missing}.`,
    trace.restartsTooOften && "Drawn by row, as time restarts too often.",
    trace.unmarkedReboots && `Too many to mark: ${countText(trace.unmarkedReboots, "reboot")}.`,
    trace.unmarkedGaps && `Too many to mark: ${countText(trace.unmarkedGaps, "shorter gap")}.`,
    trace.unmarkedStepsBack && `Sorted by ${axis.name}: ${countText(trace.unmarkedStepsBack, "row")} came out of order.`,
  ];
}

function addSection(stream, facts, notices) {
  const section = add(document.querySelector("main"), "section");
  const leftOut = stream.leftOut.length && `not drawn: ${stream.leftOut.join(", ")}`;
  const lost = stream.lostRows && `In all, writers had no room for ${countText(stream.lostRows, "row")} of this stream.`;
  add(section, "h2", "", stream.name);
  add(section, "span", "facts", [...facts, leftOut].filter(Boolean).join(" · "));
  for (const notice of [...notices, lost].filter(Boolean)) add(section, "p", "notice", notice);
  return section;
}

function find(text) {
  const wanted = text.toLowerCase().split(" ");
  for (const { element, words } of figures.values()) {
    element.hidden = !wanted.every((word) => words.includes(word));
  }
  for (const section of document.querySelectorAll("section")) {
    section.hidden = text !== "" && !section.querySelector("figure:not([hidden])");
  }
}

const title = log.files.length > 3 ? `${log.files[0]} and ${log.files.length - 1} more` : log.files.join(", ");
document.title = document.querySelector("h1").textContent = title;
resetZoom();
for (const stream of log.streams) {
  if (!stream.traces.length) addSection(stream, ["no rows"], []);
  for (const trace of stream.traces) {
    trace.places = unpack(trace.places);
    const section = addSection(stream, facts(trace), notices(trace));
    if (!trace.places.length) continue;
    for (const chart of trace.charts) addFigure(section, `${stream.name} ${trace.device}`, trace, chart);
  }
}

const search = document.querySelector("input");
search.hidden = figures.size <= 8;
search.addEventListener("input", () => find(search.value));
reset.addEventListener("click", resetZoom);
addEventListener("keydown", (event) => event.key === "Escape" && resetZoom());
addEventListener("resize", () => figures.forEach(redraw));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => figures.forEach(redraw));
