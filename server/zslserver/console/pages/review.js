// The three lists that a person reviews.
import { groupList } from "../parts/groups.js";
import { labelQueue } from "../parts/queue.js";
import { later, page, untrained } from "../parts/states.js";
import { h } from "../views/dom.js";

const UNLABELLED = {
  method: "Version/SuggestSamples",
  isEmpty: (facts) => !Number(facts.unlabeledCount),
  done: [
    "Nothing is waiting for a label",
    "Add unlabelled samples, or have the classifier keep a sample of its live traffic.",
  ],
};
const DOUBTFUL = {
  method: "Review/SuggestCorrections",
  isEmpty: (facts) => !Number(facts.trainCount),
  done: ["No label looks wrong", "A label is listed here when the samples around it disagree with it."],
};
const TABS = new Map([
  [
    "queue",
    {
      title: "To label",
      advice: "These are the samples whose labels would teach it most.",
      show: (classifier) => labelQueue(classifier, UNLABELLED),
    },
  ],
  [
    "labels",
    {
      title: "Doubtful labels",
      advice: "The other samples suggest that these labels are wrong.",
      show: (classifier) => labelQueue(classifier, DOUBTFUL),
    },
  ],
  [
    "groups",
    {
      title: "New topics",
      advice: "Groups of unlabelled samples that fit no class, or that split one.",
      show: groupList,
    },
  ],
]);

export function reviewPage(classifier, wanted) {
  if (!classifier.liveVersion) return page("Review", null, null, h("section.card", untrained(classifier)));
  const tab = TABS.get(wanted) ?? TABS.get("queue");
  const links = [...TABS].map(([key, other]) =>
    h("a", { href: classifier.address("review", key), "aria-current": other === tab && "page" }, other.title),
  );
  return page(
    "Review",
    tab.advice,
    null,
    h("nav.tabs", { "aria-label": "Lists" }, links),
    later(() => tab.show(classifier), "Looking through the samples…"),
  );
}
