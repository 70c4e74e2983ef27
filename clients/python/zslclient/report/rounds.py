"""HarST's rounds, class by class."""

from collections.abc import Iterable

from zslclient.results import RankedClass, Ranking


def rounds_by_class(rounds: Iterable[Ranking]) -> dict[str, dict[int, RankedClass]]:
    """Each class's place in each round. Those that were hard most often come first."""
    places: dict[str, dict[int, RankedClass]] = {}
    for ranking in rounds:
        for entry in ranking.classes:
            places.setdefault(entry.name, {})[ranking.round] = entry
    return dict(sorted(places.items(), key=lambda item: -sum(entry.hard for entry in item[1].values())))
