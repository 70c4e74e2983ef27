// A table that searches, sorts and pages, so that only a few of its rows are ever in the document.
import { fill, h } from "./dom.js";
import { count } from "./format.js";

const collator = new Intl.Collator("en", { numeric: true });

/** "Lost_Card" is found by "lost card". */
export const searchable = (text) => text.toLowerCase().replaceAll("_", " ");

/**
 * A column is { title, cell(row), key(row), number, optional }. It sorts by `key`, if it has one, and a phone leaves
 * out an optional one. `search` is { label, text(row) }. Call the result's `redraw` if the cells have changed.
 */
export function table({ columns, rows, search, pageSize = 25 }) {
  const body = h("tbody");
  const footer = h("div.pager");
  const sorted = [...rows];
  const place = h("span", { role: "status" });
  const back = h("button", { type: "button", onclick: () => draw(page - 1) }, "Previous");
  const next = h("button", { type: "button", onclick: () => draw(page + 1) }, "Next");
  const isLong = rows.length > Math.min(pageSize, 10);
  const query = h("input", {
    type: "search",
    placeholder: search?.label,
    "aria-label": search?.label,
    oninput: () => draw(0),
  });
  const kind = (column) => `${column.number ? ".number" : ""}${column.optional ? ".optional" : ""}`;
  const headers = columns.map((column, at) =>
    h(
      `th${kind(column)}`,
      { scope: "col" },
      column.key ? h("button", { type: "button", onclick: () => sort(at) }, column.title) : column.title,
    ),
  );
  let page = 0;

  function sort(at) {
    const sign = headers[at].ariaSort === "ascending" ? -1 : 1;
    const { key, number } = columns[at];
    headers.forEach((header) => header.removeAttribute("aria-sort"));
    headers[at].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const value = (row) => (Number.isFinite(key(row)) ? sign * key(row) : Number.MAX_VALUE); // the unknown go last
    sorted.sort(number ? (a, b) => value(a) - value(b) : (a, b) => sign * collator.compare(key(a), key(b)));
    draw(0);
  }

  function draw(wanted) {
    const words = searchable(query.value.trim());
    const found = words ? sorted.filter((row) => searchable(search.text(row)).includes(words)) : sorted;
    const pages = Math.ceil(found.length / pageSize);
    page = Math.max(Math.min(wanted, pages - 1), 0);
    const first = page * pageSize;
    const shown = found.slice(first, first + pageSize);
    fill(
      body,
      shown.map((row) =>
        h(
          "tr",
          columns.map((column) => h(`td${kind(column)}`, column.cell(row))),
        ),
      ),
    );
    fill(
      place,
      shown.length
        ? `${count(first + 1)}–${count(first + shown.length)} of ${count(found.length)}`
        : "Nothing matches.",
    );
    back.ariaDisabled = page === 0;
    next.ariaDisabled = page >= pages - 1;
    footer.hidden = pages === 1;
  }

  draw(0);
  const element = h(
    "div.table",
    search && isLong && h("div.tools", query),
    h("div.scroll", h("table", h("thead", h("tr", headers)), body)),
    fill(footer, place, back, next),
  );
  return Object.assign(element, { redraw: () => draw(page) });
}
