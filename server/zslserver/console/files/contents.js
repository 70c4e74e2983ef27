// What a file holds: classes, or texts with their labels. The headings are those that `zsl` knows.
import { canonical, decode, firstCells, folded, readTable } from "./csv.js";

const HEADINGS = {
  text: ["text"],
  label: ["label", "class"],
  name: ["name", "class_name", "class", "label"],
  description: ["description"],
  id: ["id"],
  split: ["split"],
};
const SPLITS = {
  SPLIT_TRAIN: ["train", "training", "trainval"],
  SPLIT_TEST: [
    "test",
    "testing",
    "test_seen",
    "test_unseen",
    "val",
    "valid",
    "validation",
    "dev",
    "eval",
    "evaluation",
  ],
  SPLIT_UNLABELED: ["unlabeled", "unlabelled"],
};
const TEST_ONE_IN = 5;
const LONGEST_TEXT = 200_000;

/** The file's columns are not known by their headings, so the user may have to say which is which. */
export class HeadingsError extends Error {
  constructor(message, headings) {
    super(message);
    this.headings = headings.filter(Boolean);
  }
}

/**
 * Returns { classes: [{ name, descriptions }] } or { samples: [{ id, text, label, split }], hasSplits }. `chosen` is
 * { text, label }, the headings of those columns, if the user has picked them.
 */
export function contentsOf(bytes, chosen) {
  const roles = chosen ? { ...HEADINGS, text: [chosen.text], label: chosen.label ? [chosen.label] : [] } : HEADINGS;
  const known = Object.values(roles).flat();
  const text = decode(bytes);
  const table = readTable(text, known);
  if (!text.trim()) throw new Error("This file is empty.");
  const has = (role) => table?.headings.some((heading) => roles[role].includes(heading));
  const headings = table?.headings ?? firstCells(text);
  const hasOthers = headings.some((heading) => heading && !known.includes(heading));
  if (!chosen && (has("text") ? hasOthers && !has("label") : !has("name") || (hasOthers && !has("description")))) {
    const found = headings
      .slice(0, 8)
      .map((heading) => `"${heading.slice(0, 40)}"`)
      .join(", ");
    throw new HeadingsError(
      `The headings are ${found}. Samples need "text" and "label", and classes "name" and "description".`,
      headings,
    );
  }
  if (!table.rows.length) throw new Error("This file has headings, and no rows under them.");
  return has("text") ? { samples: samplesIn(table, roles), hasSplits: has("split") } : { classes: classesIn(table) };
}

/** One name a line, perhaps with a description after a colon, or after a tab as pasting from a spreadsheet gives. */
export function classesTyped(text) {
  const rows = text
    .split("\n")
    .map((line, at) => ({ number: at + 1, cells: line.split(/\t|: (.*)/s, 2).map((cell) => cell?.trim()) }));
  return classesIn({ headings: ["name", "description"], rows: rows.filter((row) => row.cells.some(Boolean)) });
}

/** Moves one in five of each class's texts to the test split. Copies of a text stay together, or they would flatter it. */
export function withTestSplit(samples) {
  const counts = new Map();
  const splits = new Map();
  return samples.map((sample) => {
    if (!sample.label) return sample;
    const text = folded(sample.text);
    if (!splits.has(text)) {
      counts.set(sample.label, (counts.get(sample.label) ?? 0) + 1);
      splits.set(text, counts.get(sample.label) % TEST_ONE_IN ? "SPLIT_TRAIN" : "SPLIT_TEST");
    }
    return { ...sample, split: splits.get(text) };
  });
}

/** Returns a function from a row to its cell in that column. */
function column({ headings }, wanted) {
  const heading = wanted.find((known) => headings.includes(known));
  const at = headings.indexOf(heading);
  if (at !== headings.lastIndexOf(heading)) throw new Error(`Two columns are headed "${heading}". Keep one.`);
  return (row) => row.cells[at] ?? "";
}

function classesIn(table) {
  const [nameOf, descriptionOf] = [column(table, HEADINGS.name), column(table, HEADINGS.description)];
  const classes = new Map();
  for (const row of table.rows) {
    const name = nameOf(row);
    const description = descriptionOf(row);
    const earlier = classes.get(canonical(name));
    if (!name) throw new Error(`Row ${row.number} has no name. Give it one, or delete it.`);
    if (earlier) throw new Error(`Rows ${earlier.number} and ${row.number} both have "${name}". Keep one.`);
    classes.set(canonical(name), { name, number: row.number, descriptions: description ? [description] : [] });
  }
  return [...classes.values()].map(({ name, descriptions }) => ({ name, descriptions }));
}

function samplesIn(table, roles) {
  const [textOf, labelOf, idOf, splitOf] = ["text", "label", "id", "split"].map((role) => column(table, roles[role]));
  const prefix = digest(table.rows.map(textOf)); // so that the same file again replaces its samples, and adds none
  const rowsById = new Map();
  return table.rows.map((row, at) => {
    const id = idOf(row) || `${prefix}:${at}`;
    if (rowsById.has(id)) {
      throw new Error(`Rows ${rowsById.get(id)} and ${row.number} both have the id "${id}". Give each its own.`);
    }
    rowsById.set(id, row.number);
    const text = textOf(row);
    const label = labelOf(row);
    const word = folded(splitOf(row)) || "train";
    const split = Object.keys(SPLITS).find((key) => SPLITS[key].includes(word));
    if (!text) throw new Error(`Row ${row.number} has no text. Give it one, or delete it.`);
    if (text.length > LONGEST_TEXT) {
      throw new Error(`Row ${row.number} has a text of over ${LONGEST_TEXT} characters. Shorten it.`);
    }
    if (/^\[['"].*['"]\]$/.test(label)) {
      throw new Error(`Row ${row.number} has the list ${label}. A row has one label, so write only that.`);
    }
    if (!split) throw new Error(`Row ${row.number} has the split "${word}". Use train, test or unlabelled.`);
    const isLabelled = label && split !== "SPLIT_UNLABELED";
    const sample = { id, text, row: row.number };
    return { ...sample, label: isLabelled ? label : "", split: isLabelled ? split : "SPLIT_UNLABELED" };
  });
}

/** 64 bits from two multiplicative hashes. A browser offers SHA-256 only over HTTPS or on localhost. */
function digest(texts) {
  const joined = texts.join("\0");
  return [0x01000193, 0x5bd1e995]
    .map((prime) => {
      let hash = 0x811c9dc5;
      for (let at = 0; at < joined.length; at++) hash = Math.imul(hash ^ (hash >>> 15) ^ joined.charCodeAt(at), prime);
      return (hash >>> 0).toString(16).padStart(8, "0");
    })
    .join("");
}
