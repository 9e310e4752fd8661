// The switch between light and dark. A browser may forbid a page its storage, and the theme then
// lasts until the next load.
import { findOne } from "./dom.js";

const THEME_KEY = "rocpmc-theme";

export function startTheme() {
  const { dataset } = document.documentElement;
  try {
    dataset.theme = localStorage.getItem(THEME_KEY) ?? "";
  } catch {
    // The system's theme holds.
  }
  findOne(document, "#theme", HTMLElement).addEventListener("click", () => {
    const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    dataset.theme = isDark ? "light" : "dark";
    try {
      localStorage.setItem(THEME_KEY, dataset.theme);
    } catch {
      // It is applied all the same.
    }
  });
}
