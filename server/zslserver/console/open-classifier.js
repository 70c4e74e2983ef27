// The classifier that a page is about: its facts, its classes, and calls that name it.
import * as api from "./api.js";
import { h, named } from "./views/dom.js";

let remembered = { key: null };

export const addressOf = (name, page = "try", ...rest) =>
  `#/${["c", name, page, ...rest].map(encodeURIComponent).join("/")}`;

export class OpenClassifier {
  /** `signal` ends its reads, but never a write, when the user leaves the page. `redraw` loads the page again. */
  constructor(name, { isAdmin, signal, redraw }) {
    Object.assign(this, { name, isAdmin, signal, redraw });
  }

  async refresh() {
    this.facts = (await this.read("Classifier/GetClassifier")).classifier;
    return this;
  }

  get liveVersion() {
    return Number(this.facts.liveVersion);
  }

  get takesTexts() {
    return this.#encodes("text", "image-text");
  }

  get takesImages() {
    return this.#encodes("image", "image-text");
  }

  get takesDescriptions() {
    return Boolean(this.facts.descriptionEncoderDigest);
  }

  address(...path) {
    return addressOf(this.name, ...path);
  }

  /** A link to one of its classes. */
  linkTo = (name) => h("a", { href: this.address("classes", name) }, named(name));

  read(method, fields) {
    return api.read(method, { classifier: this.name, ...fields }, this.signal);
  }

  readAll(method, field, fields) {
    return api.readAll(method, field, { classifier: this.name, ...fields }, this.signal);
  }

  write(method, fields) {
    return api.write(method, { classifier: this.name, ...fields });
  }

  classes() {
    return this.#ofLiveVersion("classes", () => this.readAll("Classifier/ListClasses", "classes"));
  }

  /** The classes that the model was not trained on, hardest first. */
  hardness() {
    const ranked = (page) => page.ranking?.classes ?? [];
    return this.#ofLiveVersion("hardness", () => this.readAll("Version/GetHardness", ranked, { pageSize: 2000 }));
  }

  /** Metrics with each class's mistakes, or null without a version or test samples. */
  async tested(version = this.liveVersion) {
    if (!(version && Number(this.facts.testCount))) return null;
    return (
      (await this.read("Version/EvaluateVersion", { version, withMistakes: true }).catch(api.nullIfNotYet))?.metrics ??
      null
    );
  }

  async classNames() {
    return (await this.classes()).map((entry) => entry.name);
  }

  /** Once a version is live, every change of classes makes another, so its number says what is stale. */
  async #ofLiveVersion(what, load) {
    if (!this.liveVersion) return load();
    const key = JSON.stringify([this.name, this.facts.createTime, this.liveVersion]);
    if (key !== remembered.key) remembered = { key };
    return (remembered[what] ??= await load());
  }

  #encodes(...kinds) {
    const given = this.facts.encoder.split(";").map((part) => part.split(":")[0].trim());
    return Boolean(this.facts.sampleEncoderDigest) && kinds.some((kind) => given.includes(kind));
  }
}
