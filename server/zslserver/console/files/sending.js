// Sends classes and samples in pieces, so that there is progress to show. Undo takes the pieces back as one import.
import { newId, reworded, write } from "../api.js";

const MOST_ROWS = 1000;
const MOST_CHARACTERS = 2_000_000;

/** `onProgress` gets the share that is done. If a piece fails, or `signal` stops it, the rest is taken back. */
export async function send(classifier, { classes, samples }, onProgress, signal) {
  const blocks = [...Map.groupBy(samples, (sample) => sample.split).values()].flatMap((rows) =>
    evenPieces(rows, (row) => row.text),
  );
  const pieces = [
    ...evenPieces(classes, (entry) => entry.descriptions.join("")).map((items) => [items, { classes: items }]),
    ...blocks.map((items) => [items, { samples: blockOf(items) }]),
  ];
  const undoGroup = newId();
  const warnings = new Set();
  const warn = (event) => event.preventDefault();
  let done = 0;
  addEventListener("beforeunload", warn);
  try {
    for (const [items, piece] of pieces) {
      onProgress(done / (classes.length + samples.length));
      const placeOf = (at) => (piece.classes ? ` of the class "${items[at].name}"` : ` in row ${items[at].row}`);
      const reply = await write("Classifier/AddSamples", { classifier, ...piece, undoGroup }).catch((error) => {
        throw error.withPlaces?.(placeOf) ?? error;
      });
      reply.warnings.forEach((warning) => warnings.add(reworded(warning, placeOf)));
      done += items.length;
      signal.throwIfAborted();
    }
  } catch (error) {
    if (done) await takeBack(classifier, undoGroup, error);
    throw error;
  } finally {
    removeEventListener("beforeunload", warn);
  }
  return [...warnings];
}

async function takeBack(classifier, undoGroup, cause) {
  try {
    await write("Classifier/Undo", { classifier, undoGroup });
  } catch {
    throw new Error(
      `${cause.message} A part of the file was stored. Import it again to finish, or use Undo on the Samples page.`,
      { cause },
    );
  }
}

/** A short last piece would be taken for a few corrections, so all have one size. */
function evenPieces(items, textOf) {
  const characters = items.reduce((sum, item) => sum + textOf(item).length, 0);
  const length = Math.min(Math.ceil(Math.max(items.length / MOST_ROWS, characters / MOST_CHARACTERS)), items.length);
  const start = (piece) => Math.floor((piece * items.length) / length);
  return Array.from({ length }, (_, piece) => items.slice(start(piece), start(piece + 1)));
}

function blockOf(rows) {
  const [{ split, label }] = rows;
  const column = (field) => rows.map((row) => row[field]);
  return { split, texts: column("text"), ids: column("id"), labels: label ? column("label") : [] };
}
