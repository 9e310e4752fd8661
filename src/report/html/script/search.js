// The search of the whole page.
import { amend, currentAddress, go } from "./address.js";
import { data, linkTo } from "./data.js";
import { findAll, findOne, holdsAll, make, wordsOf } from "./dom.js";
import { glossaryEntry } from "./glossary.js";
import { kernelTops } from "./kernel.js";

/** @typedef {{ link: string, title: string, detail: string, text?: string }} Entry */

const MOST_RESULTS = 30;
const searchView = findOne(document, "#search", HTMLElement);
const searchBox = findOne(document, "#query", HTMLInputElement);

searchBox.addEventListener("input", () => {
  if (currentAddress().view === "search") amend({ for: searchBox.value });
  else go(`#search?${new URLSearchParams({ for: searchBox.value })}`);
});
searchBox.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && currentAddress().view === "search") searchView.querySelector("a")?.click();
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || (event.target instanceof HTMLInputElement && event.target.type === "search")) return;
  event.preventDefault();
  searchBox.focus();
});

/**
 * @param {string} address
 * @param {HTMLElement} element
 */
function linkToPart(address, element) {
  return `${address}?${new URLSearchParams({ at: element.dataset.at ?? "" })}`;
}

/**
 * @param {Element} element
 * @param {string} selector
 */
function textAt(element, selector) {
  return element.querySelector(selector)?.textContent ?? "";
}

/** @param {HTMLElement} entry */
function wordEntry(entry) {
  return { link: linkToPart("#glossary", entry), title: textAt(entry, "dt"), detail: textAt(entry, "dd") };
}

/** @returns {Record<string, Entry[]>} All that can be found, by heading. */
function searchIndex() {
  /** @type {(view: string) => Entry[]} */
  const rowsOf = (view) => findAll(document, `${view} tr[data-at]`, HTMLElement).map((row) => {
    return { link: linkToPart(view, row), title: textAt(row, ".name"), detail: "" };
  });
  const findings = data.groups.flatMap((group, at) => {
    return findAll(kernelTops[at], ".finding", HTMLElement).map((card) => ({
      link: linkToPart(linkTo(group), card),
      title: textAt(card, "h4"),
      detail: group.label,
      text: `${card.dataset.at} ${textAt(card, "h4")}`,
    }));
  });
  return {
    [textAt(document.body, "#kernels h2")]: data.groups.map((group) => {
      return { link: linkTo(group), title: group.label, detail: "", text: `${group.label} ${group.name}` };
    }),
    Findings: findings,
    Metrics: data.metrics.map(({ id, key, title, meaning }) => {
      return { link: `#metric/${id}`, title: `${id} ${title}`, detail: `${meaning.replaceAll("`", "")} (${key})` };
    }),
    "Operator tree": rowsOf("#operators"),
    Source: rowsOf("#source"),
    Glossary: findAll(document, "#glossary [data-at]", HTMLElement).map(wordEntry),
  };
}

/**
 * A word of the glossary or a metric's id comes first, and then what has the words in its title.
 * @param {string[]} words
 * @returns {[string, Entry[]][]}
 */
function searchResults(words) {
  const [index, phrase] = [searchIndex(), words.join(" ")];
  const word = glossaryEntry(phrase);
  const best = word ? [wordEntry(word)] : index.Metrics.filter(({ link }) => link.toLowerCase() === `#metric/${phrase}`);
  const others = Object.entries(index).map(([heading, entries]) => {
    const found = entries.filter(({ link, title, detail, text }) => {
      return link !== best[0]?.link && holdsAll(text ?? `${title} ${detail}`, words);
    });
    found.sort((a, b) => Number(holdsAll(b.title, words)) - Number(holdsAll(a.title, words)));
    return /** @type {[string, Entry[]]} */ ([heading, found]);
  });
  return [["Best match", best], ...others];
}

/** @param {import("./address.js").Address} address */
export function showSearch({ view, options }) {
  searchBox.value = (view === "search" && options.get("for")) || "";
  if (view !== "search") return;
  const words = wordsOf(searchBox.value);
  const results = words.length > 0 ? searchResults(words).filter(([, found]) => found.length > 0) : [];
  const count = results.reduce((sum, [, found]) => sum + found.length, 0);
  findOne(searchView, "output", HTMLOutputElement).value =
    words.length > 0 ? `${count} found` : "Type a name, a metric, a finding or a word.";
  const lists = results.flatMap(([heading, found]) => {
    const items = found.slice(0, MOST_RESULTS).map(({ link, title, detail }) => {
      return make("li", {}, make("a", { href: link }, title), " ", make("span", { class: "note" }, detail));
    });
    const cut = found.length > items.length ? `: the first ${items.length} of ${found.length}` : "";
    return [make("h3", {}, heading + cut), make("ul", {}, ...items)];
  });
  findOne(searchView, ".body", HTMLElement).replaceChildren(...lists);
}
