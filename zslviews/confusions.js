// Which classes are taken for which, with the samples behind each pair.
import { fill, h, named } from "./dom.js";
import { count, counted, percent } from "./format.js";
import { sampleContent } from "./sample.js";
import { table } from "./table.js";

/** The commonest first. */
export function confusionsIn(classes) {
  const pairs = classes.flatMap(({ name, rows, mistakes }) =>
    Object.entries(mistakes).map(([guess, times]) => ({ label: name, guess, times: Number(times), rows })),
  );
  return pairs.sort((a, b) => b.times - a.times || a.rows - b.rows || a.guess.localeCompare(b.guess));
}

/** `mistakesOf(label, guess)` resolves to the first few Mistakes of that pair. */
export function confusionList(pairs, mistakesOf) {
  const search = { label: "Find a confusion", text: (pair) => `${pair.label}\n${pair.guess}` };
  const columns = [{ title: "Confusion", cell: (pair) => confusion(pair, mistakesOf) }];
  return h("div.confusions", table({ columns, rows: pairs, search, pageSize: 6 }));
}

function confusion({ label, guess, times, rows }, mistakesOf) {
  const behind = h("div.mistakes");
  async function ontoggle({ target }) {
    if (!target.open) return;
    fill(behind, h("p.quiet", "Loading…"));
    try {
      const mistakes = await mistakesOf(label, guess);
      const rest = times - mistakes.length;
      fill(
        behind,
        h(
          "ul",
          mistakes.map((mistake) =>
            h("li", sampleContent(mistake), h("small", `${percent(100 * mistake.probability, 0)} sure`)),
          ),
        ),
        rest > 0 && h("p.quiet", `${counted(rest, "sample is", "samples are")} not shown.`),
      );
    } catch (error) {
      fill(behind, h("p.note.bad", { role: "alert" }, error.message));
    }
  }
  return h(
    "details",
    { ontoggle },
    h(
      "summary",
      h("span", named(label), h("span.quiet", " taken for "), named(guess)),
      h("span.number", h("b", count(times)), h("span.quiet", ` of ${count(rows)}`)),
    ),
    behind,
  );
}
