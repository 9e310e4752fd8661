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

/** @type {Map<string, string>} By word, in lower case. */
const glossary = new Map();
for (const term of document.querySelectorAll(".glossary dt")) {
  glossary.set(term.textContent.toLowerCase(), term.nextElementSibling?.textContent ?? "");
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

/**
 * @param {HTMLElement} shown
 * @param {string[]} words
 * @returns {number} The rows that hold all the words.
 */
function show(shown, words) {
  for (const section of sections) section.hidden = section !== shown;
  addMeanings(shown);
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
  return total;
}

/** @returns {void} */
function update() {
  const shown = sections[picker.selectedIndex];
  if (!shown) return;
  // A finding gives a metric's id in brackets.
  const words = search.value.toLowerCase().split(/[\s[\]]+/).filter(Boolean);
  const total = show(shown, words);
  const meaning = glossary.get(words.join(" "));
  found.textContent = words.length > 0 ? `${total} found. ${meaning ?? ""}`.trim() : "";
  if (total > 0 || words.length === 0) return;
  const named = sections.filter((section) => {
    const name = section.querySelector(".name")?.textContent.toLowerCase() ?? "";
    return words.every((word) => name.includes(word));
  });
  if (named.length === 0) {
    if (meaning) found.textContent = meaning;
    return;
  }
  const chosen = named.includes(shown) ? shown : named[0];
  picker.selectedIndex = sections.indexOf(chosen);
  show(chosen, []);
  found.textContent = `${named.length} of ${sections.length} kernels found`;
}

/**
 * The address is `#section-N`, or `#section-N/WORDS` with a search.
 * @returns {boolean} Whether it names a section.
 */
function follow() {
  const [id, words] = location.hash.slice(1).split("/");
  const index = sections.findIndex((section) => section.id === id);
  if (index < 0) return false;
  picker.selectedIndex = index;
  search.value = new URLSearchParams(`words=${words ?? ""}`).get("words") ?? "";
  update();
  sections[index].scrollIntoView();
  sections[index].focus({ preventScroll: true });
  return true;
}

/** @returns {void} */
function updateWithAddress() {
  update();
  const words = search.value ? `/${encodeURIComponent(search.value)}` : "";
  history.replaceState(null, "", `#section-${picker.selectedIndex}${words}`);
}

/**
 * A browser may forbid a page its storage. The theme then lasts until the next load.
 * @param {string} [chosen]
 * @returns {void}
 */
function applyTheme(chosen) {
  try {
    if (chosen) localStorage.setItem("rocpmc-theme", chosen);
    chosen ??= localStorage.getItem("rocpmc-theme") ?? undefined;
  } catch {
    // The theme is applied all the same.
  }
  if (chosen) document.documentElement.dataset.theme = chosen;
}

for (const link of document.querySelectorAll("a")) {
  // A list may be longer than the sections that fitted.
  if (!document.getElementById(link.hash.slice(1).split("/")[0])) link.removeAttribute("href");
  link.addEventListener("click", (event) => {
    if (!link.hash || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    history.pushState(null, "", link.hash);
    follow();
  });
}
picker.addEventListener("change", updateWithAddress);
search.addEventListener("input", updateWithAddress);
explain.addEventListener("change", update);
window.addEventListener("popstate", () => follow() || window.scrollTo(0, 0));
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === search) return;
  event.preventDefault();
  search.focus();
});
theme.addEventListener("click", () => {
  const root = document.documentElement;
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  applyTheme((root.dataset.theme ?? preferred) === "dark" ? "light" : "dark");
});

theme.hidden = control("controls", HTMLElement).hidden = false;
applyTheme();
update();
follow();
