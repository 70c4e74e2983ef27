// Forms, buttons and dialogs that wait for the server, and show its refusal beside what the user typed.
import { fill, h } from "../views/dom.js";
import { alertOf, toast } from "./states.js";

export const field = (label, control, hint) => h("label.field", h("span", label), control, hint && h("small", hint));

export const choice = (control, label, hint) => h("label.choice", control, h("span", label, hint && h("small", hint)));

export const submit = (label) => h("button.primary", { type: "submit" }, label);

export const linesOf = (text) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

export function form(onSubmit, ...children) {
  const problem = h("div.problem");
  const element = h("form.stack", { onsubmit }, children, problem);
  function onsubmit(event) {
    event.preventDefault();
    fill(problem);
    whileBusy(element, onSubmit, (error) => fill(problem, alertOf(error)).scrollIntoView({ block: "nearest" }));
  }
  return element;
}

export function button(label, onClick, kind = "") {
  const onclick = () => whileBusy(element, onClick, report);
  const element = h(`button${kind && `.${kind}`}`, { type: "button", onclick }, label);
  return element;
}

/** Shows a dialog until `close` is called on it, Escape is pressed, or the user leaves the page. */
export function dialog(title, ...children) {
  const element = h(
    "dialog",
    { "aria-labelledby": "dialog-title", onclose: () => element.remove() },
    h("div.stack", h("h2", { id: "dialog-title" }, title), children),
  );
  addEventListener("hashchange", () => element.close(), { once: true });
  document.body.append(element);
  element.showModal();
  return element;
}

/**
 * A dialog that closes once `onSubmit` has succeeded, and resolves to whether it did. The user may close it sooner,
 * which `onSubmit` learns from the signal that it is given.
 */
export function ask(title, verb, onSubmit, ...children) {
  const closed = new AbortController();
  const cancel = h("button", { type: "button", onclick: () => element.close() }, "Cancel");
  const element = dialog(title, form(run, children, h("div.tools.end", cancel, submit(verb))));
  let outcome = false;

  async function run() {
    const work = onSubmit(closed.signal);
    outcome = work.then(
      () => true,
      (error) => {
        if (closed.signal.aborted) report(error);
        return false;
      },
    );
    await work;
    element.close();
  }

  element.addEventListener("close", () => closed.abort());
  return new Promise((resolve) => element.addEventListener("close", () => resolve(outcome)));
}

export function report(error) {
  if (error.name !== "AbortError") toast("That did not work.", [error.message]);
}

// A busy control is not disabled, since it would lose the keyboard's focus.
async function whileBusy(element, work, onError) {
  if (element.ariaBusy) return;
  element.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    if (error.name !== "AbortError") onError(error);
  } finally {
    element.ariaBusy = null;
  }
}
