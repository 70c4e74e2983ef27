// Classifies one text, photograph or vector, and takes a correction of the answer.
import { NONE_OF_THESE, classify } from "../api.js";
import { chooseClass } from "../parts/class-chooser.js";
import { button, field, form, submit } from "../parts/forms.js";
import { empty, page, toast, untrained, warningsOf } from "../parts/states.js";
import { fill, h, named } from "../views/dom.js";
import { count, percent } from "../views/format.js";

const SHOWN_CLASSES = 5;

export function tryPage(classifier) {
  if (!classifier.liveVersion) return page("Try", null, null, h("section.card", untrained(classifier)));
  const answer = h(
    "section.card",
    { "aria-live": "polite" },
    empty("No answer yet", "The likeliest classes will appear here."),
  );
  const inputs = [classifier.takesTexts && textInput, classifier.takesImages && photoInput].filter(Boolean);
  let latest;

  /** A row has the same content twice: `http` as the classify route takes it, and `rpc` as Correct does. */
  async function show(row, version = 0) {
    latest = row;
    const reply = await classify(classifier.name, { ...row.http, top_k: SHOWN_CLASSES, min_version: version });
    if (row === latest) fill(answer, answerOf(reply, classifier.isAdmin && corrector(classifier, row, show)));
  }

  const advice = `See what the live version answers${classifier.isAdmin ? ", and correct it if it is wrong" : ""}.`;
  return page(
    "Try",
    advice,
    null,
    h(
      "div.columns.top",
      h(
        "section.card",
        (inputs.length ? inputs : [vectorInput]).map((input) => input(show, classifier)),
      ),
      answer,
    ),
  );
}

function textInput(show) {
  return typedInput("Text", "Type or paste a text, such as a ticket", (text) =>
    show({ http: { texts: [text] }, rpc: { texts: [text] } }),
  );
}

function vectorInput(show, classifier) {
  return typedInput(
    "Vector",
    `This classifier takes vectors. Paste ${count(classifier.facts.featureWidth)} numbers.`,
    (text) => {
      const words = text.split(/[\s,;[\]]+/).filter(Boolean);
      const values = words.map(Number);
      const wrong = words.find((_, at) => !Number.isFinite(values[at]));
      if (wrong) {
        throw new Error(`"${wrong.slice(0, 40)}" is not a number. Give numbers with commas or spaces between them.`);
      }
      const data = btoa(String.fromCharCode(...new Uint8Array(Float32Array.from(values).buffer)));
      return show({ http: { features: [values] }, rpc: { features: { rows: 1, columns: values.length, data } } });
    },
  );
}

function typedInput(label, placeholder, onText) {
  const input = h("textarea", { rows: 5, required: true, dir: "auto", placeholder, "data-focus": true, onkeydown });
  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    input.form.requestSubmit();
  }
  return form(
    () => onText(input.value),
    field(label, input),
    h("div.tools", submit("Classify"), h("small.optional", "or press ", h("kbd", "Enter"))),
  );
}

function photoInput(show) {
  const input = h("input", {
    type: "file",
    accept: "image/*",
    onchange: () => input.files.length && input.form.requestSubmit(),
  });
  const preview = h("div.preview");
  return form(
    async () => {
      const address = await dataAddress(input.files[0]);
      const images = [address.slice(address.indexOf(",") + 1)];
      fill(preview);
      await show({ http: { images }, rpc: { images } });
      fill(preview, h("img.photo", { src: address, alt: "The chosen photograph" }));
    },
    field("Photograph", input),
    preview,
  );
}

function dataAddress(file) {
  return new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), {
      onload: () => resolve(reader.result),
      onerror: () => reject(reader.error),
    });
    reader.readAsDataURL(file);
  });
}

/** A correction is stored, and then the row is classified again. */
function corrector(classifier, row, show) {
  async function correct(label) {
    const done = await classifier.write("Inference/Correct", { ...row.rpc, labels: [label] });
    await show(row, Number(done.version));
    toast(
      label === NONE_OF_THESE ? "Saved. It now comes back rejected." : ["Saved. It now gets ", named(label), "."],
      done.warnings,
    );
    document.querySelector("[data-focus]")?.focus();
  }
  async function chooseAndCorrect() {
    const label = await chooseClass("Which class is right?", await classifier.classNames());
    if (label !== null) await correct(label);
  }
  return { correct, chooseAndCorrect };
}

function answerOf({ version, results: [result], warnings }, corrector) {
  const verdict = result.rejected ? "Rejected: for a person to decide" : named(result.label);
  const source = `Version ${version} answers${result.corrected ? ", from a correction" : ""}`;
  const candidates = result.top.map(({ label, probability }) =>
    h(
      "li",
      { "--share": `${100 * probability}%` },
      h("div", named(label), h("span.number", percent(100 * probability))),
      corrector &&
        Object.assign(
          button("This one", () => corrector.correct(label), "small"),
          { ariaLabel: `This one is right: ${label}` },
        ),
    ),
  );
  return [
    h("header", h("p", source), h("h2.verdict", verdict)),
    warningsOf(warnings),
    h("ol.candidates", candidates),
    corrector &&
      h(
        "div.tools",
        button("Another class…", corrector.chooseAndCorrect),
        button("None of these", () => corrector.correct(NONE_OF_THESE)),
      ),
  ];
}
