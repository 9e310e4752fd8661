// What the charts share. They are drawn in pixels at their figure's width, so that their text has
// one size on every screen.
import { shape } from "./dom.js";

const ruler = document.createElement("canvas").getContext("2d");
/** @type {WeakMap<Element, () => void>} */
const painters = new WeakMap();
const resizes = new ResizeObserver((entries) => {
  // Drawing changes a figure's height, which an observer may not do within its own call.
  requestAnimationFrame(() => entries.forEach(({ target }) => painters.get(target)?.()));
});

/** @param {string} text */
export function textWidth(text) {
  if (!ruler) return 7 * text.length;
  ruler.font = "12px system-ui, sans-serif";
  return ruler.measureText(text).width;
}

/**
 * Draws now if the figure is in view, and again whenever its width changes.
 * @param {HTMLElement} figure
 * @param {(width: number) => SVGElement} draw
 */
export function keepDrawn(figure, draw) {
  let drawnWidth = 0;
  const paint = () => {
    if (figure.clientWidth === 0 || figure.clientWidth === drawnWidth) return;
    drawnWidth = figure.clientWidth;
    figure.replaceChildren(draw(drawnWidth));
  };
  painters.set(figure, paint);
  resizes.observe(figure);
  paint();
}

/**
 * @param {number} x
 * @param {number} y
 * @param {string} classes Such as `middle faint`.
 * @param {string} text
 */
export function chartText(x, y, classes, text) {
  return shape("text", { x: x.toFixed(1), y: y.toFixed(1), class: classes }, text);
}

/**
 * @param {string} classes
 * @param {string} steps
 */
export function chartPath(classes, steps) {
  return shape("path", { class: classes, d: steps });
}
