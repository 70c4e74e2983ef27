// Chooses a classifier.
import { readAll } from "../api.js";
import { addressOf } from "../open-classifier.js";
import { field, form, submit } from "../parts/forms.js";
import { empty, page } from "../parts/states.js";
import { h, named } from "../views/dom.js";
import { count } from "../views/format.js";
import { table } from "../views/table.js";

const labelled = (entry) => Number(entry.trainCount) + Number(entry.testCount);
const counting = (title, key, optional) => ({ title, key, optional, number: true, cell: (entry) => count(key(entry)) });

export async function homePage(signal) {
  const classifiers = await readAll("Classifier/ListClassifiers", "classifiers", {}, signal);
  const create = h("a.button.primary", { href: "#/new" }, "New classifier");
  if (!classifiers.length) {
    const advice =
      "A classifier sorts texts or photographs into your classes. A list of their names is enough to start.";
    return page("Classifiers", null, null, h("section.card", empty("There is no classifier yet", advice, create)));
  }
  const columns = [
    {
      title: "Name",
      key: (entry) => entry.name,
      cell: (entry) => h("a.strong", { href: addressOf(entry.name) }, named(entry.name)),
    },
    {
      title: "Serving",
      cell: (entry) =>
        Number(entry.liveVersion) ? h("span.tag.good", `version ${entry.liveVersion}`) : h("span.tag", "not trained"),
    },
    counting("Classes", (entry) => entry.classCount),
    counting("Labelled samples", labelled, true),
    counting("Unlabelled", (entry) => Number(entry.unlabeledCount), true),
  ];
  const search = { label: "Find a classifier", text: (entry) => entry.name };
  return page("Classifiers", null, create, h("section.card", table({ columns, rows: classifiers, search })));
}

/** For a key that may classify, and so may not list the classifiers. */
export function namePage() {
  const input = h("input", { required: true, "data-focus": true });
  return h(
    "section.card.narrow",
    h("h1", "Try a classifier"),
    form(
      () => (location.hash = addressOf(input.value.trim())),
      field(
        "Its name",
        input,
        "This key may only classify. To list or change classifiers, sign in with an admin's key.",
      ),
      submit("Open"),
    ),
  );
}
