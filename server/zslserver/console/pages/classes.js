// Lists the classes, with how hard each is and what it is confused with.
import { hardnessTag, outlooks, remarksOn } from "../parts/class-facts.js";
import { ask, field, linesOf } from "../parts/forms.js";
import { alertOf, empty, page, toast } from "../parts/states.js";
import { meter } from "../views/accuracy.js";
import { fill, h, named, withCommas } from "../views/dom.js";
import { counted } from "../views/format.js";
import { table } from "../views/table.js";

export async function classesPage(classifier) {
  const classes = await classifier.classes();
  const add =
    classifier.takesDescriptions &&
    h("button.primary", { type: "button", onclick: () => addClass(classifier) }, "Add a class");
  if (!classes.length) {
    const advice = classifier.takesDescriptions
      ? "A class needs only a name."
      : "This classifier takes vectors. Add its classes with zsl register.";
    return page("Classes", null, null, h("section.card", empty("There is no class yet", advice, add)));
  }
  const rows = classes.map((entry) => ({ ...entry, confusers: [] }));
  const status = h("div.problem");
  const list = table({
    columns: columnsOf(classifier),
    rows,
    search: { label: "Find a class", text: (row) => [row.name, ...row.descriptions].join("\n") },
  });
  // Ranking thousands of classes takes seconds, so the list does not wait for it.
  outlooks(classifier).then(
    (outlookOf) => {
      rows.forEach((row) => Object.assign(row, outlookOf(row.name)));
      list.redraw();
    },
    (error) => fill(status, alertOf(error)),
  );
  const advice = `${counted(classes.length, "class", "classes")}. A hard one lies close to another: describe it better, or label a few samples.`;
  return page("Classes", advice, add, status, h("section.card.classes", list));
}

function columnsOf(classifier) {
  return [
    {
      title: "Class",
      key: (row) => row.name,
      cell: (row) => [
        h("span.strong", classifier.linkTo(row.name)),
        h("small.clipped", { dir: "auto" }, row.descriptions.join(" · ")),
      ],
    },
    { title: "Hardness", number: true, key: (row) => row.hardness, cell: hardnessTag },
    Number(classifier.facts.testCount) > 0 && {
      title: "Recall",
      number: true,
      optional: true,
      key: (row) => row.recall,
      cell: (row) => meter(row.recall),
    },
    { title: "Confused with", optional: true, cell: (row) => h("span.quiet", withCommas(row.confusers.map(named))) },
  ].filter(Boolean);
}

async function addClass(classifier) {
  const name = h("input", { required: true, dir: "auto" });
  const descriptions = h("textarea", { rows: 3, dir: "auto" });
  const isDone = await ask(
    "Add a class",
    "Add",
    async () => {
      const change = { name: name.value.trim(), create: true, descriptions: linesOf(descriptions.value) };
      const done = await classifier.write("Classifier/ChangeClasses", { changes: [change] });
      toast(["Added ", named(change.name), Number(done.version) ? ". It is live." : "."], remarksOn(done));
    },
    field("Name", name),
    field(
      "Description",
      descriptions,
      "Optional. Say what belongs in it, as your customers would. One description a line.",
    ),
  );
  if (isDone) classifier.redraw();
}
