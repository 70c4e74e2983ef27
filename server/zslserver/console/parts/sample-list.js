// Stored samples, a page at a time, each with a label that can be changed.
import { NONE_OF_THESE } from "../api.js";
import { h, named } from "../views/dom.js";
import { count } from "../views/format.js";
import { sampleContent } from "../views/sample.js";
import { searchable, table } from "../views/table.js";
import { chooseClass } from "./class-chooser.js";
import { ask, button } from "./forms.js";
import { pagesOf } from "./pages-of.js";
import { toast } from "./states.js";

const PAGE_SIZE = 20;

/** `filter` has ListSamples' `split` and `label`. `words` must be in a sample's text or id. */
export function sampleList(classifier, filter, words = "") {
  const read = (pageToken, pageSize) =>
    classifier.read("Classifier/ListSamples", {
      ...filter,
      withContent: !words || classifier.takesTexts,
      pageSize,
      pageToken,
    });
  const load = (token, say) =>
    words ? search(read, searchable(words), token, say, () => list.isConnected) : read(token, PAGE_SIZE);
  const list = pagesOf(load, ({ samples }) =>
    samples.length ? tableOf(classifier, samples) : h("p.quiet", "There are no such samples."),
  );
  return list;
}

/** The server cannot search, so this reads its longest pages until it has found enough. A token is a place in one. */
async function search(read, words, token, say, isWanted) {
  const samples = [];
  let searched = 0;
  let [pageToken, first] = token || ["", 0];
  do {
    const page = await read(pageToken, 0);
    for (let at = first; at < page.samples.length; at++) {
      const sample = page.samples[at];
      if (!searchable(`${sample.text}\n${sample.id}`).includes(words)) continue;
      if (samples.length === PAGE_SIZE) return { samples, nextPageToken: [pageToken, at] };
      samples.push(sample);
    }
    searched += page.samples.length;
    say(`Searched ${count(searched)} samples…`);
    [pageToken, first] = [page.nextPageToken, 0];
  } while (pageToken && isWanted());
  return { samples };
}

function tableOf(classifier, samples) {
  const change = (fields) => classifier.write("Classifier/ChangeSamples", { changes: [fields] });

  async function relabel(sample) {
    const label = await chooseClass("Which class is it?", [...(await classifier.classNames()), NONE_OF_THESE]);
    if (label === null) return;
    await change({ id: sample.id, label });
    toast(["Labelled it ", named(label), "."]);
    show(sample, { label, classRemoved: false });
  }

  async function remove(sample) {
    const isDone = await ask(
      "Delete this sample?",
      "Delete",
      () => change({ id: sample.id, delete: true }),
      sampleContent(sample),
    );
    if (isDone) show(sample, { isDeleted: true });
  }

  // A page's token keeps the samples as they were, so asking again would not show the change.
  function show(sample, changes) {
    Object.assign(sample, changes);
    list.redraw();
    list.querySelectorAll("tbody tr")[samples.indexOf(sample)].querySelector("button")?.focus();
  }

  const actions = (sample) =>
    h(
      "div.tools.end",
      button("Label…", () => relabel(sample), "small"),
      button("Delete…", () => remove(sample), "small"),
    );
  const list = table({
    rows: samples,
    columns: [
      {
        title: "Sample",
        cell: (sample) => !sample.isDeleted && [sampleContent(sample), h("small.on-phone", labelOf(sample))],
      },
      { title: "Label", optional: true, cell: (sample) => !sample.isDeleted && labelOf(sample) },
      {
        title: "Actions",
        number: true,
        cell: (sample) => (sample.isDeleted ? h("span.tag", "deleted") : actions(sample)),
      },
    ],
  });
  list.classList.add("samples");
  return list;
}

function labelOf({ label, split, classRemoved, noneOfThese }) {
  if (!label) return h("span.quiet", "unlabelled");
  return [
    named(label),
    " ",
    split === "SPLIT_TEST" && h("span.tag", "test"),
    classRemoved && !noneOfThese && h("span.tag.warn", "retired class"),
  ];
}
