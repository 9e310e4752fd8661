// The roofline. It shows the points of one memory level at a time, joins those that would hide each
// other, and writes a name only where there is room for it.
import { chartPath, chartText, keepDrawn, textWidth } from "./chart.js";
import { data } from "./data.js";
import { findAll, findOne, make, shape } from "./dom.js";

/**
 * @typedef {import("./data.js").Plot} Plot
 * @typedef {{ left: number, top: number, right: number, bottom: number }} Box
 * @typedef {Box & { decades: number[], x: (intensity: number) => number, y: (rate: number) => number }} Frame
 * @typedef {{ x: number, y: number, points: import("./data.js").Point[] }} Dot
 */

const RADIUS = 4;
const LABEL_HEIGHT = 15;
/** The side of its dot on which a label may stand, 0 for the middle, and its row. The nearest come first. */
const LABEL_PLACES = [0, 1, -1, 2, -2, 3, -3, 4, 5].flatMap((row) => (row ? [1, -1, 0] : [1, -1]).map((side) => [side, row]));

/** @param {number} power */
function decadeText(power) {
  if (power < -3 || power > 14) return `1e${power}`;
  if (power < 0) return (10 ** power).toFixed(-power);
  return `${10 ** (power % 3)}${["", "k", "M", "G", "T"][Math.floor(power / 3)]}`;
}

/**
 * @param {Plot} plot
 * @param {number} level
 * @param {number} width
 * @returns {Frame}
 */
function frameOf({ points, ceiling, levels, rateDecades: [low, high] }, level, width) {
  const ridge = (ceiling ?? NaN) / (levels[level].bandwidth ?? NaN);
  const powers = [...points.map((it) => it.intensities[level] ?? NaN), ridge].map(Math.log10).filter(isFinite);
  if (powers.length === 0) powers.push(0);
  const decades = [Math.floor(Math.min(...powers) - 0.1), Math.ceil(Math.max(...powers) + 0.1)];
  const [left, top, right, bottom] = [56, 20, width - 14, Math.min(480, Math.max(340, width / 2))];
  /** @type {(intensity: number) => number} */
  const x = (intensity) => left + ((Math.log10(intensity) - decades[0]) / (decades[1] - decades[0])) * (right - left);
  /** @type {(rate: number) => number} */
  const y = (rate) => bottom - ((Math.log10(rate) - low) / (high - low)) * (bottom - top);
  return { left, top, right, bottom, decades, x, y };
}

/**
 * @param {Plot} plot
 * @param {number} level
 * @param {Frame} frame
 */
function drawAxes(plot, level, { left, top, right, bottom, decades, x, y }) {
  /** @type {(ends: number[]) => number[]} */
  const each = ([low, high]) => Array.from({ length: high - low + 1 }, (_, step) => low + step);
  const stride = Math.ceil((40 * (decades[1] - decades[0])) / (right - left));
  const rateTitle = chartText(0, 0, "middle title", "Rate, in GOP/s");
  rateTitle.setAttribute("transform", `translate(12 ${(top + bottom) / 2}) rotate(-90)`);
  return [
    ...each(decades).flatMap((power, at) => [
      chartPath("grid", `M${x(10 ** power)} ${top}V${bottom}`),
      chartText(x(10 ** power), bottom + 16, "middle faint", at % stride ? "" : decadeText(power)),
    ]),
    ...each(plot.rateDecades).flatMap((power) => [
      chartPath("grid", `M${left} ${y(10 ** power)}H${right}`),
      chartText(left - 6, y(10 ** power) + 4, "end faint", decadeText(power)),
    ]),
    chartText((left + right) / 2, bottom + 36, "middle title", `Intensity, in operations per ${plot.levels[level].title} byte`),
    rateTitle,
  ];
}

/**
 * The chosen level's roof is strong, and the others are faint.
 * @param {Plot} plot
 * @param {number} chosen
 * @param {Frame} frame
 * @param {Box[]} taken Gets the boxes of the roofs' names.
 */
function drawRoofs({ title, ceiling, levels, rateDecades }, chosen, { left, right, decades, x, y }, taken) {
  const [leastRate, topRate] = [10 ** rateDecades[0], ceiling ?? 10 ** rateDecades[1]];
  const slopes = levels.flatMap(({ title, bandwidth }, level) => {
    if (!bandwidth) return [];
    const from = Math.max(leastRate / bandwidth, 10 ** decades[0]);
    const to = Math.min(topRate / bandwidth, 10 ** decades[1]);
    if (from >= to) return [];
    const [atX, atY] = [x(from) + 4, y(from * bandwidth) - 6];
    const box = { left: atX, top: atY - 12, right: atX + textWidth(title), bottom: atY + 3 };
    const name = taken.some((other) => overlaps(box, other)) ? [] : [chartText(atX, atY, "faint halo", title)];
    taken.push(box);
    const steps = `M${x(from)} ${y(from * bandwidth)}L${x(to)} ${y(to * bandwidth)}`;
    return [chartPath(level === chosen ? "roof" : "roof other", steps), ...name];
  });
  if (!ceiling) return slopes;
  const ridge = Math.max(left, x(ceiling / (levels[chosen].bandwidth ?? Infinity)));
  taken.push({ left: right - textWidth(title) - 4, top: y(ceiling) - 19, right, bottom: y(ceiling) - 4 });
  return [
    ...slopes,
    chartPath("roof other", `M${left} ${y(ceiling)}H${ridge}`),
    chartPath("roof", `M${ridge} ${y(ceiling)}H${right}`),
    chartText(right - 4, y(ceiling) - 7, "end faint halo", title),
  ];
}

/**
 * @param {Box} a
 * @param {Box} b
 */
function overlaps(a, b) {
  return a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
}

/**
 * @param {Plot} plot
 * @param {number} level
 * @param {Frame} frame
 */
function dotsOf(plot, level, frame) {
  /** @type {Dot[]} */
  const dots = [];
  for (const point of plot.points) {
    const intensity = point.intensities[level];
    if (!intensity) continue;
    const [x, y] = [frame.x(intensity), frame.y(point.rate)];
    const near = dots.find((dot) => Math.hypot(dot.x - x, dot.y - y) < 2 * RADIUS + 1);
    if (near) near.points.push(point);
    else dots.push({ x, y, points: [point] });
  }
  return dots;
}

/**
 * The dot's name, or else its number, at the nearest free place; or nothing.
 * @param {Dot} dot
 * @param {Frame} frame
 * @param {Box[]} taken
 */
function drawLabel({ x, y, points }, frame, taken) {
  const others = points.length > 1 ? ` +${points.length - 1}` : "";
  for (const text of [points[0].label + others, points[0].label.split(" ")[0] + others]) {
    const width = textWidth(text);
    for (const [side, row] of LABEL_PLACES) {
      const [across, down] = [side * (8 + 4 * Math.abs(row)), row * (LABEL_HEIGHT + 1)];
      const [left, top] = [x + across - ((1 - side) / 2) * width, y + down - LABEL_HEIGHT / 2];
      const box = { left: left - 3, top, right: left + width + 3, bottom: top + LABEL_HEIGHT };
      const isInside = box.left >= frame.left && box.right <= frame.right && top >= 0 && box.bottom <= frame.bottom;
      if (!isInside || taken.some((other) => overlaps(box, other))) continue;
      const [toX, toY] = [x + across * 0.85, y + down - (side ? 0 : (Math.sign(row) * LABEL_HEIGHT) / 2)];
      const leader = { left: Math.min(x, toX), right: Math.max(x, toX), top: Math.min(y, toY), bottom: Math.max(y, toY) };
      // A line that ran through another label would seem to lead there.
      if (taken.some((other) => other.right - other.left > 2 * RADIUS + 1 && overlaps(leader, other))) continue;
      taken.push(box, ...(down ? [leader] : []));
      return [chartPath("leader", `M${x} ${y}L${toX} ${toY}`), chartText(left, top + 11.5, "label halo", text)];
    }
  }
  return [];
}

/**
 * @param {Plot} plot
 * @param {number} level
 * @param {HTMLElement} readout Names all kernels of the dot that is pointed at.
 * @param {number} width
 */
function drawRoofline(plot, level, readout, width) {
  const frame = frameOf(plot, level, width);
  const dots = dotsOf(plot, level, frame);
  /** @type {Box[]} */
  const taken = [];
  const roofs = drawRoofs(plot, level, frame, taken);
  taken.push(...dots.map(({ x, y }) => ({ left: x - RADIUS, top: y - RADIUS, right: x + RADIUS, bottom: y + RADIUS })));
  const marks = dots.map((dot) => {
    const title = shape("title", {}, dot.points.map((point) => point.label).join("\n"));
    const circle = shape("circle", { cx: dot.x, cy: dot.y, r: RADIUS, class: `series${dot.points.length > 1 ? 1 : 0}` });
    const mark = shape("a", { href: dot.points[0].link ?? undefined }, title, ...drawLabel(dot, frame, taken), circle);
    const links = () => dot.points.flatMap(({ label, link }) => [make("a", { href: link ?? undefined }, label), " "]);
    for (const event of ["pointerenter", "focus"]) mark.addEventListener(event, () => readout.replaceChildren(...links()));
    return mark;
  });
  const lacking = plot.points.filter((point) => !point.intensities[level]).length;
  readout.textContent = "An orange dot stands for several. Point at a dot for its names."
    + (lacking ? ` ${lacking} with no known ${plot.levels[level].title} traffic are only in the table.` : "");
  const label = `Roofline of ${plot.title}; the table below has its points`;
  return shape("svg", { width, height: frame.bottom + 44, "aria-label": label }, ...drawAxes(plot, level, frame), ...roofs, ...marks);
}

/** @param {import("./address.js").Address} address */
export function showRoofline({ options }) {
  const choices = findAll(document, "#roofline .levels a", HTMLAnchorElement);
  const level = Math.max(0, choices.findIndex((choice) => choice.textContent === options.get("level")));
  choices.forEach((choice, at) => (choice.ariaCurrent = at === level ? "true" : null));
  findAll(document, "#roofline details", HTMLElement).forEach((fold, at) => {
    const [plot, readout] = [data.roofline?.[at], findOne(fold, ".readout", HTMLElement)];
    if (!plot?.levels.length) return;
    keepDrawn(findOne(fold, "figure", HTMLElement), (width) => drawRoofline(plot, level, readout, width));
  });
}
