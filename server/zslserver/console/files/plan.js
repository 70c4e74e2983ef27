// Works out all that importing samples would change, before anything is sent.
import { NONE_OF_THESE } from "../api.js";
import { canonical, folded } from "./csv.js";

const LEAST_LIKENESS = 0.5;

/**
 * Takes the classifier's class names, its FormerNames, and its stored Samples. A label may differ from a name in letter
 * case and spacing. Returns the samples under today's names, with what was `renamed` and what is `unknown`.
 */
export function planImport(samples, names = [], formerNames = [], stored = []) {
  const exact = new Set([...names, NONE_OF_THESE]);
  const alike = Map.groupBy(exact, folded);
  const successors = new Map(
    formerNames.filter((former) => former.currentName).map((former) => [folded(former.name), former.currentName]),
  );
  const renamed = new Map();
  const unknown = new Map(); // each by the folded label

  function resolve(label) {
    const key = folded(label);
    const matches = alike.get(key) ?? [];
    if (!label || exact.has(label)) return label;
    const same = matches.find((name) => canonical(name) === canonical(label));
    if (same) return same;
    if (matches.length > 1) {
      throw new Error(`The label "${label}" could be "${matches[0]}" or "${matches[1]}". Write it as one of them.`);
    }
    if (matches.length) return matches[0];
    const tally = successors.has(key) ? renamed : unknown;
    if (!tally.has(key)) tally.set(key, { label, name: successors.get(key) ?? label, rows: 0 });
    tally.get(key).rows += 1;
    return tally.get(key).name;
  }

  const labels = new Map(stored.map((sample) => [sample.id, sample.label]));
  const kept = samples.filter((sample) => sample.label || !labels.get(sample.id)); // an empty cell takes no label away
  return {
    samples: kept.map((sample) => ({ ...sample, label: resolve(sample.label) })),
    renamed: [...renamed.values()],
    unknown: [...unknown.values()],
    replaced: kept.filter((sample) => labels.has(sample.id)).length,
    leftOut: samples.length - kept.length,
  };
}

/** The name that shares most pairs of letters with this label, if any shares many. */
export function nearestName(label, names) {
  const pairsIn = (text) => new Set([...text].map((letter, at, letters) => (letters[at - 1] ?? " ") + letter));
  const wanted = pairsIn(folded(label));
  let best = { likeness: LEAST_LIKENESS };
  for (const name of names) {
    const pairs = pairsIn(folded(name));
    const shared = [...pairs].filter((pair) => wanted.has(pair)).length;
    const likeness = (2 * shared) / (pairs.size + wanted.size);
    if (likeness > best.likeness) best = { likeness, name };
  }
  return best.name;
}
