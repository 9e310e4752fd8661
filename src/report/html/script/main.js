// Shows the view that the address names.
import { amend, currentAddress, followAddress } from "./address.js";
import { findAll, make, wordsOf } from "./dom.js";
import { showKernel } from "./kernel.js";
import { showMetric } from "./metric.js";
import { showRoofline } from "./roofline.js";
import { showSearch } from "./search.js";
import { equipTables, filterRows, sortRows } from "./tables.js";
import { startTheme } from "./theme.js";
import { showTimeline } from "./timeline.js";
import { showTree } from "./tree.js";

/**
 * A view that filters its own rows tells how many it found.
 * @type {Record<string, ((address: import("./address.js").Address) => number | void) | undefined>}
 */
const VIEWS = { kernel: showKernel, metric: showMetric, operators: showTree, roofline: showRoofline, timeline: showTimeline };

const sections = findAll(document, "main > section", HTMLElement);

/**
 * The row or fold with this key, or else the nearest that holds it: `18.3` for `18.3.5`.
 * @param {HTMLElement} section
 * @param {string} key
 */
function partAt(section, key) {
  const parts = new Map(findAll(section, "[data-at]", HTMLElement).map((part) => [part.dataset.at, part]));
  while (key && !parts.has(key)) key = key.replace(/[.:]?[^.:]*$/, "");
  return parts.get(key);
}

/** @param {HTMLElement} part */
function reveal(part) {
  for (let fold = part.closest("details"); fold; fold = fold.parentElement?.closest("details") ?? null) {
    fold.open = true;
  }
  part.classList.add("sought");
  part.tabIndex = -1;
  part.scrollIntoView({ block: part instanceof HTMLDetailsElement ? "start" : "center" });
}

/**
 * @param {HTMLElement} section
 * @param {string} filter
 * @param {number | void} ownCount
 */
function applyFilter(section, filter, ownCount) {
  const [box, words] = [findAll(section, "input.filter", HTMLInputElement).pop(), wordsOf(filter)];
  if (!box) return;
  box.value = filter;
  const count = ownCount ?? filterRows(section, words);
  const elsewhere = make("a", { href: `#search?${new URLSearchParams({ for: filter })}` }, "Search the whole page");
  section.querySelector("output")?.replaceChildren(...(words.length > 0 ? [`${count} found. `, elsewhere] : []));
}

/** @param {boolean} isArrival */
function showAddress(isArrival) {
  const address = currentAddress();
  const shown = sections.find((section) => section.id === address.view) ?? sections[0];
  const control = document.activeElement?.closest(".controls");
  for (const section of sections) section.classList.toggle("shown", section === shown);
  for (const link of findAll(document, "nav a", HTMLAnchorElement)) {
    link.ariaCurrent = [`#${shown.id}`, `#${shown.id}s`].includes(link.hash) ? "page" : null;
  }
  showSearch(address);
  equipTables(shown);
  const count = VIEWS[shown.id]?.(address);
  equipTables(shown);
  applyFilter(shown, address.options.get("filter") ?? "", count);
  for (const table of findAll(shown, ".sortable", HTMLTableElement)) sortRows(table, address.options);

  for (const old of document.querySelectorAll(".sought")) old.classList.remove("sought");
  const part = partAt(shown, address.options.get("at") ?? "");
  if (part) reveal(part);
  else if (isArrival) scrollTo(0, 0);
  // The keyboard goes on from what was asked for, unless it is at a control that is still in use.
  const isInUse = control?.closest("section") === shown || (control && shown.id === "search");
  if (isArrival && !isInUse) (part ?? shown.querySelector("h2"))?.focus({ preventScroll: true });
}

for (const box of findAll(document, "input.filter", HTMLInputElement)) {
  box.addEventListener("input", () => amend({ filter: box.value }));
}
startTheme();
followAddress(showAddress);
