"""Has servers take turns under the same loads, and prints their figures and the ratios between them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from benchmarks.datasets import Content, Sample, TestSet
from benchmarks.printing import print_table
from benchmarks.serving.contenders import Contender, Input
from benchmarks.serving.load import Measurement, send_samples
from benchmarks.serving.programs import BenchmarkError

_LEAST_ACCURACY, _ENOUGH_ANSWERS = 0.3, 30  # these models get about 0.6 from names alone, and chance gets 0.01


@dataclass(frozen=True)
class Effort:
    rounds: int
    seconds: float  # of one server's turn under one load
    with_peers: bool


class Figure(NamedTuple):
    heading: str
    load: str
    read: Callable[[Measurement], float]

    @property
    def is_time(self) -> bool:
        return self.heading.endswith("ms")


class Comparison(NamedTuple):
    ours: str
    title: str
    rivals: Sequence[str]  # each figure is compared with that of whichever is best at it


Results = dict[str, dict[str, list[Measurement]]]  # by server and load, one for each round


def take_turns(
    servers: Sequence[Contender[Input]],
    loads: Mapping[str, Callable[[Contender[Input], int], Measurement]],
    rounds: int,
) -> Results:
    """A load is called with a server and the round's number."""
    results: Results = {server.name: {load: [] for load in loads} for server in servers}
    for number in range(rounds):
        for load, measure in loads.items():
            for server in reversed(servers) if number % 2 else servers:
                results[server.name][load].append(measure(server, number))
    return results


def take_turns_with_samples(
    servers: Sequence[Contender[Sample[Content]]],
    test_set: TestSet[Content],
    callers: Mapping[str, int],
    effort: Effort,
) -> Results:
    """In a round, every server gets the same samples in the same order. Each round starts at another sample."""

    def load(count: int) -> Callable[[Contender[Sample[Content]], int], Measurement]:
        def measure(server: Contender[Sample[Content]], number: int) -> Measurement:
            start = number * len(test_set.samples) // effort.rounds
            return send_samples(server, test_set.samples[start:] + test_set.samples[:start], count, effort.seconds)

        return measure

    for server in servers:
        send_samples(server, test_set.samples[::-1], max(callers.values()), effort.seconds / 2)  # a warm-up
    results = take_turns(servers, {name: load(count) for name, count in callers.items()}, effort.rounds)
    for name, by_load in results.items():
        right, calls = _answers(by_load)
        if calls >= _ENOUGH_ANSWERS and right < _LEAST_ACCURACY * calls:
            raise BenchmarkError(f"only {right} of the {calls} answers of {name} were right")
    return results


def print_results(
    title: str, results: Results, figures: Sequence[Figure], comparisons: Sequence[Comparison], notes: Sequence[str]
) -> None:
    def values(name: str, figure: Figure) -> list[float]:
        return [figure.read(measurement) for measurement in results[name][figure.load]]

    def ratio(comparison: Comparison, figure: Figure) -> str:
        best = (min if figure.is_time else max)(comparison.rivals, key=lambda name: median(values(name, figure)))
        pairs = zip(values(comparison.ours, figure), values(best, figure), strict=True)
        ratios = [ours / theirs for ours, theirs in pairs]
        return f"**{median(ratios):.2f}** ({min(ratios):.2f} to {max(ratios):.2f})"

    headings = ["server", *(figure.heading for figure in figures)]
    rows = [[name, *(rounded(median(values(name, figure))) for figure in figures)] for name in results]
    answers = [_answers(by_load) for by_load in results.values()]
    if labelled := any(right for right, _ in answers):
        headings.append("right answers")
        for row, (right, calls) in zip(rows, answers, strict=True):
            row.append(f"{right / calls:.0%} of {calls:,}")
    for comparison in comparisons:
        if comparison.rivals:
            ratios = [ratio(comparison, figure) for figure in figures]
            rows.append([f"{comparison.ours} over {comparison.title}", *ratios, *[""] * labelled])
    print_table(title, headings, rows)
    shares = [median(turn.generator_share for turn in turns) for loads in results.values() for turns in loads.values()]
    for note in (*notes, f"The load generator used at most {max(shares):.0%} of its core."):
        print(f"\n{note}", flush=True)


def rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def _answers(by_load: Mapping[str, Sequence[Measurement]]) -> tuple[int, int]:
    turns = [turn for turns in by_load.values() for turn in turns]
    return sum(turn.right_answers for turn in turns), sum(turn.calls for turn in turns)
