// The groups that discovery found, each one step from being a class.
import { nullIfNotYet } from "../api.js";
import { h, named } from "../views/dom.js";
import { counted } from "../views/format.js";
import { sampleContent } from "../views/sample.js";
import { ask, field, linesOf } from "./forms.js";
import { empty, toast } from "./states.js";

export async function groupList(classifier) {
  const found = await classifier.read("Review/DiscoverGroups").catch(nullIfNotYet);
  if (found?.groups.length) {
    return h(
      "div.columns",
      found.groups.map((group) => groupCard(classifier, group)),
    );
  }
  return h(
    "section.card",
    empty(
      "No new topic stands out",
      "A topic shows here once several unlabelled samples are about it.",
      h("a.button", { href: classifier.address("samples") }, "Go to Samples"),
    ),
  );
}

function groupCard(classifier, group) {
  const place = group.splits ? "may be a distinct part of " : "fit no class well. The nearest is ";
  return h(
    "section.card.group",
    h(
      "header",
      h("h2", { dir: "auto" }, group.terms.slice(0, 4).join(" · ") || "A group of similar samples"),
      h("p", `${counted(group.ids.length, "sample")} that ${place}`, classifier.linkTo(group.nearestClass), "."),
    ),
    h(
      "ul.examples",
      group.examples.map((sample) => h("li", sampleContent(sample))),
    ),
    h("div.tools", h("button", { type: "button", onclick: () => accept(classifier, group) }, "Make it a class…")),
  );
}

async function accept(classifier, { ids, terms }) {
  const name = h("input", { required: true, dir: "auto", value: terms[0] });
  const descriptions = h("textarea", { rows: 2, dir: "auto" });
  const isDone = await ask(
    "Make it a class",
    "Add the class",
    async () => {
      const done = await classifier.write("Review/AcceptGroup", {
        name: name.value.trim(),
        ids,
        descriptions: linesOf(descriptions.value),
      });
      toast(
        ["Added ", named(name.value.trim()), `, with ${counted(ids.length, "sample")}. It is live.`],
        done.warnings,
      );
    },
    h("p.quiet", `Its ${counted(ids.length, "sample")} will get this label.`),
    field("Name", name),
    classifier.takesDescriptions && field("Description", descriptions, "Optional."),
  );
  if (isDone) classifier.redraw();
}
