// The operator tree, whose rows fold.
import { findAll, findOne, holdsAll, make, wordsOf } from "./dom.js";
import { rowText } from "./tables.js";

/** A node starts open if it has this share of the time. */
const OPEN_FROM_PCT = 5;

/** @typedef {{ row: HTMLTableRowElement, parent?: TreeNode, toggle?: HTMLElement }} TreeNode */

/** @type {TreeNode[]} Each before its children. */
const treeNodes = [];
/** @type {string[]} */
let treeWords = [];

/** @param {TreeNode} node */
function addToggle(node) {
  const name = findOne(node.row, ".name", HTMLElement);
  const isOpen = parseFloat(node.row.style.getPropertyValue("--share")) >= OPEN_FROM_PCT;
  const toggle = make("button", { type: "button", "aria-expanded": String(isOpen) }, ...name.childNodes);
  toggle.addEventListener("click", () => {
    toggle.ariaExpanded = String(toggle.ariaExpanded !== "true");
    updateTree();
  });
  name.append(toggle);
  return toggle;
}

function buildTree() {
  /** @type {TreeNode[]} */
  const path = [];
  for (const row of findAll(document, ".tree tbody tr", HTMLTableRowElement)) {
    const depth = Number(row.dataset.depth);
    const parent = path[depth - 1];
    if (parent) parent.toggle ??= addToggle(parent);
    row.style.setProperty("--depth", String(depth));
    treeNodes.push((path[depth] = { row, parent }));
  }
}

/** @param {TreeNode} node */
function ancestorsOf(node) {
  const ancestors = [];
  for (let above = node.parent; above; above = above.parent) ancestors.push(above);
  return ancestors;
}

/** @param {TreeNode} node */
function isMatch(node) {
  return holdsAll(rowText(node.row), treeWords);
}

/** A filter leaves its matches, with what lies above and below them. */
function updateTree() {
  const matches = new Set(treeNodes.filter(isMatch));
  const above = new Set([...matches].flatMap(ancestorsOf));
  for (const node of treeNodes) {
    const ancestors = ancestorsOf(node);
    const isKept = above.has(node) || [node, ...ancestors].some((it) => matches.has(it));
    node.row.hidden = !isKept || ancestors.some(({ toggle }) => toggle?.ariaExpanded !== "true");
  }
  return matches.size;
}

/**
 * @param {import("./address.js").Address} address
 * @returns {number} The rows that match the filter.
 */
export function showTree({ options }) {
  if (treeNodes.length === 0) buildTree();
  treeWords = wordsOf(options.get("filter"));
  const sought = treeNodes.filter((node) => {
    return node.row.dataset.at === options.get("at") || (treeWords.length > 0 && isMatch(node));
  });
  for (const { toggle } of sought.flatMap(ancestorsOf)) toggle?.setAttribute("aria-expanded", "true");
  return updateTree();
}
