// One metric, with its meaning and its value in each kernel.
import { data, linesAt, linkTo, metricsById, unpacked } from "./data.js";
import { findOne, make, prose } from "./dom.js";
import { makeTable, rowsIn } from "./tables.js";

const metricView = findOne(document, "#metric", HTMLElement);

/**
 * The metric's cells in one group, by heading. A table of channels has titles in the place of ids.
 * @param {import("./data.js").Group} group
 * @param {import("./data.js").Metric} metric
 */
function cellsOf(group, metric) {
  const table = metric.id.replace(/\.[^.]*$/, " ");
  const packed = group.folds.find(([head]) => linesAt(head)[0].startsWith(table));
  const columns = packed ? unpacked(packed).columns : [];
  const row = columns[0]?.cells.findIndex((cell) => cell === metric.id || cell === metric.title) ?? -1;
  const figures = columns.filter(({ heading }) => row >= 0 && heading !== "id" && heading !== "metric");
  return new Map(figures.map(({ heading, isNumeric, cells }) => [heading, { isNumeric, text: cells[row] }]));
}

/** @param {import("./data.js").Metric} metric */
function valuesOf(metric) {
  const found = data.groups.map((group) => ({ group, cells: cellsOf(group, metric) }));
  const rows = found.filter(({ cells }) => cells.size > 0);
  if (rows.length === 0) return make("p", {}, `No ${data.by} has a value for it.`);
  const headings = new Set(rows.flatMap(({ cells }) => [...cells.keys()]));
  const columns = [...headings].map((heading) => ({
    heading,
    isNumeric: rows.some(({ cells }) => cells.get(heading)?.isNumeric),
    cells: rows.map(({ cells }) => cells.get(heading)?.text ?? ""),
  }));
  const names = { heading: data.by, isNumeric: false, cells: rows.map(() => "") };
  const table = makeTable([names, ...columns.filter(({ cells }) => cells.some(Boolean))], data.by);
  table.className = "sortable";
  rowsIn(table).forEach((row, at) => {
    const { group } = rows[at];
    row.cells[0].append(make("a", { href: `${linkTo(group)}?at=${metric.id}` }, group.label));
  });
  return make("div", { class: "scroll" }, table);
}

/** @param {import("./address.js").Address} address */
export function showMetric({ subject }) {
  if (metricView.dataset.subject === subject) return;
  metricView.dataset.subject = subject;
  const metric = metricsById.get(subject);
  const title = metric ? `${metric.id} ${metric.title}` : `This page has no metric ${subject}`;
  metricView.replaceChildren(make("h2", { tabindex: -1 }, title));
  if (!metric) return;
  const more = `\`rocpmc explain ${metric.key}\` gives its formula.`;
  metricView.append(make("p", {}, ...prose(`${metric.meaning} ${more}`)), valuesOf(metric));
}
