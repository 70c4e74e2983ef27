// Shows the page that the address names, as far as the key allows.
import { apiKey, read } from "./api.js";
import { OpenClassifier } from "./open-classifier.js";
import { accuracyPage } from "./pages/accuracy.js";
import { classPage } from "./pages/class.js";
import { classesPage } from "./pages/classes.js";
import { createPage } from "./pages/create.js";
import { homePage, namePage } from "./pages/home.js";
import { keyPage } from "./pages/key.js";
import { reviewPage } from "./pages/review.js";
import { samplesPage } from "./pages/samples.js";
import { tryPage } from "./pages/try.js";
import { versionsPage } from "./pages/versions.js";
import { empty, failure, loading } from "./parts/states.js";
import { drawSidebar } from "./sidebar.js";
import { fill, h } from "./views/dom.js";

const PAGES = new Map([
  ["try", tryPage],
  ["classes", (classifier, name) => (name ? classPage(classifier, name) : classesPage(classifier))],
  ["review", reviewPage],
  ["samples", samplesPage],
  ["versions", versionsPage],
  ["accuracy", accuracyPage],
]);

const main = document.querySelector("main");
let role = null;
let visit = new AbortController();

/** No RPC tells a key's role, but only an admin may list the classifiers. */
async function findRole() {
  try {
    await read("Classifier/ListClassifiers", { pageSize: 1 });
    return "admin";
  } catch (error) {
    if (error.code === "permission_denied" && apiKey.get()) return "classify";
    throw error;
  }
}

async function pageAt([top, name, section = "try", detail], signal) {
  role ??= await findRole();
  const isAdmin = role === "admin";
  const isOpen = top === "c" && name;
  signal.throwIfAborted();
  drawSidebar({ name: isOpen && name, section, isAdmin });
  if (!isOpen) return !isAdmin ? namePage() : top === "new" ? createPage(signal) : homePage(signal);
  if (!PAGES.has(section)) return empty("There is no such page", "Choose one from the menu.");
  if (!isAdmin && section !== "try") {
    return empty("This key may only classify", "This page needs a key with the role admin.");
  }
  return PAGES.get(section)(await new OpenClassifier(name, { isAdmin, signal, redraw }).refresh(), detail);
}

function beginVisit() {
  visit.abort();
  visit = new AbortController();
  return visit.signal;
}

async function show({ isNew }) {
  const signal = beginVisit();
  if (isNew) fill(main, loading());
  try {
    const page = await pageAt(location.hash.split("/").slice(1).map(decodeURIComponent), signal);
    if (!signal.aborted) present(page, isNew);
  } catch (error) {
    if (signal.aborted) return;
    present(
      failure(error, () => show({ isNew }), h("a.button", { href: "#/" }, "All classifiers")),
      isNew,
    );
  }
}

function present(page, isNew) {
  fill(main, page);
  document.title = [main.querySelector("h1")?.textContent, "zslengine"].filter(Boolean).join(" · ");
  if (isNew) scrollTo(0, 0);
  (main.querySelector("[data-focus]") ?? main).focus({ preventScroll: true });
}

function redraw() {
  return show({ isNew: false });
}

addEventListener("hashchange", () => show({ isNew: true }));
addEventListener("keyrefused", () => {
  const wasRefused = Boolean(apiKey.get());
  beginVisit();
  document.querySelector("dialog")?.close();
  apiKey.forget();
  role = null;
  drawSidebar({});
  present(
    keyPage(wasRefused, () => show({ isNew: true })),
    true,
  );
});
show({ isNew: true });
