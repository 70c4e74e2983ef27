// One class: its description, how it fares, and its samples. It is renamed, merged and retired here.
import { NONE_OF_THESE } from "../api.js";
import { chooseClass } from "../parts/class-chooser.js";
import { hardnessTag, outlooks, remarksOn } from "../parts/class-facts.js";
import { ask, choice, field, form, linesOf, submit } from "../parts/forms.js";
import { sampleList } from "../parts/sample-list.js";
import { empty, later, page, toast } from "../parts/states.js";
import { card, meter } from "../views/accuracy.js";
import { h, named, withCommas } from "../views/dom.js";
import { isKnown } from "../views/format.js";

export async function classPage(classifier, name) {
  const entry = (await classifier.classes()).find((other) => other.name === name);
  const all = h("a", { href: classifier.address("classes") }, "All classes");
  if (!entry) return empty("There is no such class", "It may have been renamed, merged or retired.", all);
  const actions = Object.entries({ "Rename…": rename, "Merge…": merge, "Retire…": retire }).map(([label, act]) =>
    h("button", { type: "button", onclick: () => act(classifier, name) }, label),
  );
  return page(
    named(name),
    all,
    actions,
    h(
      "div.columns",
      classifier.takesDescriptions && descriptionCard(classifier, entry),
      card(
        "How it fares",
        null,
        later(() => factsOf(classifier, entry)),
      ),
    ),
    card("Samples", null, sampleList(classifier, { label: name })),
  );
}

async function change(classifier, fields, message) {
  toast(message, remarksOn(await classifier.write("Classifier/ChangeClasses", { changes: [fields] })));
}

function descriptionCard(classifier, { name, descriptions }) {
  const input = h(
    "textarea",
    { rows: 3, required: true, dir: "auto", "aria-label": "Description" },
    descriptions.join("\n"),
  );
  async function save() {
    await change(classifier, { name, descriptions: linesOf(input.value) }, "Saved the description.");
    await classifier.redraw();
  }
  return card(
    "Description",
    "Say what belongs in it, as your customers would. One description a line.",
    form(save, input, h("div.tools", submit("Save"))),
  );
}

async function factsOf(classifier, entry) {
  const outlook = (await outlooks(classifier))(entry.name);
  const fact = (title, ...value) => [h("dt", title), h("dd", value)];
  return h(
    "dl.facts",
    fact(
      "Hardness",
      hardnessTag({ ...entry, ...outlook }),
      " ",
      h("span.quiet", entry.seen ? "on its own samples" : "known by its description"),
    ),
    isKnown(outlook.recall) && fact("Recall", meter(outlook.recall)),
    outlook.confusers.length > 0 && fact("Confused with", withCommas(outlook.confusers.map(classifier.linkTo))),
  );
}

async function rename(classifier, name) {
  const input = h("input", { required: true, dir: "auto", value: name });
  const newName = () => input.value.trim();
  const renaming = ask(
    "Rename the class",
    "Rename",
    () => change(classifier, { name, newName: newName() }, ["Renamed it to ", named(newName()), "."]),
    field("Name", input, "Programs that call this classifier get the new name at once."),
  );
  input.select();
  if (await renaming) location.replace(classifier.address("classes", newName()));
}

async function merge(classifier, name) {
  const mergeInto = await chooseClass(
    "Merge it into which class?",
    (await classifier.classNames()).filter((other) => other !== name),
  );
  if (mergeInto === null) return;
  const isDone = await ask(
    "Merge the classes?",
    "Merge",
    () => change(classifier, { name, remove: true, mergeInto }, "Merged the classes."),
    h("p", h("b", named(name)), " will no longer be an answer, and its samples go to ", h("b", named(mergeInto)), "."),
  );
  if (isDone) location.replace(classifier.address("classes", mergeInto));
}

async function retire(classifier, name) {
  const fitsNone = h("input", { type: "checkbox", checked: true });
  const remove = () =>
    change(classifier, { name, remove: true, mergeInto: fitsNone.checked ? NONE_OF_THESE : "" }, "Retired the class.");
  const isDone = await ask(
    "Retire the class?",
    "Retire",
    remove,
    h("p", h("b", named(name)), " will no longer be an answer."),
    choice(
      fitsNone,
      'Label its samples "none of these"',
      "Otherwise, texts like them will go to a neighbouring class.",
    ),
  );
  if (isDone) location.replace(classifier.address("classes"));
}
