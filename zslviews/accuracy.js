// How good a version is, for its owner. It takes the protos' messages as Connect JSON has them.
import { confusionList, confusionsIn } from "./confusions.js";
import { coverageChart } from "./coverage.js";
import { h, named } from "./dom.js";
import { count, counted, isKnown, percent } from "./format.js";
import { table } from "./table.js";

export const meter = (value) => (isKnown(value) ? h("span.meter", { "--share": `${value}%` }, percent(value)) : "–");

export const card = (title, advice, ...content) =>
  h("section.card", h("header", h("h2", title), advice && h("p", advice)), content);

/**
 * `tested` and `expected` are Metrics, and `routing` is a RoutingReport; any may be missing, and a part with nothing to
 * show is left out. `routingControl` goes under the curve, and `classLink` shows a class's name.
 */
export function accuracyView({ tested, expected, routing, mistakesOf, routingControl, classLink = named }) {
  const classes = tested?.classes ?? [];
  const pairs = confusionsIn(classes);
  const figures = [
    ...overallFigures(tested, expected),
    ...routingFigures(routing),
    ...classFigures(classes, classLink),
  ];
  const curve =
    routing?.curve?.points.length > 0 &&
    card(
      "Precision against coverage",
      "Routing leaves the less sure answers to a person.",
      coverageChart(routing),
      routing.curve.notes.map((note) => h("p.quiet", h("small", note))),
      routingControl,
    );
  const confusions =
    pairs.length > 0 && card("Confusions", "Open one to see the samples behind it.", confusionList(pairs, mistakesOf));
  return h(
    "div.stack",
    figures.length > 0 && h("dl.figures", figures),
    cautions(tested, expected, routing).map((caution) => h("p.note.warn", caution)),
    (curve || confusions) && h("div.columns", curve, confusions),
    classes.length > 0 && classTable(classes, classLink),
  );
}

export const figure = (title, value, basis) => h("div.card", h("dt", title), h("dd.value", value), h("dd", basis));

function overallFigures(tested, expected) {
  if (tested) return [figure("Accuracy", percent(tested.accuracy), `on ${counted(tested.rows, "test sample")}`)];
  if (!isKnown(expected?.accuracy)) return [];
  return [
    figure(
      "Estimated accuracy",
      percent(expected.accuracy),
      `on ${counted(expected.rows, "sample")} that training held out`,
    ),
  ];
}

function routingFigures(report) {
  if (!report?.current) return [];
  const { coverage, precision } = report.current;
  return [figure("Kept by routing", percent(100 * coverage), `and ${percent(100 * precision)} of it is right`)];
}

function classFigures(classes, classLink) {
  if (classes.length < 2) return [];
  const figures = [];
  const untrained = classes.filter((entry) => !entry.seen);
  if (untrained.length && untrained.length < classes.length) {
    const total = (value) => untrained.reduce((sum, entry) => sum + value(entry) * Number(entry.rows), 0);
    const basis = `${counted(untrained.length, "class", "classes")}, known by description`;
    figures.push(figure("Untrained classes", percent(total((entry) => entry.accuracy) / total(() => 1)), basis));
  }
  const weakest = classes.reduce((one, other) => (other.accuracy < one.accuracy ? other : one));
  if (weakest.accuracy < 100) {
    figures.push(figure("Weakest class", percent(weakest.accuracy), classLink(weakest.name)));
  }
  return figures;
}

function cautions(tested, expected, routing) {
  const known = tested ?? expected;
  return [
    !isKnown(known?.accuracy) &&
      "Accuracy is unknown. Training estimates it once classes have a few labelled samples, and test samples measure it.",
    known?.beatsChance === false &&
      `${counted(known.rows, "sample")} cannot show that this is better than chance: blind guesses get ${percent(known.chance)}.`,
    Number(tested?.trainedRows) > 0 &&
      `This version has also learned from ${count(tested.trainedRows)} of the test samples, which flatters these figures.`,
    routing?.routing?.warning,
  ].filter(Boolean);
}

function classTable(classes, classLink) {
  const isMixed = classes.some((entry) => entry.seen);
  const columns = [
    {
      title: "Class",
      key: (entry) => entry.name,
      cell: (entry) => [classLink(entry.name), " ", isMixed && !entry.seen && h("span.tag", "untrained")],
    },
    {
      title: "Test samples",
      number: true,
      optional: true,
      key: (entry) => Number(entry.rows),
      cell: (entry) => count(entry.rows),
    },
    { title: "Recall", number: true, key: (entry) => entry.accuracy, cell: (entry) => meter(entry.accuracy) },
    {
      title: "Precision",
      number: true,
      key: (entry) => entry.precision,
      cell: (entry) => meter(entry.precision),
    },
  ];
  const rows = classes.toSorted((a, b) => a.accuracy - b.accuracy);
  const search = { label: "Find a class", text: (entry) => entry.name };
  const advice =
    "Weakest first. Recall is the share of a class's samples that are found, and precision the share of its answers that are right.";
  return card("Each class", advice, table({ columns, rows, search, pageSize: 15 }));
}
