// Numbers and dates as text, and where an axis has its ticks.

const DAY = 86400;
const CLOCK_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];

/** The shortest text for a value, without the digits that an f32 or a scale adds. */
function numberText(value) {
  if (Number.isSafeInteger(value)) return String(value);
  for (let digits = 1; digits <= 9; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === value) return String(short);
  }
  return String(Number(value.toPrecision(15)));
}

const countText = (count, noun, plural = `${noun}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;

/** A length along an axis. */
function lengthText(axis, length) {
  if (axis.whole) return countText(Math.round(length), "row");
  const units = [[DAY, "d"], [3600, "h"], [60, "min"], [1, "s"], [1e-3, "ms"], [1e-6, "µs"]];
  const isTime = axis.unit === "s" || axis.pieces[0].dated;
  const [size, unit] = (isTime && units.find(([size]) => length >= size)) || [1, axis.unit ?? ""];
  return `${Number((length / size).toPrecision(3))} ${unit}`.trim();
}

/** The day and the time in UTC. */
function dateText(seconds, decimals) {
  const parts = Math.round((seconds - Math.floor(seconds)) * 10 ** decimals);
  const date = new Date((Math.floor(seconds) + Math.floor(parts / 10 ** decimals)) * 1000);
  if (Number.isNaN(date.getTime())) return ["", numberText(seconds)];
  const [day, time] = date.toISOString().slice(0, -5).split("T");
  const fraction = String(parts % 10 ** decimals).padStart(decimals, "0");
  return [day, decimals ? `${time}.${fraction}` : time];
}

/** What an axis reads at a place. */
function placeText(axis, place) {
  const piece = axis.pieces.findLast((piece) => piece.at <= place) ?? axis.pieces[0];
  const x = piece.start + (place - piece.at);
  if (piece.dated) return `${dateText(x, 6).join(" ").replace(/\.0+$|0+$/, "")} UTC`;
  return `${axis.name} ${numberText(x)} ${axis.unit ?? ""}`.trim();
}

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

function dateStep(least) {
  if (least < 1) return roundStep(Math.max(least, 1e-6));
  return CLOCK_STEPS.find((step) => step >= least) ?? DAY * roundStep(Math.max(1, least / DAY));
}

function multiples(step, from, to) {
  const first = Math.ceil(from / step - 1e-9);
  const length = Math.min(100, Math.floor(to / step + 1e-9) - first + 1);
  return Array.from({ length }, (_, index) => (first + index) * step);
}

function tickText(value, step) {
  const isLong = value !== 0 && (Math.abs(value) >= 1e10 || Math.abs(value) < 1e-6);
  const rounded = Number(value.toPrecision(15));
  if (isLong) return rounded.toExponential().replace("+", "");
  return rounded.toFixed(Math.min(20, Math.max(0, -Math.floor(Math.log10(step) + 1e-9))));
}

/** Each tick is a place and its text. */
function valueTicks(states, min, max, pixels) {
  const least = ((max - min) / pixels) * (states.length ? 14 : 22);
  const step = states.length ? Math.ceil(least) : roundStep(least);
  const text = (value) => (states.length ? (states[value] ?? "") : tickText(value, step));
  return multiples(step, min, max).map((value) => [value, text(value)]);
}

function axisTicks(axis, min, max, pixels) {
  const least = ((max - min) * 100) / pixels;
  const ticks = [];
  for (const { at, start, end, dated } of axis.pieces) {
    const step = dated ? dateStep(least) : roundStep(axis.whole ? Math.max(1, least) : least);
    const [from, to] = [Math.max(start, start + min - at), Math.min(end, start + max - at)];
    let lastDay;
    for (const x of from === to ? [from] : multiples(step, from, to)) {
      const place = at + (x - start);
      if (ticks.length && place - ticks.at(-1)[0] < 0.6 * least) continue;
      if (dated) {
        const [day, time] = dateText(x, Math.max(0, -Math.floor(Math.log10(step) + 1e-9)));
        ticks.push([place, step >= DAY ? day : day === lastDay ? time : `${time}\n${day} UTC`]);
        lastDay = day;
      } else {
        const text = from === to ? numberText(x) : tickText(x, step);
        ticks.push([place, axis.whole ? `row ${text}` : `${text} ${axis.unit ?? ""}`.trim()]);
      }
    }
  }
  return ticks;
}

