// What is known of each class, and what the server says about a change to one.
import { confusionsIn } from "../views/confusions.js";
import { h } from "../views/dom.js";

const MOST_CONFUSERS = 3;

/** Resolves to a function that tells how a class fares: by its test samples, or else by its description. */
export async function outlooks(classifier) {
  const [ranked, tested] = await Promise.all([classifier.hardness(), classifier.tested()]);
  const ranks = new Map(ranked.map((entry) => [entry.name, entry]));
  const scores = new Map(tested?.classes.map((entry) => [entry.name, entry]));
  return (name) => {
    const rank = ranks.get(name);
    const score = scores.get(name);
    const confusers = score ? confusionsIn([score]).map((pair) => pair.guess) : (rank?.confusers ?? []);
    return {
      hard: rank?.hard,
      hardness: rank?.score,
      recall: score?.accuracy,
      confusers: confusers.slice(0, MOST_CONFUSERS),
    };
  };
}

export function hardnessTag({ seen, hard }) {
  if (seen) return h("span.tag.good", "trained");
  return hard ? h("span.tag.warn", "hard") : h("span.tag", "untrained");
}

/** Takes ChangeClasses' reply. */
export function remarksOn({ outlooks: expected, notes, warnings }) {
  const twins = expected.filter((outlook) => outlook.duplicateOf);
  const advice = twins.map(
    ({ name, duplicateOf }) =>
      `"${name}" reads the same as "${duplicateOf}". Describe it differently, or merge the two.`,
  );
  return [...advice, ...warnings, ...notes];
}
