"""The tables of `./run bench review`, on BANKING77."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.amounts.sets import LabelledSet, photographs, texts
from benchmarks.printing import print_table, summary
from benchmarks.review import weights
from benchmarks.review.hiding import Case, tuning_classes
from zslengine.arrays import Floats, Indexes, top_columns, unit_rows
from zslengine.review.discovery import FEWEST_ROWS, discover
from zslengine.review.points import Projection, k_means, membership
from zslengine.review.wrong_labels import find_wrong_labels

Figures = tuple[float | None, ...]

_FIRST_GROUPS, _MODELS_A_SEED = 3, 8
_NEIGHBOURING_CLASSES, _FIRST_SUGGESTIONS = 3, 20


def run(data: Path, tables: Sequence[str], seeds: int) -> None:
    banking = texts(data, "banking77")
    if "labels" in tables:
        headings = ("rows a class", "corrupted", "named", "precision", "recall", "first 20", "right label offered")
        print_table("Wrong labels", headings, _wrong_labels(banking, seeds))
    if "discovery" in tables:
        columns = ("other classes have", "hidden", "pool", "in the first 3", "first", "purity", "share of the class")
        rows = (row for amount in (0, 5, 50) for row in _discovery(banking, amount, seeds))
        print_table("Hidden classes", (*columns, "recall once accepted", "least sure clusters"), rows)
    if "weights" in tables:
        weights.run({dataset.name: dataset for dataset in (banking, texts(data, "clinc150"), photographs(data))})


def _discovery(dataset: LabelledSet, amount: int, seeds: int) -> Iterator[Sequence[str]]:
    """A model lacks four or five classes. To hide one at a time, the pool leaves out the rest of them."""
    everyone, means = np.arange(len(dataset.class_names)), defaultdict[tuple[str, str], list[Figures]](list)
    for seed in range(seeds):
        random, runs = np.random.default_rng(seed), defaultdict[tuple[str, str], list[Figures]](list)
        rows = dataset.examples(amount, seed)
        reported, truth = np.setdiff1d(everyone, tuning_classes(dataset)), dataset.labels[dataset.test]
        for hidden in np.array_split(random.permutation(reported), _MODELS_A_SEED):
            known, pool = np.setdiff1d(everyone, hidden), dataset.features[dataset.test]
            case = Case.trained(dataset, known, rows[np.isin(dataset.labels[rows], known)], pool, truth, hidden)
            shares = np.where(np.isin(everyone, hidden), 0.5, 10 ** -random.random(len(everyone)))
            for name, kept in (
                ("even", np.ones(len(truth), bool)),
                ("uneven", random.random(len(truth)) < shares[truth]),
            ):
                for label in hidden:
                    alone = kept & (np.isin(truth, known) | (truth == label))
                    runs["1", name].append(_search(dataset, case.with_pool(alone)))
                runs["4 or 5", name].append(_search(dataset, case.with_pool(kept)))
        for key, figures in runs.items():
            means[key].append(tuple(map(_mean, zip(*figures, strict=True))))
    for key in sorted(means):
        yield [
            f"{amount} rows" if amount else "names only",
            *key,
            *(summary(column, ".0f") for column in zip(*means[key], strict=True)),
        ]


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return 100 * float(np.mean(known)) if known else None


def _search(dataset: LabelledSet, case: Case) -> Figures:
    points = case.projection(case.pool)
    groups = [group.rows for group in discover(case.model, case.pool, points, case.labelled, _FIRST_GROUPS)]
    baseline = _first_hidden(case, _least_sure_clusters(case, points)) is not None
    if (found := _first_hidden(case, groups)) is None:
        return False, False, None, None, None, baseline
    place, label = found
    is_own, name = case.truth[groups[place]] == label, dataset.class_names[label]
    accepted = case.model.with_classes({name: dataset.prototypes[label]}).with_examples(
        {name: case.pool[groups[place]]}
    )
    new_rows = dataset.features[dataset.train[dataset.labels[dataset.train] == label]]
    recall = accepted.predict(new_rows).count(name) / len(new_rows)
    return True, place == 0, is_own.mean(), is_own.sum() / (case.truth == label).sum(), recall, baseline


def _first_hidden(case: Case, groups: Sequence[Indexes]) -> tuple[int, int] | None:
    """The first group that is more than half one hidden class, and that class."""
    found = ((place, label) for place in range(len(groups)) for label in case.hidden.tolist())
    return next(((place, label) for place, label in found if (case.truth[groups[place]] == label).mean() > 0.5), None)


def _least_sure_clusters(case: Case, points: Floats) -> Sequence[Indexes]:
    """The plain way: k-means with a few more clusters than classes, in order of the model's confidence."""
    count, confidence = len(case.model.classes.names) + 10, case.model.predict_proba(case.pool).max(axis=1)
    clusters = k_means(points, count, np.random.default_rng(0))[1]
    groups = [rows for cluster in range(count) if len(rows := np.flatnonzero(clusters == cluster)) >= FEWEST_ROWS]
    return sorted(groups, key=lambda rows: float(confidence[rows].mean()))[:_FIRST_GROUPS]


def _wrong_labels(dataset: LabelledSet, seeds: int) -> Iterator[Sequence[str]]:
    for amount in ("all", "10"):
        for way in ("none", "5% at random", "20% at random", "5% to a neighbour", "20% to a neighbour"):
            chosen = [dataset.train if amount == "all" else dataset.examples(10, seed) for seed in range(seeds)]
            runs = [_corrupted(dataset, rows, way, seed) for seed, rows in enumerate(chosen)]
            yield [amount, way, *(summary(column) for column in zip(*runs, strict=True))]


def _corrupted(dataset: LabelledSet, rows: Indexes, way: str, seed: int) -> Figures:
    random, features, truth = (
        np.random.default_rng(seed),
        dataset.features[rows].astype(np.float32),
        dataset.labels[rows],
    )
    class_count = len(dataset.class_names)
    is_wrong = random.random(len(rows)) < (0 if way == "none" else int(way.partition("%")[0]) / 100)
    others = (truth + random.integers(1, class_count, len(rows))) % class_count
    if "neighbour" in way:
        means = unit_rows(membership(truth, class_count) @ features)
        neighbours = top_columns(means @ means.T, _NEIGHBOURING_CLASSES + 1)[:, 1:]
        others = neighbours[truth, random.integers(_NEIGHBOURING_CLASSES, size=len(rows))]
    points = Projection.of(random.permutation(features)[:4096])(features)
    found = find_wrong_labels(points, np.where(is_wrong, others, truth), np.ones(len(rows), bool))
    named, hits = 100 * len(found) / len(rows), is_wrong[[entry.row for entry in found]]
    if not is_wrong.any():
        return named, None, None, None, None
    mended = [entry.guesses[0][0] == truth[entry.row] for entry in found if is_wrong[entry.row]]
    shares = hits.mean(), hits.sum() / is_wrong.sum(), hits[:_FIRST_SUGGESTIONS].mean(), np.mean(mended)
    return named, *(100 * float(share) for share in shares)
