// Two versions side by side.
import { figure } from "../views/accuracy.js";
import { h, named, withCommas } from "../views/dom.js";
import { count, counted, percent } from "../views/format.js";
import { table } from "../views/table.js";
import { dialog } from "./forms.js";
import { later } from "./states.js";

const MOST_NAMED = 8;

export function showComparison(classifier, ...numbers) {
  const [oldVersion, newVersion] = numbers.map(Number).sort((a, b) => a - b);
  const scores = later(async () => {
    const { headToHead, dataChange } = await classifier.read("Version/CompareVersions", { oldVersion, newVersion });
    return [
      headToHead ? headToHeadOf(headToHead, newVersion) : h("p.note", "No labelled samples can judge these two."),
      dataChange && dataChangeOf(dataChange),
    ];
  }, "Scoring both…");
  const classes = later(async () =>
    classChangesOf(
      ...(await Promise.all(
        [oldVersion, newVersion].map((version) => classifier.readAll("Classifier/ListClasses", "classes", { version })),
      )),
    ),
  );
  const close = h("button", { type: "button", onclick: () => element.close() }, "Close");
  const element = dialog(
    `From version ${oldVersion} to version ${newVersion}`,
    scores,
    classes,
    h("div.tools.end", close),
  );
}

export function headToHeadOf(
  { oldVersion, source, rows, oldAccuracy, newAccuracy, clearlyWorse, suffered },
  newVersion,
) {
  const basis = `on ${counted(rows, `${source} sample`)}`;
  const columns = [
    { title: "Classes that suffered", cell: (loss) => named(loss.name) },
    { title: "Before", number: true, cell: (loss) => percent(loss.oldAccuracy, 0) },
    { title: "After", number: true, cell: (loss) => percent(loss.newAccuracy, 0) },
    { title: "Lost to", optional: true, cell: (loss) => named(loss.takenBy) },
  ];
  return [
    h(
      "dl.figures",
      figure(`Version ${oldVersion}`, percent(oldAccuracy), basis),
      figure(
        [`Version ${newVersion} `, clearlyWorse && h("span.tag.bad", "clearly worse")],
        percent(newAccuracy),
        "on the same samples",
      ),
    ),
    source === "training" &&
      h("p.quiet", "Both versions learned from these samples, so both will score lower on new ones."),
    suffered.length > 0 && table({ columns, rows: suffered, pageSize: 5 }),
  ];
}

function dataChangeOf({ added, removed, relabeled }) {
  const parts = Object.entries({ added, removed, relabelled: relabeled }).filter(([, rows]) => Number(rows));
  return h(
    "p",
    h("b", "Training samples: "),
    parts.map(([what, rows]) => `${count(rows)} ${what}`).join(", ") || "the same",
    ".",
  );
}

function classChangesOf(before, after) {
  const [was, now] = [before, after].map((classes) => new Map(classes.map((entry) => [entry.id, entry])));
  const kept = after.filter(({ id }) => was.has(id));
  const changes = Object.entries({
    added: after.filter(({ id }) => !was.has(id)),
    removed: before.filter(({ id }) => !now.has(id)),
    renamed: kept.filter(({ id, name }) => was.get(id).name !== name),
    "described anew": kept.filter(
      ({ id, descriptions }) => was.get(id).descriptions.join("\n") !== descriptions.join("\n"),
    ),
  }).filter(([, classes]) => classes.length);
  if (!changes.length) return h("p", h("b", "Classes: "), "the same.");
  return changes.map(([what, classes]) =>
    h(
      "p",
      h("b", `Classes ${what}: `),
      withCommas(classes.slice(0, MOST_NAMED).map(({ name }) => named(name))),
      classes.length > MOST_NAMED && ` and ${count(classes.length - MOST_NAMED)} more`,
      ".",
    ),
  );
}
