// Training, and the versions that it and other changes have made.
import { headToHeadOf, showComparison } from "../parts/comparison.js";
import { ask } from "../parts/forms.js";
import { pagesOf } from "../parts/pages-of.js";
import { page, toast } from "../parts/states.js";
import { trainingCard } from "../parts/training.js";
import { card } from "../views/accuracy.js";
import { h } from "../views/dom.js";
import { count, isKnown, percent } from "../views/format.js";
import { table } from "../views/table.js";

const PAGE_SIZE = 15;
const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export async function versionsPage(classifier) {
  const [lastJob] = (await classifier.read("Job/ListJobs", { pageSize: 1 })).jobs;
  await classifier.refresh(); // the job may just have ended
  const [live, trained] = await Promise.all(
    [classifier.liveVersion, lastJob?.version].map((number) => findVersion(classifier, number)),
  );
  const list = (pageToken) => classifier.read("Version/ListVersions", { pageSize: PAGE_SIZE, pageToken });
  const show = ({ versions }) =>
    versions.length
      ? table({ columns: columnsOf(classifier, live, versions), rows: versions })
      : h("p.quiet", "The first training makes version 1.");
  return page(
    "Training",
    "Every training and every change of classes makes a version, so you can always go back.",
    null,
    trained?.heldBack && heldBackCard(classifier, trained),
    trainingCard(classifier, lastJob),
    card("Versions", null, pagesOf(list, show)),
  );
}

async function findVersion(classifier, version) {
  try {
    return Number(version) ? (await classifier.read("Version/GetVersion", { version })).version : null;
  } catch (error) {
    if (error.code !== "not_found") throw error;
    return null; // it has been pruned
  }
}

function heldBackCard(classifier, version) {
  const advice = [
    "It is clearly worse than the version that was live, which often means wrong labels. ",
    h("a", { href: classifier.address("review", "labels") }, "Check the doubtful ones"),
    ", or ",
    h("a", { href: classifier.address("samples") }, "undo the last import"),
    ", and train again.",
  ];
  return card(
    `Version ${version.number} was held back`,
    advice,
    version.againstLive && headToHeadOf(version.againstLive, version.number),
  );
}

function columnsOf(classifier, live, versions) {
  return [
    {
      title: "Version",
      cell: (version) => [
        h("a.strong", { href: classifier.address("accuracy", version.number) }, `Version ${version.number}`),
        " ",
        version.live && h("span.tag.good", "live"),
        version.heldBack && h("span.tag.bad", "held back"),
        h("small.clipped", version.cause),
      ],
    },
    { title: "Made", optional: true, cell: (version) => h("span.quiet", TIME.format(new Date(version.createTime))) },
    { title: "Classes", number: true, optional: true, cell: (version) => count(version.classCount) },
    { title: "Accuracy", number: true, cell: (version) => accuracyOf(version, versions) },
    {
      title: "Actions",
      number: true,
      cell: (version) => !version.live && h("div.tools.end", actionsOn(classifier, version, live)),
    },
  ];
}

/** A change of classes is not scored. Its model's estimate, beside that model's score, would look like a loss. */
function accuracyOf({ metrics, expectedMetrics, jobId }, versions) {
  if (metrics) return percent(metrics.accuracy);
  const scored = versions.find((other) => other.jobId === jobId && other.metrics);
  if (scored) return h("span.quiet", percent(scored.metrics.accuracy), h("small", "when trained"));
  return [percent(expectedMetrics?.accuracy), isKnown(expectedMetrics?.accuracy) && h("small", "estimated")];
}

function actionsOn(classifier, { number, jobId, heldBack }, live) {
  const action = (label, act) =>
    h("button.small", { type: "button", "aria-label": `${label}: version ${number}`, onclick: act }, label);
  return [
    live && action("Compare", () => showComparison(classifier, number, live.number)),
    jobId !== live?.jobId && action("Promote", () => promote(classifier, number, heldBack)),
    !heldBack && Number(number) < classifier.liveVersion && action("Roll back", () => rollBack(classifier, number)),
  ];
}

async function promote(classifier, version, heldBack) {
  const isDone = await ask(
    `Promote version ${version}?`,
    "Promote",
    async () => {
      toast(
        `Its model is live, as version ${(await classifier.write("Version/PromoteVersion", { version })).version}.`,
      );
    },
    h("p", "Its model goes live, with the classes as they are now."),
    heldBack && h("p.note.warn", "It was held back as clearly worse."),
  );
  if (isDone) classifier.redraw();
}

async function rollBack(classifier, version) {
  const isDone = await ask(
    `Roll back to version ${version}?`,
    "Roll back",
    async () => {
      const done = await classifier.write("Version/RollBackVersion", { version });
      const changes = Object.entries({ dropped: done.droppedClasses, restored: done.restoredClasses }).filter(
        ([, names]) => names.length,
      );
      toast(`Version ${version} is live again, as version ${done.version}.`, [
        ...changes.map(([what, names]) => `Classes ${what}: ${names.join(", ")}.`),
        ...done.warnings,
      ]);
    },
    h(
      "p",
      "Its model and its classes go live again, so classes that were added since are dropped. Samples stay as they are.",
    ),
  );
  if (isDone) classifier.redraw();
}
