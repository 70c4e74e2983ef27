// Searches tables by their first column, and sorts them by any.
const collator = new Intl.Collator(undefined, { numeric: true });

function order(header, descending) {
  const sign = descending ? -1 : 1, text = (row) => row.cells[header.cellIndex].textContent;
  if (!header.classList.contains("number")) return (a, b) => sign * collator.compare(text(a), text(b));
  const key = (row) => (isNaN(text(row)) ? Number.MAX_VALUE : sign * Number(text(row))); // dashes go last
  return (a, b) => key(a) - key(b);
}

for (const table of document.querySelectorAll(".table")) {
  const body = table.querySelector("tbody"), search = table.querySelector("input");
  const rows = [...body.rows], mostShown = Number(table.dataset.mostShown);

  function filter() {
    if (!search) return;
    const wanted = search.value.trim().toLowerCase();
    let found = 0;
    for (const row of rows) {
      row.hidden = !(row.cells[0].textContent.toLowerCase().includes(wanted) && ++found <= mostShown);
    }
    const cut = found > mostShown ? `; the first ${mostShown.toLocaleString("en")} are shown, so search or sort` : "";
    const total = `${rows.length.toLocaleString("en")} classes${cut}`;
    table.querySelector("output").value = wanted ? `${found.toLocaleString("en")} of ${total}` : total;
  }

  for (const header of table.querySelectorAll("th")) {
    header.addEventListener("click", () => {
      const descending = header.getAttribute("aria-sort") === "ascending";
      table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
      header.setAttribute("aria-sort", descending ? "descending" : "ascending");
      body.replaceChildren();
      for (const row of rows.sort(order(header, descending))) body.append(row);
      filter();
    });
  }
  search?.addEventListener("input", filter);
  filter();
}
