// Goes from a list of names, or a file, to a live classifier.
import { read, sleep, write } from "../api.js";
import { classesTyped } from "../files/contents.js";
import { planImport } from "../files/plan.js";
import { send } from "../files/sending.js";
import { addressOf } from "../open-classifier.js";
import { fileField, samplesInWords } from "../parts/file-field.js";
import { choice, field, form, submit } from "../parts/forms.js";
import { page, toast } from "../parts/states.js";
import { followJob, progressInWords } from "../parts/training.js";
import { fill, h, named, withCommas } from "../views/dom.js";
import { counted } from "../views/format.js";

const MOST_NAMED = 12;
const PAUSE_MILLISECONDS = 500;
const EXAMPLE = "billing\ndelivery: a parcel is late or missing\nlogin";

export function createPage(signal) {
  const name = h("input", { required: true, dir: "auto", placeholder: "tickets", "data-focus": true });
  const [texts, photos] = [true, false].map((checked) => h("input", { type: "radio", name: "kind", checked }));
  const typed = h("textarea", { rows: 6, dir: "auto", placeholder: EXAMPLE });
  const file = fileField(
    "Or a CSV file",
    'Labelled texts, headed "text" and "label"; or classes, headed "name" and "description".',
    preview,
  );
  const bar = h("progress", { "aria-label": "Progress" });
  const stage = h("p.quiet", { role: "status" });
  const progress = h("div.stack", { hidden: true }, bar, stage);

  function show(words, fraction = 0) {
    progress.hidden = false;
    bar.value = fraction;
    fill(stage, words);
  }

  async function create() {
    const fromFile = (await file.value()) ?? { classes: [], samples: [] };
    const byName = new Map([...fromFile.classes, ...classesTyped(typed.value)].map((entry) => [entry.name, entry]));
    if (!byName.size) throw new Error("There are no classes. Type their names, or choose a file that has labels.");
    try {
      await build(
        name.value.trim(),
        photos.checked ? "image-text" : "text",
        { ...fromFile, classes: [...byName.values()] },
        show,
        signal,
      );
    } finally {
      progress.hidden = true;
    }
  }

  return h(
    "div.form-page",
    page(
      "New classifier",
      "The names of your classes are enough. Labelled samples make it better.",
      null,
      h(
        "section.card",
        form(
          create,
          field("Name", name),
          h(
            "fieldset",
            h("legend", "What it sorts"),
            h("div.choices", choice(texts, "Texts"), choice(photos, "Photographs")),
          ),
          field("Classes", typed, "One a line. After a colon, you may describe it."),
          file,
          h("div.tools", submit("Create"), h("a.button", { href: "#/" }, "Cancel")),
          progress,
        ),
      ),
    ),
  );
}

function preview(contents) {
  const { samples, unknown } = planImport(contents.samples ?? []);
  const classes = contents.classes ?? unknown.map(({ name }) => ({ name, descriptions: [] }));
  const shown = h(
    "div.note",
    samples.length > 0 && h("p", `${samplesInWords(samples)}.`),
    h(
      "p",
      counted(classes.length, "class", "classes"),
      classes.length > 0 && ": ",
      withCommas(classes.slice(0, MOST_NAMED).map(({ name }) => named(name))),
      classes.length > MOST_NAMED ? ", …" : ".",
    ),
  );
  return { value: { classes, samples }, shown };
}

async function build(classifier, kind, contents, show, signal) {
  await prepareEncoder(kind, show, signal);
  await write("Classifier/CreateClassifier", { classifier: { name: classifier, encoder: kind, guarded: true } });
  let job;
  let warnings;
  try {
    warnings = await send(
      classifier,
      contents,
      (fraction) => show("Reading the classes and samples. Keep this page open.", fraction),
      signal,
    );
    ({ job } = await write("Job/SubmitJob", { classifier }));
  } catch (error) {
    await write("Classifier/DeleteClassifier", { classifier });
    throw error.cause ?? error;
  }
  job = await followJob(job, (update) => show(progressInWords(update), update.fraction), signal);
  if (job.state === "SUCCEEDED") toast([named(classifier), " is live."], warnings);
  location.hash = addressOf(classifier, job.state === "SUCCEEDED" ? "try" : "versions");
}

async function prepareEncoder(kind, show, signal) {
  let { encoder } = await read("Encoder/PrepareEncoder", { kind }, signal);
  while (encoder.state === "PREPARING") {
    show(
      encoder.waitingReason
        ? `Waiting: ${encoder.waitingReason}`
        : "Fetching the model. Only the first time takes a while.",
    );
    await sleep(PAUSE_MILLISECONDS);
    ({ encoder } = await read("Encoder/GetEncoder", { id: encoder.id }, signal));
  }
  if (encoder.state === "FAILED") throw new Error(`The server could not prepare its model: ${encoder.error}`);
}
