// Labels samples one at a time, with a key for each answer. The next one shows at once, while answers are saved in order.
import { NONE_OF_THESE, newId, nullIfNotYet } from "../api.js";
import { fill, h, named } from "../views/dom.js";
import { count, percent } from "../views/format.js";
import { sampleContent } from "../views/sample.js";
import { chooseClass } from "./class-chooser.js";
import { report } from "./forms.js";
import { empty, failure, loading, toast } from "./states.js";

const BATCH = 20;
const MOST_SUGGESTIONS = 1000;

/** `source` has the RPC that suggests samples, and what to say when it has none. */
export async function labelQueue(classifier, source) {
  const queue = new Queue(classifier, source);
  if (!source.isEmpty(classifier.facts)) await queue.load();
  queue.draw();
  return queue.element;
}

class Queue {
  element = h("section.card.queue", { tabindex: -1 });
  waiting = [];
  answered = []; // { sample, label }, with no label for one that was skipped
  saving = Promise.resolve();
  unsaved = 0;
  undoGroup = newId(); // one sitting is one labelling, for Undo
  keys = new Map();

  constructor(classifier, source) {
    Object.assign(this, { classifier, source });
    addEventListener("keydown", (event) => this.onKey(event), { signal: classifier.signal });
    addEventListener("beforeunload", (event) => this.unsaved && event.preventDefault(), { signal: classifier.signal });
  }

  async load() {
    await this.saving;
    const passed = new Set(this.answered.map(({ sample }) => sample.id));
    const skipped = this.answered.filter(({ label }) => label === undefined).length;
    const request = { count: Math.min(BATCH + skipped, MOST_SUGGESTIONS), withContent: true };
    const reply = await this.classifier.read(this.source.method, request).catch(nullIfNotYet);
    this.waiting = reply?.suggestions.filter((sample) => !passed.has(sample.id)) ?? [];
  }

  async advance() {
    this.keys.clear();
    try {
      if (!this.waiting.length) {
        fill(this.element, loading("Choosing the next samples…"));
        await this.load();
      }
      this.draw();
    } catch (error) {
      fill(
        this.element,
        failure(error, () => this.advance()),
      );
    }
    if (document.activeElement === document.body) this.element.focus({ preventScroll: true });
  }

  /** `label` is undefined to skip. */
  answer(label) {
    const entry = { sample: this.waiting.shift(), label };
    const { id } = entry.sample;
    this.answered.push(entry);
    const takeBack = () => {
      this.answered = this.answered.filter((other) => other !== entry);
      this.waiting = [entry.sample, ...this.waiting.filter((sample) => sample !== entry.sample)];
    };
    if (label === entry.sample.label) this.save("Review/ConfirmLabels", { ids: [id] }, takeBack);
    else if (label !== undefined) this.saveLabel(id, label, takeBack);
    this.advance();
  }

  back() {
    const { sample, label } = this.answered.pop();
    this.waiting.unshift(sample);
    if (label !== undefined && label !== sample.label) this.saveLabel(sample.id, sample.label);
    this.advance();
  }

  saveLabel(id, label, onFailure) {
    const change = label ? { id, label } : { id, unlabel: true };
    this.save("Classifier/ChangeSamples", { changes: [change], undoGroup: this.undoGroup }, onFailure);
  }

  save(method, fields, onFailure) {
    this.unsaved += 1;
    this.saving = this.saving
      .then(() => this.classifier.write(method, fields))
      .catch((error) => {
        onFailure?.();
        toast("An answer was not saved.", [error.message]);
        this.draw();
      })
      .finally(() => {
        this.unsaved -= 1;
        this.drawTally();
      });
  }

  async chooseOther() {
    const [sample] = this.waiting;
    const label = await chooseClass("Which class is it?", (this.names ??= await this.classifier.classNames()));
    if (label !== null && sample === this.waiting[0]) this.answer(label);
  }

  onKey(event) {
    const act = this.keys.get(event.key.toLowerCase());
    if (
      !act ||
      event.repeat ||
      event.ctrlKey ||
      event.metaKey ||
      event.altKey ||
      document.querySelector("dialog[open]")
    ) {
      return;
    }
    event.preventDefault();
    act();
  }

  keyed(key, act, selector, ...content) {
    this.keys.set(key, act);
    return h(
      selector,
      { type: "button", onclick: act, "aria-keyshortcuts": key },
      h("kbd", { "aria-hidden": "true" }, key.toUpperCase()),
      content,
    );
  }

  draw() {
    const [sample] = this.waiting;
    this.keys.clear();
    this.tally = h("span.quiet", { role: "status" });
    const back = this.answered.length > 0 && this.keyed("b", () => this.back(), "button", "Back");
    const samples = h("a.button", { href: this.classifier.address("samples") }, "Go to Samples");
    fill(this.element, sample ? this.question(sample, back) : empty(...this.source.done, back, samples), this.tally);
    this.drawTally();
  }

  question(sample, back) {
    const guesses = sample.guesses
      .filter(({ name }) => name !== sample.label)
      .map(({ name, probability }, at) =>
        this.keyed(
          `${at + 1}`,
          () => this.answer(name),
          "button.guess",
          named(name),
          h("span.number.quiet", percent(100 * probability, 0)),
        ),
      );
    const other = () => this.chooseOther().catch(report);
    return [
      h("div.question", { "aria-live": "polite" }, sampleContent(sample)),
      h(
        "div.guesses",
        sample.label &&
          this.keyed(
            "k",
            () => this.answer(sample.label),
            "button.guess",
            h("span", "Keep ", named(sample.label)),
            h("span.number.quiet", "its label now"),
          ),
        guesses,
      ),
      h(
        "div.tools",
        this.keyed("o", other, "button", "Other class…"),
        this.keyed("n", () => this.answer(NONE_OF_THESE), "button", "None of these"),
        this.keyed("s", () => this.answer(undefined), "button", "Skip"),
        back,
      ),
    ];
  }

  drawTally() {
    const labelled = this.answered.filter(({ label }) => label !== undefined).length;
    fill(this.tally, labelled > 0 && `${count(labelled)} labelled. ${this.unsaved ? "Saving…" : "All saved."}`);
  }
}
