"""The tables that compare methods and settings."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from benchmarks.accuracy.formulas import median_normalised_gain
from benchmarks.accuracy.runs import Figures, Run
from benchmarks.accuracy.study import Study
from benchmarks.printing import print_table, summary

_REFERENCE = "f-clswgan"
_FIGURES = ("t1", "u", "s", "h")
# The papers' own rows, which take every seed. The other rows take the first alone.
_HEADLINE = [
    *map(Run, ("gaussian", "dem", "f-clswgan", "f-clswgan+hars", "f-vaegan-d2", "f-vaegan-d2+lsa")),
    *map(Run, ("tf-vaegan", "tf-vaegan+hars", "tf-vaegan+lsa")),
    Run("dem+harst", pool="test-unseen"),
    Run("f-clswgan+harst", pool="test-unseen"),
    Run("f-clswgan+harst", pool="test"),
]
_OTHERS = [Run("cada-vae")]
_WITH_A_POOL = [
    *(Run(method, pool="test-unseen") for method in ("auto", "gaussian", "gaussian+harst")),
    *(run for run in _HEADLINE if run.pool),
    Run("f-vaegan-d2", pool="test-unseen"),
    Run("f-vaegan-d2", {"pool_directions": False}, pool="test-unseen"),
    Run("tf-vaegan", pool="test-unseen"),
]


def main_table(studies: Sequence[Study], seeds: int, methods: Sequence[str]) -> None:
    rows = [(run, seeds) for run in _HEADLINE] + [(run, 1) for run in _OTHERS]
    if methods:
        rows = [(Run(method, pool=pool), seeds) for method, _, pool in (text.partition("@") for text in methods)]
    results = [{_name(run): _seeded(study, run, count) for run, count in rows} for study in studies]
    for study, by_method in zip(studies, results, strict=True):
        print_table(
            f"{study.name}: accuracy",
            ("method", "seeds", "T1", "U", "S", "H", "gate error", "seconds"),
            (
                (
                    name,
                    len(runs),
                    *_cells(runs, *_FIGURES, "gate_error"),
                    summary([runs[0]["seconds"]], ".0f"),
                )
                for name, runs in by_method.items()
            ),
        )
    if _REFERENCE in results[0]:
        scores = [
            [{name: fmean(run[key] or 0 for run in runs) for name, runs in by_method.items()} for by_method in results]
            for key in ("t1", "h")
        ]
        print_table(
            f"mNRG over {', '.join(study.name for study in studies)}, against {_REFERENCE}",
            ("method", "by T1", "by H"),
            (
                (name, *(summary([median_normalised_gain(by_set, name, _REFERENCE)], ".2f") for by_set in scores))
                for name in results[0]
            ),
        )


def pool_table(study: Study, seeds: int) -> None:
    def rows() -> Iterator[tuple[str, ...]]:
        for run in _WITH_A_POOL:
            plain = _seeded(study, Run(run.method.split("+")[0]), seeds)
            pooled = [_pool_figures(study, replace(run, seed=seed)) for seed in range(seeds)]
            yield _name(run), _changes(run), *_cells(plain, "t1"), *_cells(pooled, *_FIGURES, "gate_error")

    headings = ("method", "with", "T1 of its base, with no pool", "T1", "U", "S", "H", "gate error")
    print_table(f"{study.name}: with a pool, over {seeds} seeds", headings, rows())


def outside_table(study: Study) -> None:
    rows = (
        (_name(run), *_cells([_pool_figures(study, replace(run, outside=True))], *_FIGURES, "gate_error"))
        for run in _WITH_A_POOL
        if not run.settings
    )
    title = f"{study.name}: half of the pool trains, and the other half is scored"
    print_table(title, ("method", "T1", "U", "S", "H", "gate error"), rows)


def _pool_figures(study: Study, run: Run) -> Figures:
    """A network's calibration run never meets the pool, so it can be shared. A closed form's folds use pools."""
    return study.figures(run) if run.method in ("auto", "gaussian") else study.variant(run)


def ablation_table(study: Study, seeds: int) -> None:
    pairs = [
        ("HSS alone", Run("f-clswgan+hars", {"hars.hus": False}), 1),
        ("HUS alone", Run("f-clswgan+hars", {"hars.hss": False}), 1),
        *(("", run, seeds) for run in _HEADLINE if "+" in run.method),
    ]
    for base in ("dem", "f-clswgan"):
        selections = ("random", "pncf", "ss", "ss-and-cf", "ss-or-cf") if base == "dem" else ("random", "pncf")
        changes: list[dict[str, object]] = [{"harst.selection": selection} for selection in ("cf", *selections)]
        changes += [
            {"harst.selection": selection, "harst.keep": False} for selection in ("cf", "random") if base == "dem"
        ]
        pairs += [("", Run(f"{base}+harst", change, pool="test-unseen"), 1) for change in changes]
    _print_differences(study, "each boost against its base, seed for seed", pairs)


def sweep_table(study: Study) -> None:
    counts = sorted({max(int((~study.seen).sum()) * share // 10, 1) for share in (2, 8)})
    hars = [("k", k) for k in counts] + [("alpha", 2), ("alpha", 4), ("beta", 1.5), ("beta", 4)]
    harst = [("k", k) for k in counts] + [("rounds", rounds) for rounds in (1, 3, 15)]
    runs = [Run("f-clswgan+hars"), *(Run("f-clswgan+hars", {f"hars.{key}": value}) for key, value in hars)]
    changes = [{}, *({f"harst.{key}": value} for key, value in harst)]
    runs += [Run("dem+harst", change, pool="test-unseen") for change in changes]
    _print_differences(study, "one setting at a time, against the base", [("", run, 1) for run in runs])


def _print_differences(study: Study, title: str, pairs: Sequence[tuple[str, Run, int]]) -> None:
    def rows() -> Iterator[tuple[object, ...]]:
        for label, run, seeds in pairs:
            boosted = [study.variant(replace(run, seed=seed)) for seed in range(seeds)]
            plain = _seeded(study, Run(run.method.split("+")[0]), seeds)
            gains = (
                summary(
                    (run[key] - base[key] for run, base in zip(boosted, plain, strict=True) if base[key] is not None),
                    "+.1f",
                )
                for key in ("t1", "h")
            )
            yield _name(run), label or _changes(run), seeds, *gains

    print_table(f"{study.name}: {title}", ("method", "with", "seeds", "T1", "H"), rows())


def _seeded(study: Study, run: Run, seeds: int) -> list[Figures]:
    """Only the first seed is timed, so the others may share their base's calibration run."""
    later = study.variant if "+" in run.method else study.figures
    return [study.figures(run), *(later(replace(run, seed=seed)) for seed in range(1, seeds))]


def _cells(runs: Sequence[Figures], *keys: str) -> list[str]:
    return [summary(run[key] for run in runs) for key in keys]


def _changes(run: Run) -> str:
    return ", ".join(f"{key}={value}" for key, value in run.settings.items())


def _name(run: Run) -> str:
    return run.method + (f"@{run.pool}" if run.pool else "")
