"""Fits the weights of `zslengine.review.novelty`, on training rows alone."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

from benchmarks.amounts.sets import LabelledSet
from benchmarks.printing import print_table
from benchmarks.review.hiding import Case, tuning_classes
from zslengine.arrays import Floats, Indexes
from zslengine.review.discovery import best_apart, propose
from zslengine.review.novelty import WEIGHTS, Answers

_PURE = 0.6
_PENALTY, _LEAST_REWARD = 0.002, 0.003


class _Setting(NamedTuple):
    dataset: str
    classes: int
    pool_rows: int  # of a class, at most
    pool: str
    hidden: int


# Pools of many shapes, so that the weights count on no class's size.
_SETTINGS = {
    "bank": _Setting("banking77", 77, 45, "even", 5),
    "bankS": _Setting("banking77", 77, 60, "skewed", 4),
    "bank12": _Setting("banking77", 12, 60, "even", 1),
    "bankT": _Setting("banking77", 30, 10, "even", 2),
    "bankN": _Setting("banking77", 16, 40, "mostly new", 1),
    "clin": _Setting("clinc150", 150, 18, "even", 6),
    "clinS": _Setting("clinc150", 150, 40, "skewed", 5),
    "clin8": _Setting("clinc150", 8, 50, "skewed", 1),
    "clinA": _Setting("clinc150", 60, 50, "half absent", 2),
    "clinN": _Setting("clinc150", 6, 30, "mostly new", 2),
    "groc": _Setting("grocery", 81, 10, "even", 4),
}


class Trial(NamedTuple):
    """The search for one hidden class, without the clusters that are mostly another."""

    kind: tuple[str, str]
    sets: list[Indexes]
    row_count: int
    features: Floats
    purity: Floats
    reward: Floats


def run(datasets: Mapping[str, LabelledSet]) -> None:
    fit([trial for kind, case in cases(datasets, _SETTINGS) for trial in trials(kind, case)])


def cases(datasets: Mapping[str, LabelledSet], names: Iterable[str]) -> Iterator[tuple[tuple[str, str], Case]]:
    for name in names:
        setting = _SETTINGS[name]
        is_banking = setting.dataset == "banking77"
        counts = {
            "names": 30 if is_banking and setting.classes == 77 else 14,
            "few": 8 if is_banking or setting.classes < 10 else 4,
            "many": 4 if setting.classes < 60 else 2,
            "mixed": 4,
        }
        for amount, count in counts.items():
            yield from (((name, amount), _case(datasets[setting.dataset], name, amount, seed)) for seed in range(count))


def _case(dataset: LabelledSet, name: str, amount: str, seed: int) -> Case:
    setting, class_count = _SETTINGS[name], len(dataset.class_names)
    random = np.random.default_rng([seed, len(name), setting.classes])
    is_alone = amount == "names" and setting.classes >= 60 and seed % 3 < 2
    hidden = random.choice(tuning_classes(dataset), 1 if is_alone else setting.hidden, replace=False)
    others = np.setdiff1d(np.arange(class_count), hidden)
    known, pool, examples = np.sort(random.choice(others, setting.classes - len(hidden), replace=False)), [], []
    tenths = 5 if setting.classes <= 20 else 7 if dataset.name == "grocery" else 4
    for label in (*hidden, *known):
        rows, is_hidden = random.permutation(dataset.train[dataset.labels[dataset.train] == label]), label in hidden
        size, skewed = min(setting.pool_rows, len(rows) * tenths // 10), 10 ** -(random.random() / (1 + is_hidden))
        shares = {"even": 1, "skewed": skewed, "half absent": 1 if is_hidden else 0.3 * (random.random() < 0.5)}
        shares["mostly new"] = 1 if is_hidden else 0.06 * skewed * (seed % 3)
        pool.append(rows[: int(size * shares[setting.pool])])
        if not is_hidden:
            mixed = 30 * (random.random() < (0.25, 0.75)[seed % 2])
            examples.append(
                rows[size:][: {"names": 0, "few": (2, 5, 5, 10)[seed % 4], "many": 50, "mixed": mixed}[amount]]
            )
    features, truth = dataset.features[np.concatenate(pool)], dataset.labels[np.concatenate(pool)]
    if setting.pool == "skewed" and dataset.out_of_scope is not None:
        strays = dataset.out_of_scope[random.permutation(len(dataset.out_of_scope))[: len(truth) // 10]]
        features, truth = np.vstack([features, strays]), np.append(truth, [class_count] * len(strays))
    return Case.trained(dataset, known, np.concatenate(examples), features, truth, hidden)


def trials(kind: tuple[str, str], case: Case) -> Iterator[Trial]:
    sets, features = propose(case.projection(case.pool), Answers.of(case.model, case.pool), case.labelled)
    is_hidden = (case.truth[:, None] == case.hidden).astype(np.float32)
    purities = sets.means(is_hidden)
    overlaps = 2 * sets.sums(is_hidden) / (sets.sizes[:, None] + is_hidden.sum(axis=0))
    for purity, overlap in zip(purities.T, overlaps.T, strict=True):
        kept, reward = (
            np.flatnonzero(purities.max(axis=1) <= np.maximum(purity, _PURE)),
            (purity > _PURE) * (purity * overlap) ** 2,
        )
        if reward[kept].any():
            members, reward = [sets.sets[index] for index in kept], reward[kept] / reward[kept].max()
            yield Trial(kind, members, len(case.pool), features[kept].astype(np.float32), purity[kept], reward)


def fit(found: list[Trial]) -> None:
    """A softmax over each trial's clusters should pick one that is pure, and holds most of the hidden class."""
    features, rewards = (
        np.vstack([trial.features for trial in found]),
        np.concatenate([trial.reward for trial in found]),
    )
    sizes, kinds = [len(trial.reward) for trial in found], Counter(trial.kind for trial in found)
    starts, trial_of = np.cumsum([0, *sizes[:-1]]), np.repeat(np.arange(len(found)), sizes)
    shares, scale = np.array([kinds[trial.kind] ** -0.5 for trial in found]), features.std(axis=0)
    shares, features = shares / shares.sum(), features / scale

    def loss(weights: Floats) -> tuple[float, Floats]:
        scores = features @ weights.astype(np.float32)
        odds = np.exp(scores - np.maximum.reduceat(scores, starts)[trial_of])
        chosen = odds / np.add.reduceat(odds, starts)[trial_of]
        expected = np.add.reduceat(chosen * rewards, starts)
        slopes = chosen * (rewards - expected[trial_of]) * (shares / (expected + _LEAST_REWARD))[trial_of]
        value = _PENALTY * weights @ weights - shares @ np.log(expected + _LEAST_REWARD)
        return float(value), 2 * _PENALTY * weights - slopes.astype(np.float32) @ features

    weights = minimize(loss, np.zeros(len(scale)), jac=True, method="L-BFGS-B", tol=1e-6).x / scale
    best = [
        ((trial.features[index] @ weights, np.log(trial.row_count)), trial.purity[index] > 0.5)
        for trial in found
        for index, _ in islice(best_apart(trial.sets, trial.features @ weights, trial.row_count), 5)
    ]
    line = LogisticRegression().fit(*zip(*best, strict=True))
    rows = [*zip(WEIGHTS, weights, strict=True), *(("LOG_ODDS", value) for value in (*line.coef_[0], *line.intercept_))]
    print_table("The weights of discovery", ("feature", "weight"), ((name, f"{value:.2f}") for name, value in rows))
