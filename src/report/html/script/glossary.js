// Tooltips, from the texts of the glossary view.
import { findAll } from "./dom.js";

/** @param {string} word */
function plainWord(word) {
  return word.toLowerCase().replace(/[_-]/g, " ").trim().replace(/ %$/, "");
}

/** @type {Map<string, HTMLElement>} */
const glossaryEntries = new Map();
for (const entry of findAll(document, "#glossary [data-at]", HTMLElement)) {
  for (const word of entry.dataset.at?.split(", ") ?? []) glossaryEntries.set(plainWord(word), entry);
}

/**
 * It allows the spellings that `rocpmc explain` does.
 * @param {string} word
 */
export function glossaryEntry(word) {
  const plain = plainWord(word);
  const forms = [plain, plain.replace(/s$/, ""), plain.replace(/es$/, "")];
  return forms.map((form) => glossaryEntries.get(form)).find(Boolean);
}

/**
 * Gives an element that holds a word, or several joined by `+`, their meanings.
 * @param {HTMLElement} element
 */
export function addTooltip(element) {
  const words = element.textContent.split("+");
  const meanings = words.flatMap((word) => glossaryEntry(word)?.lastElementChild?.textContent ?? []);
  if (meanings.length === 0) return;
  element.title = meanings.join("\n");
  element.dataset.word = element.textContent;
}
