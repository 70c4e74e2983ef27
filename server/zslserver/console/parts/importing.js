// Imports a file into a classifier, after saying all that would change.
import { nearestName, planImport } from "../files/plan.js";
import { send } from "../files/sending.js";
import { h, named } from "../views/dom.js";
import { count, counted } from "../views/format.js";
import { fileField, samplesInWords } from "./file-field.js";
import { ask, choice } from "./forms.js";
import { toast } from "./states.js";

const MOST_LISTED = 8;

export async function importFile(classifier) {
  const hint = 'A CSV file with the headings "text" and "label". A row with no label goes to Review.';
  const allowNew = h("input", { type: "checkbox" });
  const file = fileField("File", hint, (contents) => preview(classifier, contents, allowNew));
  const bar = h("progress", { hidden: true, "aria-label": "Importing" });
  const isDone = await ask(
    "Import samples",
    "Import",
    async (cancelled) => {
      const plan = await file.value();
      if (!plan) throw new Error("Choose a file first.");
      if (plan.unknown.length && !allowNew.checked) {
        throw new Error("Nothing was imported. Mend those labels in the file, or tick the box to add them as classes.");
      }
      const classes = plan.unknown.map(({ name }) => ({ name, descriptions: [] }));
      try {
        const warnings = await send(
          classifier.name,
          { classes, samples: plan.samples },
          (value) => Object.assign(bar, { value, hidden: false }),
          cancelled,
        );
        toast(`Imported ${counted(plan.samples.length, "sample")}. The next training learns from them.`, warnings);
      } finally {
        bar.hidden = true;
      }
    },
    file,
    bar,
  );
  if (isDone) classifier.redraw();
}

async function preview(classifier, { samples }, allowNew) {
  if (!samples) throw new Error('This file has no column "text". Give it one, with a sample in each row.');
  const [names, formerNames, stored] = await Promise.all([
    classifier.classNames(),
    classifier.readAll("Classifier/ListFormerNames", "formerNames"),
    classifier.readAll("Classifier/ListSamples", "samples"),
  ]);
  const plan = planImport(samples, names, formerNames, stored);
  const { renamed, unknown, replaced, leftOut } = plan;
  const nearest = (name) => name && [". Did you mean ", h("b", named(name)), "?"];
  allowNew.checked = false;
  const shown = [
    h(
      "div.note",
      h("p", `${samplesInWords(plan.samples)}.`),
      replaced > 0 && h("p", `${count(replaced)} of them replace samples that have the same id.`),
      leftOut > 0 &&
        h("p", `${counted(leftOut, "row")} with no label will be left out, to keep the labels stored under their ids.`),
      listed(renamed, ({ name }) => [" is a former name, and goes to ", h("b", named(name)), "."]),
    ),
    unknown.length > 0 && [
      h(
        "div.note.warn",
        listed(unknown, ({ label }) => [" is not a class", nearest(nearestName(label, names)) || "."]),
      ),
      choice(allowNew, `Add ${counted(unknown.length, "new class", "new classes")}`),
    ],
  ];
  return { value: plan, shown };
}

function listed(labels, say) {
  return [
    labels
      .slice(0, MOST_LISTED)
      .map((entry) => h("p", h("b", named(entry.label)), ` (${counted(entry.rows, "row")})`, say(entry))),
    labels.length > MOST_LISTED && h("p", `And ${count(labels.length - MOST_LISTED)} more.`),
  ];
}
