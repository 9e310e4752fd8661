// The page of one kernel.
import { go } from "./address.js";
import { data, groupsByLink, linesAt, linkTo, metricsById, unpacked } from "./data.js";
import { findAll, findOne, make, prose, wordsOf } from "./dom.js";
import { filterRows, makeTable, numberIn, rowsIn } from "./tables.js";

const kernelView = findOne(document, "#kernel", HTMLElement);
const picker = findOne(document, "#picker", HTMLSelectElement);
const meaningsSwitch = findOne(document, "#meanings", HTMLInputElement);
/** What stands above each group's tables. */
export const kernelTops = findAll(document, "template.top", HTMLTemplateElement).map((top) => top.content);

/** What the view holds now. A link within a kernel leaves its folds as they are. */
let shownKernel = "";

picker.append(...data.groups.map((group) => new Option(group.label, linkTo(group))));
picker.addEventListener("change", () => go(picker.value + location.hash.replace(/^[^?]*/, "")));
meaningsSwitch.addEventListener("change", () => kernelView.classList.toggle("explained", meaningsSwitch.checked));

/** @param {string[]} lines */
function memoryChart([caption, ...figures]) {
  const chart = document.importNode(findOne(document, "#memory", HTMLTemplateElement).content, true);
  chart.querySelectorAll(".figure").forEach((place, at) => place.append(figures[at]));
  return [chart, make("p", { class: "note" }, caption)];
}

/**
 * The colour runs from zero, so that an even load looks even. The legend is made of such squares
 * too, and so is right in any theme.
 * @param {string[]} lines
 */
function heatMap([title, scale, first, ...figures]) {
  const highest = Math.max(...figures.map(numberIn).filter(isFinite));
  /** @type {(share: number, title?: string) => HTMLElement} */
  const square = (share, title) => make("i", { style: `--heat:${Math.round(100 * (share || 0))}%`, title });
  const squares = figures.map((figure, at) => square(numberIn(figure) / highest, `${Number(first) + at}: ${figure}`));
  const steps = [0, 0.25, 0.5, 0.75, 1].map((share) => square(share));
  return [
    make("div", { class: "heat", role: "img", "aria-label": "Heat map; the table below sums it up" }, ...squares),
    make("p", { class: "note scale" }, `${title} by channel, 16 to a row: 0 `, ...steps, ` ${scale}`),
  ];
}

/** @param {import("./data.js").Fold} fold */
function metricFold({ title, isOpen, columns, kind, picture }) {
  const table = makeTable(columns, "metric");
  for (const row of rowsIn(table)) {
    const metric = metricsById.get(row.cells[0].textContent);
    if (!metric) continue;
    Object.assign(row.dataset, { at: metric.id, key: metric.key });
    row.cells[0].replaceChildren(make("a", { href: `#metric/${metric.id}` }, metric.id));
    const name = row.querySelector(".name");
    const meaning = `${metric.meaning.replaceAll("`", "")} (${metric.key})`;
    name?.setAttribute("title", meaning);
    name?.setAttribute("data-meaning", meaning);
  }
  return make(
    "details",
    { "data-at": title.split(" ")[0], open: isOpen ? "" : undefined },
    make("summary", {}, title),
    ...(kind === "memory" ? memoryChart(picture) : kind === "heat" ? heatMap(picture) : []),
    make("div", { class: "scroll" }, table),
  );
}

/**
 * @param {import("./address.js").Address} address
 * @returns {number | undefined} The rows that the filter leaves.
 */
export function showKernel({ subject, options }) {
  const body = findOne(kernelView, ".body", HTMLElement);
  const group = groupsByLink.get(`#kernel/${subject}`);
  const words = wordsOf(options.get("filter"));
  const wanted = [subject, ...words].join(" ");
  picker.value = group ? linkTo(group) : "";
  if (!group) {
    body.replaceChildren(make("h2", { tabindex: -1 }, `This page has no ${data.by} ${subject}`));
  } else if (wanted !== shownKernel) {
    const folds = group.folds.map(unpacked).map(metricFold);
    for (const fold of words.length > 0 ? folds : []) {
      fold.open = true;
      fold.hidden = filterRows(fold, words, fold.firstElementChild?.textContent) === 0;
    }
    const isWhole = group.label.endsWith(group.name);
    body.replaceChildren(
      make("h2", { tabindex: -1 }, group.label),
      isWhole ? "" : make("p", { class: "full-name" }, group.name),
      words.length > 0 ? "" : document.importNode(kernelTops[data.groups.indexOf(group)], true),
      ...folds,
      ...linesAt(group.notes).map((note) => make("p", { class: "note" }, ...prose(note))),
    );
  }
  shownKernel = wanted;
  return rowsIn(body).filter((row) => !row.hidden).length;
}
