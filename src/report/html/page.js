// The picker, the search and the theme switch. Text is only ever read from the page or set as text.
"use strict";

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
function control(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`the page has no ${id}`);
  return element;
}

const picker = control("picker", HTMLSelectElement);
const search = control("search", HTMLInputElement);
const explain = control("explain", HTMLInputElement);
const found = control("found", HTMLOutputElement);
const theme = control("theme", HTMLButtonElement);
const sections = [...document.querySelectorAll("section")];

/** @type {Map<string, string>} By metric id. */
const meanings = new Map();
for (const term of document.querySelectorAll(".meanings dt")) {
  meanings.set(term.textContent.split(" ")[0], term.nextElementSibling?.textContent ?? "");
}

/** @type {WeakMap<HTMLDetailsElement, boolean>} Whether each table was open before the search. */
const wasOpen = new WeakMap();

/**
 * @param {HTMLElement} section
 * @returns {void}
 */
function addMeanings(section) {
  for (const row of section.querySelectorAll(".metrics tbody tr")) {
    const [id, title] = row.querySelectorAll("td");
    if (!title || title.querySelector("small")) continue;
    const meaning = document.createElement("small");
    meaning.textContent = title.title = meanings.get(id.textContent) ?? "";
    title.append(meaning);
  }
}

/**
 * @param {HTMLDetailsElement} fold
 * @param {string[]} words
 * @returns {number} The rows that hold all the words.
 */
function filterRows(fold, words) {
  const heading = fold.querySelector("summary")?.textContent ?? "";
  let count = 0;
  for (const row of fold.querySelector("tbody")?.rows ?? []) {
    const text = [heading, ...[...row.cells].map((cell) => cell.textContent)].join(" ").toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
    if (!row.hidden) count += 1;
  }
  return count;
}

/** @returns {void} */
function update() {
  const shown = sections[picker.selectedIndex];
  for (const section of sections) section.hidden = section !== shown;
  if (!shown) return;
  addMeanings(shown);
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const isSearching = words.length > 0;
  let total = 0;
  for (const fold of shown.querySelectorAll("details")) {
    const count = filterRows(fold, words);
    total += count;
    if (isSearching && !wasOpen.has(fold)) wasOpen.set(fold, fold.open);
    fold.hidden = isSearching && count === 0;
    fold.open = isSearching || (wasOpen.get(fold) ?? fold.open);
    if (!isSearching) wasOpen.delete(fold);
  }
  for (const cards of shown.querySelectorAll(".cards")) cards.toggleAttribute("hidden", isSearching);
  shown.classList.toggle("explained", explain.checked || isSearching);
  found.textContent = isSearching ? `${total} found` : "";
}

/**
 * @param {string} hash
 * @returns {void}
 */
function follow(hash) {
  const index = sections.findIndex((section) => `#${section.id}` === hash);
  if (index < 0) return;
  picker.selectedIndex = index;
  update();
  sections[index].scrollIntoView();
  sections[index].focus({ preventScroll: true });
}

for (const link of document.querySelectorAll("a")) {
  // A list may be longer than the sections that fitted.
  if (!document.getElementById(link.hash.slice(1))) link.removeAttribute("href");
  link.addEventListener("click", () => follow(link.hash));
}
picker.addEventListener("change", update);
search.addEventListener("input", update);
explain.addEventListener("change", update);
window.addEventListener("hashchange", () => follow(location.hash));
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === search) return;
  event.preventDefault();
  search.focus();
});
theme.addEventListener("click", () => {
  const root = document.documentElement;
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? preferred) === "dark" ? "light" : "dark";
});

theme.hidden = control("controls", HTMLElement).hidden = false;
update();
follow(location.hash);
