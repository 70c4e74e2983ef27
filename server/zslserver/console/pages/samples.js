// The stored samples: browsing, importing, undoing, and the settings that guard and feed them.
import { NONE_OF_THESE } from "../api.js";
import { chooseClass } from "../parts/class-chooser.js";
import { ask, button, choice, form, submit } from "../parts/forms.js";
import { importFile } from "../parts/importing.js";
import { sampleList } from "../parts/sample-list.js";
import { empty, page, toast, warningsOf } from "../parts/states.js";
import { card, figure } from "../views/accuracy.js";
import { fill, h, named, withCommas } from "../views/dom.js";
import { count, counted } from "../views/format.js";

const SPLITS = {
  SPLIT_UNSPECIFIED: "All samples",
  SPLIT_TRAIN: "To train on",
  SPLIT_TEST: "To test with",
  SPLIT_UNLABELED: "Unlabelled",
};
const USUAL_TRAFFIC_ROWS = 2000;

export function samplesPage(classifier) {
  const { trainCount, testCount, unlabeledCount } = classifier.facts;
  const actions = [
    button("Undo…", () => undo(classifier)),
    classifier.takesTexts &&
      h("button.primary", { type: "button", onclick: () => importFile(classifier) }, "Import a CSV file"),
  ];
  const advice = `Labelled samples make it more accurate. ${classifier.takesTexts ? "Import a file of them" : "Add them with zsl import"}, or correct its answers.`;
  const figures = h(
    "dl.figures",
    figure(SPLITS.SPLIT_TRAIN, count(trainCount), "labelled, and learned from"),
    figure(SPLITS.SPLIT_TEST, count(testCount), "labelled, to measure accuracy"),
    figure(
      SPLITS.SPLIT_UNLABELED,
      count(unlabeledCount),
      h("a", { href: classifier.address("review") }, "waiting for review"),
    ),
  );
  const hasAny = [trainCount, testCount, unlabeledCount].some(Number);
  return page(
    "Samples",
    "What it learns from, and is measured on.",
    actions,
    hasAny ? [figures, browser(classifier)] : h("section.card", empty("There is no sample yet", advice)),
    settings(classifier),
  );
}

function browser(classifier) {
  const words = h("input", {
    type: "search",
    placeholder: "Find a sample",
    "aria-label": "Find a sample",
    onchange: draw,
    oninput: () => words.value || draw(),
  });
  const list = h("div");
  const split = h(
    "select",
    { "aria-label": "Which samples", onchange: draw },
    Object.entries(SPLITS).map(([value, title]) => h("option", { value }, title)),
  );
  const byClass = button("Any class", async () => {
    label = (await chooseClass("Show which class?", [...(await classifier.classNames()), NONE_OF_THESE])) ?? "";
    fill(byClass, label ? named(label) : "Any class");
    draw();
  });
  let label = "";
  function draw() {
    fill(list, sampleList(classifier, { split: split.value, label }, words.value.trim()));
  }
  draw();
  return h("section.card", h("div.tools", words, split, byClass), list);
}

async function undo(classifier) {
  const step = await classifier.read("Classifier/Undo", { dryRun: true });
  const effects = [
    Number(step.removedCount) > 0 && `${counted(step.removedCount, "sample")} will be removed.`,
    Number(step.restoredCount) > 0 && `${counted(step.restoredCount, "replaced sample")} will come back.`,
    Number(step.relabeledCount) > 0 && `${counted(step.relabeledCount, "label")} will be taken back.`,
    step.removedClasses.length > 0 && [
      "These classes will be removed: ",
      withCommas(step.removedClasses.map(named)),
      ".",
    ],
  ];
  const isDone = await ask(
    `Undo the last ${step.kind}?`,
    "Undo",
    async () => {
      toast(`The last ${step.kind} is undone.`, (await classifier.write("Classifier/Undo")).warnings);
    },
    h("p.quiet", `It was made on ${new Date(step.stepTime).toLocaleString()}.`),
    effects.filter(Boolean).map((effect) => h("p", effect)),
    warningsOf(step.warnings),
  );
  if (isDone) classifier.redraw();
}

function settings(classifier) {
  const { guarded, trafficSampleSize } = classifier.facts;
  const size = trafficSampleSize || USUAL_TRAFFIC_ROWS;
  const guards = h("input", { type: "checkbox", checked: guarded });
  const traffic = h("input", { type: "checkbox", checked: trafficSampleSize > 0 });
  async function save() {
    await classifier.write("Classifier/UpdateClassifier", {
      guarded: guards.checked,
      trafficSampleSize: traffic.checked ? size : 0,
    });
    toast("Saved the settings.");
  }
  return card(
    "Settings",
    null,
    form(
      save,
      choice(
        guards,
        "Guard against accidents",
        "A former name finds its class, an unknown label is refused, and a clearly worse model is held back.",
      ),
      choice(
        traffic,
        "Keep a sample of live traffic",
        `Up to ${count(size)} of the rows that it classifies are stored, unlabelled, for review.`,
      ),
      h("div.tools", submit("Save")),
    ),
  );
}
