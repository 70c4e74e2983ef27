// From the bytes of a CSV file to its headings and rows, by the rules that `zsl import` has for one.

const DELIMITERS = ["\t", ";", "|", ","]; // the comma is last, since it also occurs in prose
const FIRST_ROWS = 40;
const SAVE_AS = 'Save it as "CSV UTF-8", and choose it again.';

const NEVER_DRAWN = /[\xad\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f\ufeff]/g;

/** The form that all spellings of a name share, as in zslapi/names.py. */
export const canonical = (name) => (name.replace(NEVER_DRAWN, "").trim() || name).normalize("NFC");

/** A heading or a label, without what people type in different ways. */
export const folded = (text) => canonical(text).normalize("NFKC").toLowerCase().replace(/\s+/g, " ").trim();

export function decode(bytes) {
  const start = String.fromCharCode(...bytes.subarray(0, 4));
  if (["PK\x03\x04", "\xd0\xcf\x11\xe0"].includes(start)) {
    throw new Error(`This is a spreadsheet's own format. ${SAVE_AS}`);
  }
  const encoding = { "\xff\xfe": "utf-16le", "\xfe\xff": "utf-16be" }[start.slice(0, 2)] ?? "utf-8";
  try {
    const text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
    if (!text.includes("\0")) return text;
  } catch {
    // The message below covers this too.
  }
  throw new Error(`This file is not text in UTF-8, so its letters would be misread. ${SAVE_AS}`);
}

/** Returns { headings, rows }, with the first row that has `known` headings as the headings; or null if none has. */
export function readTable(text, known) {
  const headers = DELIMITERS.flatMap((delimiter) =>
    firstRows(text, delimiter).map((row) => ({
      delimiter,
      row,
      score: new Set(row.cells.map(folded).filter((cell) => known.includes(cell))).size,
    })),
  );
  const best = headers.reduce((one, other) => (isBetter(other, one) ? other : one), { score: 0 });
  if (!best.score) return null;
  const { cells, number } = best.row;
  const headings = cells.map(folded);
  const isRepeat = (row) => row.cells.length === cells.length && row.cells.every((cell, at) => cell === cells[at]);
  const rows = [...rowsOf(text, best.delimiter)].filter(
    (row) => row.number > number && !(cells.length > 1 && isRepeat(row)),
  );
  const wide = rows.find((row) => row.cells.slice(headings.length).some(Boolean));
  if (wide) {
    throw new Error(
      `Row ${wide.number} has more cells than there are headings. Put double quotes around a text that has "${best.delimiter}" in it.`,
    );
  }
  return { headings, rows };
}

/** What may be the headings, where none is known: the first row, split by the delimiter that gives most cells. */
export function firstCells(text) {
  const splits = DELIMITERS.map((delimiter) => firstRows(text, delimiter)[0]?.cells ?? []);
  return splits.reduce((one, other) => (other.length > one.length ? other : one)).map(folded);
}

function isBetter(one, other) {
  if (one.score !== other.score || !one.score) return one.score > other.score;
  if (one.row.number !== other.row.number) return one.row.number < other.row.number;
  return one.row.cells.length >= other.row.cells.length;
}

function firstRows(text, delimiter) {
  const rows = [];
  try {
    for (const row of rowsOf(text, delimiter)) if (rows.push(row) === FIRST_ROWS) break;
  } catch {
    // The wrong delimiter may break a quoted cell. With the right one, reading the whole file reports it.
  }
  return rows;
}

/** Yields { number, cells } for each row that is not empty. Quote marks are text unless they enclose the whole cell. */
function* rowsOf(text, delimiter) {
  const end = `([${delimiter}]|\\r\\n?|\\n|$)`;
  const quoted = new RegExp(` *"([^"]*(?:""[^"]*)*)" *${end}`, "y");
  const plain = new RegExp(`([^${delimiter}\\r\\n]*)${end}`, "y");
  for (let at = 0, number = 1, cells = []; at < text.length || cells.length;) {
    quoted.lastIndex = plain.lastIndex = at;
    const enclosed = quoted.exec(text);
    const [whole, cell, ending] = enclosed ?? plain.exec(text);
    if (!enclosed && /^ *"(?:[^"]|"")*$/.test(cell)) {
      throw new Error(
        `Row ${number} has a cell that opens with a double quote and does not end with one. Close it, and double any that is inside the cell.`,
      );
    }
    cells.push((enclosed ? cell.replaceAll('""', '"') : cell).trim());
    at += whole.length;
    if (ending === delimiter) continue;
    if (cells.some(Boolean)) yield { number, cells };
    number += 1;
    cells = [];
  }
}
