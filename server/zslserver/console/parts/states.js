// What stands in a page when there is nothing to show, not yet, or an error.
import { reworded } from "../api.js";
import { fill, h } from "../views/dom.js";

const TOAST_MILLISECONDS = 6000;

export const loading = (what = "Loading…") => h("p.loading", { role: "status" }, what);

export const empty = (title, advice, ...actions) =>
  h("div.empty", h("h2", title), h("p", advice), actions.some(Boolean) && h("div.tools", actions));

export const alertOf = (error) => h("p.note.bad", { role: "alert" }, error.message);

export const warningsOf = (sentences) => sentences.map((sentence) => h("p.note.warn", reworded(sentence)));

export function failure(error, retry, ...actions) {
  return h(
    "div.empty",
    { role: "alert" },
    h("h2", "That did not work"),
    h("p", error.message),
    h("div.tools", h("button", { type: "button", onclick: retry }, "Try again"), actions),
  );
}

export function untrained(classifier) {
  return empty(
    "Nothing is trained yet",
    "This page needs a live version.",
    classifier.isAdmin && h("a.button.primary", { href: classifier.address("versions") }, "Go to Training"),
  );
}

/** A part of a page that loads by itself, so that the rest need not wait for it. `make` may say how far it is. */
export function later(make, what) {
  const holder = h("div.stack");
  async function load() {
    const status = loading(what);
    fill(holder, status);
    try {
      fill(holder, await make((words) => fill(status, words)));
    } catch (error) {
      fill(holder, failure(error, load));
    }
  }
  load();
  return Object.assign(holder, { reload: load });
}

export function page(title, advice, actions, ...content) {
  return h(
    "div.stack.page",
    h("header", h("div", h("h1", title), advice && h("p", advice)), actions && h("div.tools", actions)),
    content,
  );
}

/** Says what was done. With warnings, it stays until it is dismissed. */
export function toast(message, warnings = []) {
  const dismiss = h("button", { type: "button", "aria-label": "Dismiss", onclick: () => element.remove() }, "×");
  const element = h(
    "div.toast",
    h(
      "div",
      h("p", message),
      warnings.map((warning) => h("p.warning", reworded(warning))),
    ),
    dismiss,
  );
  fill(document.getElementById("toasts"), element);
  if (!warnings.length) setTimeout(() => element.remove(), TOAST_MILLISECONDS);
}
