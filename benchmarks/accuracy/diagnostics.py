"""HardBoost's studies of hard classes. They use test labels on purpose, so no default may be chosen from them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.accuracy import formulas
from benchmarks.accuracy.runs import Run
from benchmarks.accuracy.study import Study
from benchmarks.printing import print_table, summary
from zslclient.report.agreement import prototype_agreement
from zslengine import rank_by_similarity
from zslengine.arrays import Floats, Mask
from zslengine.evaluation.hardness import rank
from zslengine.methods.catalogue import BASES


def diagnostic_tables(study: Study) -> None:
    confusions = {base: _matrix(study, study.figures(Run(base))["confusions"]) for base in BASES}
    names, prototypes = _unseen_names(study), study.dataset.prototypes[~study.seen].astype(float)
    by_similarity = rank_by_similarity(study.dataset.class_names, study.dataset.prototypes, study.seen).hard_names
    accuracy = np.array([formulas.accuracies(confusion) for confusion in confusions.values()])

    def rows() -> Iterator[tuple[str, ...]]:
        for base, confusion in confusions.items():
            by_count, worst = rank("cf", names, confusion.sum(axis=0), None).hard_names, formulas.worst_half(confusion)
            recalls = (_recall(np.isin(names, list(hard)), worst) for hard in (by_similarity, by_count))
            shared = _recall(formulas.worst_half(confusions["gaussian"]), worst)
            agreements = prototype_agreement(confusion, prototypes)
            cells = [f"{value:.2f}" for at_k in agreements for value in (at_k.apr, at_k.amr)]
            yield base, *recalls, shared, *(cells or ["-"] * 4)

    headings = ("base", "by SS", "by CF", "by gaussian's accuracy", "APR@1", "AMR@1", "APR@2", "AMR@2")
    print_table(f"{study.name}: how many of the worst half are found", headings, rows())
    print_table(
        f"{study.name}: accuracy of each unseen class",
        ("class", *confusions),
        (
            (names[label], *(f"{value:.0f}" for value in accuracy[:, label]))
            for label in np.argsort(accuracy.mean(axis=0))
        ),
    )
    _round_table(study)


def _round_table(study: Study) -> None:
    run = Run("dem+harst", {"harst.selection": "cf"}, pool="test-unseen", watch_rounds=True)
    figures = study.variant(run)

    def rows() -> Iterator[tuple[object, ...]]:
        for number, (hard_names, counted) in enumerate(zip(figures["hard"], figures["rounds"], strict=False), 1):
            confusion, hard = _matrix(study, counted), np.isin(_unseen_names(study), hard_names)
            groups = (
                summary([float(measure(confusion)[group].mean())] if group.any() else [])
                for measure in (formulas.accuracies, formulas.precisions)
                for group in (hard, ~hard)
            )
            yield number, *groups, _recall(hard, formulas.worst_half(confusion))

    headings = ("round", "APA hard", "APA easy", "APP hard", "APP easy", "worst half found")
    print_table(f"{study.name}: the labels that each round of {run.method} draws from", headings, rows())


def oracle_table(study: Study) -> None:
    plain = Run("f-clswgan")
    unseen, worst = np.flatnonzero(~study.seen), formulas.worst_half(_matrix(study, study.figures(plain)["confusions"]))
    groups = {"the hard half": unseen[worst], "the easy half": unseen[~worst], "all": unseen}
    labels = study.dataset.labels[study.dataset.lists["test_unseen"]]
    revealed_rows = min(int(np.isin(labels, group).sum()) for group in groups.values()) // 4
    # To a discriminant, more rows are only a higher prior.
    counting = replace(plain, settings={"classifier": "softmax"})

    def rows() -> Iterator[tuple[str, ...]]:
        for name, group in groups.items():
            factors = np.ones(len(study.seen))
            factors[group] = 1.5 if name == "all" else 2
            synthetic = replace(counting, synthesis_factors=tuple(factors.tolist()))
            real = replace(
                plain,
                settings={"pool_directions": False},
                pool="test-unseen",
                outside=True,
                revealed_classes=tuple(group.tolist()),
                revealed_rows=revealed_rows,
            )
            gains = (
                study.variant(synthetic)["t1"] - study.variant(counting)["t1"],
                study.variant(real)["t1"] - study.variant(replace(plain, outside=True))["t1"],
            )
            yield name, *(f"{gain:+.1f}" for gain in gains)

    headings = ("given to", "more synthetic rows", f"{revealed_rows} truly labelled rows")
    print_table(
        f"{study.name}: the change in {plain.method}'s T1, when an oracle knows the hard classes", headings, rows()
    )


def _unseen_names(study: Study) -> list[str]:
    return [study.dataset.class_names[label] for label in np.flatnonzero(~study.seen)]


def _matrix(study: Study, confusions: list[list[int]]) -> Floats:
    unseen = np.flatnonzero(~study.seen)
    matrix = np.zeros((len(unseen), len(unseen)))
    for label, guess, count in confusions:
        matrix[np.searchsorted(unseen, label), np.searchsorted(unseen, guess)] = count
    return matrix


def _recall(found: Mask, worst: Mask) -> str:
    return f"{(found & worst).sum()}/{worst.sum()}"
