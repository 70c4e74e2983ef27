// Draws the accuracy view, and lets the other tables search and sort. It follows the modules of zslviews in one script.
const holder = document.getElementById("accuracy");
if (holder) {
  const { mistakes, ...facts } = JSON.parse(holder.querySelector("script").textContent);
  const mistakesOf = (label, guess) => mistakes.filter((mistake) => mistake.label === label && mistake.guess === guess);
  fill(holder, accuracyView({ ...facts, mistakesOf }));
}

for (const template of document.querySelectorAll("template")) {
  const [headings, ...rows] = [...template.content.firstElementChild.rows].map((row) => [...row.cells]);
  const columns = headings.map((heading, at) => {
    const number = heading.classList.contains("number");
    const text = (row) => row[at].textContent;
    return {
      title: heading.textContent,
      number,
      key: number ? (row) => parseFloat(text(row)) : text,
      cell: (row) => [...row[at].cloneNode(true).childNodes],
    };
  });
  template.replaceWith(
    table({ columns, rows, search: { label: "Find a row", text: (row) => row[0].textContent }, pageSize: 15 }),
  );
}
