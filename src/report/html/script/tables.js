// Tables: making, labelling, filtering and sorting them.
import { amend } from "./address.js";
import { groupsByLink } from "./data.js";
import { findAll, holdsAll, make } from "./dom.js";
import { addTooltip } from "./glossary.js";

/** @type {Record<string, number>} */
const SCALES = { ns: 1, us: 1e3, ms: 1e6, s: 1e9, k: 1e3, M: 1e6, G: 1e9, T: 1e12, P: 1e15 };

/** @type {WeakMap<HTMLTableElement, HTMLTableRowElement[]>} */
const firstOrders = new WeakMap();

/**
 * The number of a cell such as `≥1,024.5`, `14.87 us` or `16.4k`, or NaN.
 * @param {string} text
 */
export function numberIn(text) {
  const match = text.replaceAll(",", "").match(/(-?[\d.]*\d(?:e[-+]?\d+)?) ?([a-zA-Z]*)/);
  return match ? Number(match[1]) * (SCALES[match[2]] ?? 1) : NaN;
}

/**
 * The same markup as `markup.rs` writes.
 * @param {import("./data.js").Column[]} columns
 * @param {string} name The heading of the column that says what a row is.
 */
export function makeTable(columns, name) {
  const classes = columns.map((column) => {
    return { class: column.heading === name ? "name" : column.isNumeric ? "n" : undefined };
  });
  const headings = columns.map((column, at) => make("th", classes[at], column.heading));
  const rows = (columns[0]?.cells ?? []).map((_, row) => {
    return make("tr", {}, ...columns.map((column, at) => make("td", classes[at], column.cells[row])));
  });
  return make("table", {}, make("thead", {}, make("tr", {}, ...headings)), make("tbody", {}, ...rows));
}

/** @param {ParentNode} root */
export function rowsIn(root) {
  return findAll(root, "tbody tr", HTMLTableRowElement);
}

/**
 * Adds the tooltips, the buttons that sort, and the labels that stand for headings on a phone.
 * @param {ParentNode} root
 */
export function equipTables(root) {
  for (const table of findAll(root, "table:not(.equipped)", HTMLTableElement)) {
    table.classList.add("equipped");
    const headings = [...table.rows[0].cells];
    const labels = headings.map((heading) => heading.textContent);
    for (const row of rowsIn(table)) {
      for (const cell of row.cells) {
        cell.dataset.label = labels[cell.cellIndex];
        if (!cell.className && cell.dataset.label !== "value") addTooltip(cell);
      }
    }
    headings.forEach(addTooltip);
    if (table.classList.contains("sortable")) headings.forEach(addSortButton);
  }
  findAll(root, ".word", HTMLElement).forEach(addTooltip);
  for (const link of findAll(root, "a", HTMLAnchorElement)) {
    const group = groupsByLink.get(link.getAttribute("href") ?? "");
    if (group) link.title = group.name;
  }
}

/** @param {HTMLTableCellElement} heading */
function addSortButton(heading) {
  const sort = heading.textContent;
  const button = make("button", { type: "button" }, sort);
  button.addEventListener("click", () => {
    const startsHigh = heading.className === "n" && sort !== "#";
    const isDown = heading.ariaSort ? heading.ariaSort === "ascending" : startsHigh;
    amend({ sort, order: isDown ? "down" : "up" });
  });
  heading.replaceChildren(button);
}

/**
 * Cells without a figure go last, whichever the order.
 * @param {HTMLTableElement} table
 * @param {URLSearchParams} options
 */
export function sortRows(table, options) {
  const rows = firstOrders.get(table) ?? rowsIn(table);
  firstOrders.set(table, rows);
  const headings = [...table.rows[0].cells];
  const chosen = headings.find((heading) => heading.textContent === options.get("sort"));
  const sign = options.get("order") === "down" ? -1 : 1;
  for (const heading of headings) {
    heading.ariaSort = heading !== chosen ? null : sign > 0 ? "ascending" : "descending";
  }
  const keyed = rows.map((row) => {
    const text = chosen ? row.cells[chosen.cellIndex].textContent : "";
    return { row, text, number: numberIn(text) };
  });
  const collator = new Intl.Collator("en", { numeric: true });
  keyed.sort((a, b) => {
    if (chosen?.className !== "n") return sign * collator.compare(a.text, b.text);
    return Number(isNaN(a.number)) - Number(isNaN(b.number)) || sign * (a.number - b.number) || 0;
  });
  table.tBodies[0].append(...keyed.map(({ row }) => row));
}

/**
 * What a search finds a row by: its cells, a kernel's full name and a metric's key.
 * @param {HTMLTableRowElement} row
 */
export function rowText(row) {
  const cells = [...row.cells].map((cell) => cell.textContent);
  return [...cells, row.querySelector("a")?.title, row.dataset.key].join(" ");
}

/**
 * @param {ParentNode} root
 * @param {string[]} words
 * @param {string} context Counts as a part of each row.
 * @returns {number} The rows that stay.
 */
export function filterRows(root, words, context = "") {
  const rows = rowsIn(root);
  for (const row of rows) row.hidden = !holdsAll(`${context} ${rowText(row)}`, words);
  return rows.filter((row) => !row.hidden).length;
}
