// Stored samples, a page at a time, each with a label that can be changed.
import { NONE_OF_THESE } from "../api.js";
import { h, named } from "../views/dom.js";
import { count } from "../views/format.js";
import { sampleContent } from "../views/sample.js";
import { table } from "../views/table.js";
import { chooseClass } from "./class-chooser.js";
import { ask, button } from "./forms.js";
import { pagesOf } from "./pages-of.js";
import { toast } from "./states.js";

const PAGE_SIZE = 20;

/** `filter` has ListSamples' `split` and `label`. `words` must be in a sample's text or id. */
export function sampleList(classifier, filter, words = "") {
  const read = (pageToken, pageSize) =>
    classifier.read("Classifier/ListSamples", { ...filter, search: words, withContent: true, pageSize, pageToken });
  const load = (token, say) => (words ? search(read, token, say, () => list.isConnected) : read(token, PAGE_SIZE));
  const list = pagesOf(load, ({ samples }) =>
    samples.length ? tableOf(classifier, samples) : h("p.quiet", "There are no such samples."),
  );
  return list;
}

/** One call searches only so far, so this goes on until it has a page. */
async function search(read, token, say, isWanted) {
  const samples = [];
  do {
    const page = await read(token, PAGE_SIZE - samples.length);
    samples.push(...page.samples);
    token = page.nextPageToken;
    say(`Found ${count(samples.length)} so far…`);
  } while (token && samples.length < PAGE_SIZE && isWanted());
  return { samples, nextPageToken: token };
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
