// Chooses a CSV file, and says what it holds.
import { HeadingsError, contentsOf, withTestSplit } from "../files/contents.js";
import { fill, h } from "../views/dom.js";
import { count, counted } from "../views/format.js";
import { choice, field } from "./forms.js";
import { alertOf, loading } from "./states.js";

/**
 * `preview(contents)` resolves to { value, shown }. The result's `value()` then resolves to that value, or to null if
 * no file is chosen, and fails as reading the file did.
 */
export function fileField(label, hint, preview) {
  const input = h("input", {
    type: "file",
    accept: ".csv,.tsv,.txt,text/csv,text/plain",
    onchange: readNew,
    onclick: forget,
  });
  const columns = h("div.pair", { hidden: true });
  const [textColumn, labelColumn] = [1, 2].map(() => h("select", { onchange: read }));
  const aside = h("input", { type: "checkbox", checked: true, onchange: read });
  const asideChoice = choice(aside, "Set one labelled row in five aside, to measure accuracy");
  const summary = h("div.stack", { "aria-live": "polite" });
  let reading = Promise.resolve(null);

  async function previewOf(file) {
    const chosen = textColumn.value &&
      labelColumn.selectedIndex > 0 && { text: textColumn.value, label: labelColumn.value };
    const contents = contentsOf(new Uint8Array(await file.arrayBuffer()), chosen);
    asideChoice.hidden = contents.hasSplits || !contents.samples?.some((sample) => sample.label);
    return preview(!asideChoice.hidden && aside.checked ? { samples: withTestSplit(contents.samples) } : contents);
  }

  function explain(error) {
    if (!(error instanceof HeadingsError && error.headings.length > 1)) return alertOf(error);
    if (columns.hidden) {
      const options = () => [
        h("option", { value: "" }, "Choose…"),
        error.headings.map((value) => h("option", { value }, value)),
      ];
      fill(
        columns,
        field("Column of texts", fill(textColumn, options())),
        field("Column of labels", fill(labelColumn, options(), h("option", { value: "" }, "There is none"))),
      );
      columns.hidden = false;
    }
    return h("p.note", `${error.message} Or choose the columns above.`);
  }

  function readNew() {
    columns.hidden = asideChoice.hidden = true;
    fill(textColumn);
    read();
  }

  // Otherwise, choosing the same file again after mending it would not count as a change.
  function forget() {
    input.value = "";
    readNew();
  }

  function read() {
    const [file] = input.files;
    const mine = (reading = file ? previewOf(file) : Promise.resolve(null));
    fill(summary, loading("Reading the file…"));
    mine.then((found) => found?.shown, explain).then((shown) => mine === reading && fill(summary, shown));
  }

  asideChoice.hidden = true;
  return Object.assign(h("div.stack", field(label, input, hint), columns, asideChoice, summary), {
    value: async () => (await reading)?.value ?? null,
  });
}

export function samplesInWords(samples) {
  const splits = Map.groupBy(samples, (sample) => sample.split);
  const parts = [
    ["SPLIT_TRAIN", "to train on"],
    ["SPLIT_TEST", "to test with"],
    ["SPLIT_UNLABELED", "without a label"],
  ]
    .filter(([split]) => splits.has(split))
    .map(([split, use]) => `${count(splits.get(split).length)} ${use}`);
  return [counted(samples.length, "sample"), parts.join(", ")].filter(Boolean).join(": ");
}
