// Precision against coverage: how much more often the answers are right when the less sure ones go to a person.
import { fill, h, svg } from "./dom.js";
import { count, percent } from "./format.js";

const TICK_STEPS = [0.5, 1, 2, 5, 10, 25]; // in percent
const MOST_TICKS = 5;

/** Takes a RoutingReport that has a curve. */
export function coverageChart({ curve, current }) {
  const { points } = curve;
  const lowest = 100 * Math.min(...points.map((point) => point.precision));
  const step = TICK_STEPS.find((size) => (100 - lowest) / size <= MOST_TICKS);
  const steps = Math.max(Math.ceil((100 - lowest) / step), 2);
  const range = steps * step;
  const across = (point) => 100 * point.coverage;
  const down = (point) => (100 * (100 - 100 * point.precision)) / range;
  const line = points.map((point) => `${across(point)},${down(point)}`).join(" ");
  const place = (point) => ({ "--x": `${across(point)}%`, "--y": `${down(point)}%` });
  const ticks = Array.from({ length: steps + 1 }, (_, at) => at);
  const marker = h("div");
  const reading = h("p.reading");
  const slider = h("input", {
    type: "range",
    max: points.length - 1,
    "aria-label": "Share kept",
    oninput: () => point(Number(slider.value)),
  });

  function nearest(coverage) {
    const gaps = points.map((other) => Math.abs(other.coverage - coverage));
    return gaps.indexOf(Math.min(...gaps));
  }

  function point(at, shown = points[at]) {
    slider.value = at;
    fill(marker, h("i.dot", place(shown)));
    fill(
      reading,
      "Keep ",
      shown.coverage < 1 ? ["the surest ", h("b", percent(across(shown), 0))] : h("b", "every answer"),
      ", and ",
      h("b", percent(100 * shown.precision)),
      " are right.",
    );
    slider.ariaValueText = reading.textContent;
  }

  function onpointermove(event) {
    const { left, width } = plot.getBoundingClientRect();
    point(nearest((event.clientX - left) / width));
  }

  const plot = h(
    "div.plot",
    { onpointermove, onpointerdown: onpointermove },
    svg(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
      svg("path", { d: ticks.map((at) => `M0 ${(100 * at) / steps}H100`).join("") }),
      svg("polygon", { points: `${across(points[0])},100 ${line} ${across(points.at(-1))},100` }),
      svg("polyline", { points: line }),
    ),
    current && h("i.threshold", place(current), h("span", "routing")),
    marker,
    slider,
  );
  point(nearest(current?.coverage ?? 1), current ?? undefined);
  return h(
    "figure.coverage",
    reading,
    h(
      "div.heights",
      { "aria-hidden": "true" },
      ticks.map((at) => h("span", `${100 - at * step}%`)),
    ),
    plot,
    h(
      "div.widths",
      { "aria-hidden": "true" },
      [0, 25, 50, 75, 100].map((share) => h("span", `${share}%`)),
    ),
    h(
      "figcaption",
      `Share kept, of ${count(curve.rows)} ${curve.source === "test" ? "test samples" : "samples that training held out"}`,
    ),
  );
}
