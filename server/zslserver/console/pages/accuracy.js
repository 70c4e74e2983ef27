// How good a version is, and the precision that it routes at.
import { button, form, submit } from "../parts/forms.js";
import { later, page, toast, untrained } from "../parts/states.js";
import { accuracyView } from "../views/accuracy.js";
import { h } from "../views/dom.js";
import { percent } from "../views/format.js";

const MISTAKES_SHOWN = 20;
const USUAL_PRECISION = 0.95;

export async function accuracyPage(classifier, number = classifier.liveVersion) {
  if (!number) return page("Accuracy", null, null, h("section.card", untrained(classifier)));
  const { version } = await classifier.read("Version/GetVersion", { version: number });
  const scores = later(() => scoresOf(classifier, version), "Scoring it…");
  return page("Accuracy", `Version ${version.number}, which is ${version.live ? "live" : "not live"}.`, null, scores);
}

async function scoresOf(classifier, { number: version, live, expectedMetrics: expected }) {
  const [tested, { report: routing }] = await Promise.all([
    classifier.tested(version),
    classifier.read("Version/GetRouting", { version }),
  ]);
  const mistakesOf = async (label, guess) =>
    (await classifier.read("Review/ListMistakes", { version, label, guess, pageSize: MISTAKES_SHOWN })).mistakes;
  const routingControl = live && routingForm(classifier, routing.routing);
  const addTests = h("a", { href: classifier.address("samples") }, "add test samples");
  return [
    accuracyView({ tested, expected, routing, mistakesOf, routingControl, classLink: classifier.linkTo }),
    !tested && h("p.note", "To see which classes are confused, ", addTests, "."),
  ];
}

function routingForm(classifier, routing) {
  const value = Number((100 * (routing?.precision ?? USUAL_PRECISION)).toFixed(4));
  const wanted = h("input.short", { type: "number", min: 1, max: 99.99, step: "any", required: true, value });
  async function route(precision) {
    const { report } = await classifier.write("Version/SetRouting", { precision });
    toast(
      report.routing
        ? `It now keeps about ${percent(100 * report.routing.coverage, 0)}, and rejects the rest.`
        : "Routing is off.",
    );
    await classifier.redraw();
  }
  return form(
    () => route(Number((wanted.valueAsNumber / 100).toFixed(6))),
    h(
      "div.tools",
      h("label.tools", "Aim for a precision of", wanted, "%"),
      submit("Route"),
      routing && button("Turn off", () => route(0)),
    ),
  );
}
