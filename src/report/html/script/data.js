// The data that the page holds beside its markup. `pages.rs` writes it.
import { findOne } from "./dom.js";

/**
 * @typedef {object} Group A kernel or another group that has a page.
 * @property {number} number
 * @property {string} label
 * @property {string} name In full.
 * @property {PackedFold[]} folds
 * @property {number} notes
 *
 * @typedef {[head: number, columns: number[], picture?: number]} PackedFold
 *   Each number is the position of some lines among the texts. The head has the title, `open` or
 *   nothing, and the kind of the picture. A column starts with its heading, after `#` if it holds
 *   figures and else after a space.
 *
 * @typedef {{ heading: string, isNumeric: boolean, cells: string[] }} Column
 * @typedef {{ title: string, isOpen: boolean, columns: Column[], kind: string, picture: string[] }} Fold
 * @typedef {{ id: string, key: string, title: string, meaning: string }} Metric
 *
 * @typedef {[start: number, length: number, busy: number, launches: number, kernel: number]} Stretch
 * @typedef {{ label: string, span: number, stretches: Stretch[] }} Lane Times are in nanoseconds.
 *
 * @typedef {{ label: string, link: string | null, rate: number, intensities: (number | null)[] }} Point
 * @typedef {object} Plot
 * @property {string} title
 * @property {number | null} ceiling
 * @property {[number, number]} rateDecades
 * @property {{ title: string, bandwidth: number | null }[]} levels
 * @property {Point[]} points Heaviest first.
 */

/**
 * @type {{ by: string, groups: Group[], metrics: Metric[], texts: string[],
 *   timeline?: { lanes: Lane[], kernels: string[] }, roofline?: Plot[] }}
 */
export const data = JSON.parse(findOne(document, "#data", HTMLScriptElement).text);

export const metricsById = new Map(data.metrics.map((metric) => [metric.id, metric]));
export const groupsByLink = new Map(data.groups.map((group) => [linkTo(group), group]));

/** @param {Group} group */
export function linkTo(group) {
  return `#kernel/${group.number}`;
}

/** @param {number} position */
export function linesAt(position) {
  return data.texts[position] ? data.texts[position].split("\n") : [];
}

/**
 * @param {PackedFold} packed
 * @returns {Fold}
 */
export function unpacked([head, columns, picture]) {
  const [title, state, kind] = linesAt(head);
  return {
    title,
    isOpen: state === "open",
    columns: columns.map(linesAt).map(([heading, ...cells]) => {
      return { heading: heading.slice(1), isNumeric: heading.startsWith("#"), cells };
    }),
    kind,
    picture: picture === undefined ? [] : linesAt(picture),
  };
}
