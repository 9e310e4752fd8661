// The timeline: a row for each GPU, and in it a bar for each column of pixels.
import { amend } from "./address.js";
import { chartPath, chartText, keepDrawn, textWidth } from "./chart.js";
import { data } from "./data.js";
import { findAll, findOne, shape } from "./dom.js";

/** @typedef {import("./data.js").Lane} Lane */

const LANE_TITLE = 20;
const LANE_BARS = 56;
const LANE = LANE_TITLE + LANE_BARS;
const COLOURS = 6;
const LEAST_WINDOW_NS = 100;
/** @type {Record<string, string>} */
const STEP_KEYS = { "+": "in", "=": "in", "-": "out", ArrowLeft: "earlier", ArrowRight: "later", 0: "all" };
/** @type {Record<string, [number, number]>} The new window's ends, in lengths of the old one. */
const STEPS = { in: [0.25, 0.75], out: [-0.5, 1.5], earlier: [-0.25, 0.75], later: [0.25, 1.25], all: [-1e18, 1e18] };

const lanes = data.timeline?.lanes ?? [];
const wholeSpan = Math.max(1, ...lanes.map((lane) => lane.span));
let [windowFrom, windowTo] = [0, wholeSpan];

/**
 * @param {number} time In nanoseconds.
 * @param {number} [step] The difference that the text must show.
 */
function timeText(time, step) {
  const power = Math.max(0, Math.min(3, Math.floor(Math.log10(Math.max(time, step ?? 1)) / 3)));
  const places = step ? Math.max(0, Math.ceil(3 * power - Math.log10(step) - 1e-9)) : 2;
  return `${(time / 1000 ** power).toFixed(places)} ${["ns", "us", "ms", "s"][power]}`;
}

/**
 * Keeps the window within the span, and its length where it can.
 * @param {number} from
 * @param {number} to
 */
function clampedWindow(from, to) {
  const length = Math.round(Math.min(wholeSpan, Math.max(LEAST_WINDOW_NS, to - from)));
  const start = Math.round(Math.max(0, Math.min(from, wholeSpan - length)));
  return [start, start + length];
}

/** @param {number[]} ends In lengths of the present window, from its start. */
function moveWindow([first, last]) {
  const length = windowTo - windowFrom;
  const [from, to] = clampedWindow(windowFrom + first * length, windowFrom + last * length);
  amend(to - from < wholeSpan ? { from: String(from), to: String(to) } : { from: "", to: "" });
}

/**
 * For each column of pixels, its busy share and the kernel that has most of that.
 * @param {Lane} lane
 * @param {number} width
 */
function pixelColumns(lane, width) {
  const scale = width / (windowTo - windowFrom);
  const columns = Array.from({ length: width }, () => ({ busy: 0, most: 0, kernel: 0 }));
  for (const [start, length, busy, , kernel] of lane.stretches) {
    const [left, right] = [start, start + length].map((time) => (time - windowFrom) * scale);
    for (let x = Math.max(0, Math.floor(left)); x < Math.min(width, right); x += 1) {
      const share = ((Math.min(right, x + 1) - Math.max(left, x)) * busy) / length;
      columns[x].busy += share;
      if (share > columns[x].most) Object.assign(columns[x], { most: share, kernel });
    }
  }
  return columns;
}

/**
 * @param {Lane} lane
 * @param {number} top
 * @param {number} width
 */
function drawLane(lane, top, width) {
  /** @type {(time: number) => number} */
  const xOf = (time) => Math.max(0, Math.min(width, ((time - windowFrom) / (windowTo - windowFrom)) * width));
  const bars = Array(COLOURS + 1).fill("");
  pixelColumns(lane, width).forEach(({ busy, kernel }, x) => {
    const height = Math.max(3, busy * LANE_BARS).toFixed(1);
    if (busy > 0) bars[Math.min(kernel, COLOURS)] += `M${x} ${top + LANE}v-${height}h1v${height}z`;
  });
  const gaps = lane.stretches.slice(1).flatMap(([end], at) => {
    const start = lane.stretches[at][0] + lane.stretches[at][1];
    const room = xOf(end) - xOf(start);
    const text = room > 40 && [`idle ${timeText(end - start)}`, "idle"].find((it) => textWidth(it) + 8 < room);
    return text ? chartText((xOf(start) + xOf(end)) / 2, top + LANE - LANE_BARS / 2 + 4, "middle faint gap", text) : [];
  });
  return shape(
    "g",
    {},
    chartText(0, top + LANE_TITLE - 6, "strong", lane.label),
    shape("rect", { x: 0, y: top + LANE_TITLE, width: xOf(lane.span), height: LANE_BARS }),
    ...bars.map((steps, colour) => chartPath(`columns series${colour}`, steps)),
    ...gaps,
  );
}

/** @param {number} width */
function drawTimeline(width) {
  const [bottom, length] = [lanes.length * LANE, windowTo - windowFrom];
  const leastStep = Math.max(1, (length * 100) / width);
  const decade = 10 ** Math.floor(Math.log10(leastStep));
  const step = decade * ([1, 2, 5].find((factor) => decade * factor >= leastStep) ?? 10);
  const ticks = [];
  for (let tick = Math.ceil(windowFrom / step); tick <= windowTo / step && ticks.length < width; tick += 1) {
    const [x, text] = [((tick * step - windowFrom) / length) * width, timeText(tick * step, step)];
    const half = textWidth(text) / 2;
    ticks.push(chartPath("axis", `M${x} ${bottom}v5`));
    ticks.push(chartText(Math.max(half, Math.min(width - half, x)), bottom + 18, "middle faint", text));
  }
  return shape(
    "svg",
    { width, height: bottom + 24, role: "img", "aria-label": "Busy and idle time; the tables below sum it up" },
    ...lanes.map((lane, at) => drawLane(lane, at * LANE, width)),
    ...ticks,
    shape("rect", { class: "selection", height: bottom, width: 0 }),
  );
}

/**
 * @param {Lane} lane
 * @param {number} time
 * @param {number} pixel How long one lasts. A launch that is shorter can be pointed at all the same.
 */
function describeMoment(lane, time, pixel) {
  const at = lane.stretches.findIndex(([start, length]) => start + length >= time - pixel);
  if (at < 0) return "";
  const [start, length, busy, launches, kernel] = lane.stretches[at];
  if (start > time + pixel) {
    const since = at > 0 ? lane.stretches[at - 1][0] + lane.stretches[at - 1][1] : 0;
    return `Idle for ${timeText(start - since)}, from ${timeText(since)}.`;
  }
  const name = data.timeline?.kernels[kernel] ?? "a light kernel";
  const when = `${timeText(length)}, from ${timeText(start)}`;
  if (launches === 1) return `${name}: ${when}.`;
  return `${launches} launches in ${when}: ${Math.round((100 * busy) / length)}% busy, most of all with ${name}.`;
}

/**
 * @param {HTMLElement} figure
 * @param {HTMLElement} readout
 */
function listenToPointer(figure, readout) {
  /** @type {number | undefined} Where a drag began, as a share of the width. */
  let anchor;
  /** @type {(event: PointerEvent) => number} */
  const shareOf = (event) => (event.clientX - figure.getBoundingClientRect().left) / figure.clientWidth;
  /** @type {(from: number, to: number) => void} */
  const select = (from, to) => {
    const selection = figure.querySelector(".selection");
    selection?.setAttribute("x", `${100 * Math.min(from, to)}%`);
    selection?.setAttribute("width", `${100 * Math.abs(to - from)}%`);
  };
  /** @param {PointerEvent} event */
  const point = (event) => {
    const lane = lanes[Math.floor((event.clientY - figure.getBoundingClientRect().top) / LANE)];
    const length = windowTo - windowFrom;
    if (lane) readout.textContent = describeMoment(lane, windowFrom + shareOf(event) * length, length / figure.clientWidth);
    if (anchor !== undefined) select(anchor, shareOf(event));
  };
  figure.addEventListener("pointermove", point);
  figure.addEventListener("pointerdown", (event) => {
    anchor = shareOf(event);
    figure.setPointerCapture(event.pointerId);
    point(event);
  });
  figure.addEventListener("pointerup", (event) => {
    const ends = [anchor ?? shareOf(event), shareOf(event)].sort((a, b) => a - b);
    if ((ends[1] - ends[0]) * figure.clientWidth > 5) moveWindow(ends);
  });
  figure.addEventListener("lostpointercapture", () => {
    anchor = undefined;
    select(0, 0);
  });
}

const timelineFigure = findAll(document, "#timeline figure", HTMLElement).pop();
if (timelineFigure) {
  listenToPointer(timelineFigure, findOne(document, "#timeline .readout", HTMLElement));
  timelineFigure.addEventListener("keydown", (event) => {
    if (!(event.key in STEP_KEYS) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    moveWindow(STEPS[STEP_KEYS[event.key]]);
  });
  for (const button of findAll(document, "#timeline button", HTMLButtonElement)) {
    button.addEventListener("click", () => moveWindow(STEPS[button.value]));
  }
}

/** @param {import("./address.js").Address} address */
export function showTimeline({ options }) {
  const [from, to] = ["from", "to"].map((name) => Number(options.get(name) ?? NaN));
  [windowFrom, windowTo] = from < to ? clampedWindow(from, to) : [0, wholeSpan];
  if (timelineFigure) keepDrawn(timelineFigure, drawTimeline);
}
