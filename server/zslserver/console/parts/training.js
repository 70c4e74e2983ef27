// Starts a training, and follows it. WatchJob streams, which HTTP does not, so this asks again and again.
import { read, sleep } from "../api.js";
import { card } from "../views/accuracy.js";
import { fill, h } from "../views/dom.js";
import { counted, percent } from "../views/format.js";
import { button, choice, form, submit } from "./forms.js";
import { alertOf, toast } from "./states.js";

const FIRST_PAUSE = 150;
const LONGEST_PAUSE = 1000; // milliseconds

export const isOpen = (job) => ["QUEUED", "RUNNING"].includes(job.state);

/** Resolves to the job once it has ended. */
export async function followJob(job, onUpdate, signal) {
  for (let pause = FIRST_PAUSE; isOpen(job); pause = Math.min(1.5 * pause, LONGEST_PAUSE)) {
    onUpdate(job);
    await sleep(pause);
    ({ job } = await read("Job/GetJob", { classifier: job.classifier, jobId: job.id }, signal));
  }
  return job;
}

export function progressInWords({ state, fraction, waitingReason }) {
  return state === "RUNNING"
    ? `Training: ${percent(100 * fraction, 0)} done`
    : `Waiting: ${waitingReason || "for a worker"}`;
}

export function trainingCard(classifier, lastJob) {
  return lastJob && isOpen(lastJob) ? progressCard(classifier, lastJob) : startCard(classifier, lastJob);
}

function progressCard(classifier, job) {
  const bar = h("progress", { "aria-label": "Training" });
  const words = h("span.quiet");
  const problem = h("div.problem");
  function show(update) {
    bar.value = update.fraction;
    fill(words, progressInWords(update));
  }
  function finish({ state, version }) {
    if (state === "SUCCEEDED") toast(`Training made version ${version}.`);
    classifier.redraw();
  }
  followJob(job, show, classifier.signal).then(finish, (error) =>
    fill(problem, alertOf(error), button("Try again", classifier.redraw)),
  );
  const cancel = button("Cancel", () => classifier.read("Job/CancelJob", { jobId: job.id }));
  return card(
    "Training…",
    `${classifier.liveVersion ? "The live version keeps serving. " : ""}You may leave this page.`,
    bar,
    h("div.tools.spread", words, cancel),
    problem,
  );
}

function startCard(classifier, lastJob) {
  const { trainCount, unlabeledCount, classCount } = classifier.facts;
  const [tune, pool, unpromoted] = [1, 2, 3].map(() => h("input", { type: "checkbox" }));
  async function train() {
    const recipe = { method: tune.checked ? "auto+tune" : "auto", pool: pool.checked ? "unlabeled" : "" };
    await classifier.write("Job/SubmitJob", { recipe, unpromoted: unpromoted.checked });
    await classifier.redraw();
  }
  const guarded = classifier.facts.guarded
    ? "A model that is clearly worse than the live one is held back."
    : "The guards are off, so it goes live even if it is worse.";
  return card(
    "Train a new model",
    `It learns from ${counted(classCount, "class", "classes")} and ${counted(trainCount, "labelled sample")}. ${guarded}`,
    lastJob?.state === "FAILED" && h("p.note.bad", `The last training failed: ${lastJob.error}`),
    lastJob?.state === "CANCELLED" && h("p.note", "The last training was cancelled."),
    form(
      train,
      h(
        "div.choices",
        Number(unlabeledCount) > 0 &&
          choice(pool, `Also learn from the ${counted(unlabeledCount, "unlabelled sample")}`),
        classifier.takesTexts &&
          !classifier.takesImages &&
          Number(trainCount) > 0 &&
          choice(tune, "Tune the text encoder too, which is much slower"),
        classifier.liveVersion > 0 && choice(unpromoted, "Do not go live; I will compare it first"),
      ),
      h("div.tools", submit("Train")),
    ),
  );
}
