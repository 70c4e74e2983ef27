"""Scores two versions on the same rows, for the guard against a worse model and for `CompareVersions`.

Test samples judge, less any that either version has learned from. Where they are few or missing, the samples that both
models were trained on do. Newer training samples never judge: they are in doubt, and only one model knows them.
"""

from collections import defaultdict

import numpy as np

from zslengine.arrays import Floats, Indexes, blocks
from zslengine.evaluation.head_to_head import HeadToHead, believable_labels, class_losses, is_clearly_worse
from zslengine.evaluation.precision import ANSWER
from zslserver.service.judging.learned import learned_rows, trained_rows
from zslserver.service.judging.scored import ENOUGH_TEST_ROWS, Scored, Source
from zslserver.serving.encoding.samples import as_read_by
from zslserver.store import classes, classifiers
from zslserver.store.database import Database
from zslserver.store.models import versions
from zslserver.store.samples.fingerprints import KnownRows, at_training, known_rows
from zslserver.store.samples.snapshots import LOCATION, TEST, TRAIN, Snapshot, are_among
from zslserver.store.tables import Classifier, StoredModel
from zslserver.values import Split

_MOST_ROWS = 20_000
_MOST_ROWS_TO_ENCODE = 3_000
_MOST_FEATURE_VALUES = 1 << 24
_MOST_SCORES = 1 << 26  # rows x classes
_ENOUGH_CLASSES = 0.9  # the share of the trained classes that test samples must cover, to judge alone
_REMOVED = "(a removed class)"
_UNKNOWN_GAP = 0.5  # between the accuracy on training rows and on new ones
_GAP_VARIATION = 0.02  # from one training to the next, on the same rows


def head_to_head(database: Database, old_number: int, old: Scored, new: Scored) -> HeadToHead | None:
    """Return None if no rows can judge the two."""
    with database.read() as session:
        classifier = classifiers.by_id(session, old.loaded.classifier_id)
    contest = _Contest(database, classifier, old_number, old, new)
    tests = contest.test_rows()
    tested = contest.on_test_rows(tests)
    covered = np.isin(np.unique(contest.old_rows.labels), tests.labels)
    is_enough = len(tests.labels) >= ENOUGH_TEST_ROWS and covered.sum() >= _ENOUGH_CLASSES * len(covered)
    if tested and (tested.clearly_worse or is_enough):
        return tested
    trained = contest.on_training_rows()
    return trained if tested is None or (trained and trained.clearly_worse) else tested


class _Contest:
    def __init__(self, database: Database, classifier: Classifier, old_number: int, old: Scored, new: Scored) -> None:
        self._database, self._classifier, self._samples = database, classifier, Snapshot.of(classifier)
        self._old_number, self._old, self._new = old_number, old, new
        self._shared_ids = np.intersect1d(old.loaded.class_ids, new.loaded.class_ids)
        self.old_rows, self._new_rows = (trained_rows(database, side.loaded) for side in (old, new))

    def test_rows(self) -> KnownRows:
        with self._database.read() as session:
            locations = self._samples.locations(session, TEST)
        tests = known_rows(self._database, self._samples, locations)
        for side in (self._old, self._new) if len(tests.labels) else ():
            learned = learned_rows(self._database, side.loaded, side.sample_revision)
            tests = tests[~np.isin(tests.fingerprints, learned.fingerprints)]
        return tests[np.isin(tests.labels, self._shared_ids)]

    def on_test_rows(self, tests: KnownRows) -> HeadToHead | None:
        if not len(tests.labels):
            return None
        earlier = at_training(self._database, self._old.loaded.model_id, Split.TEST)
        return self._answered_now(Source.TEST, tests, earlier)

    def on_training_rows(self) -> HeadToHead | None:
        """A model can learn its own rows by heart, so it is best judged by its folds' answers, which `auto` keeps."""
        rows = self._new_rows
        rows = rows[np.isin(rows.fingerprints, self.old_rows.fingerprints) & np.isin(rows.labels, self._shared_ids)]
        rows = self._still_stored(rows)
        with self._database.read() as session:
            stored = [versions.out_of_fold(session, side.loaded.model_id) for side in (self._old, self._new)]
        old, new = (dict(np.frombuffer(data or b"", ANSWER)[["row", "class"]].tolist()) for data in stored)
        if self._old.loaded.model_id != self._new.loaded.model_id:
            held = rows[np.isin(rows.fingerprints, [*old, *new])]
            answers = [
                np.array([side.get(row, 0) for row in held.fingerprints.tolist()], np.int64) for side in (old, new)
            ]
            for side in answers:  # only the new model's folds knew a class that has come since
                side[~np.isin(side, np.append(self.old_rows.labels, held.labels))] = 0
            if found := self._judged(Source.HELD_OUT, held, self.old_rows, *answers):
                return found
        return self._answered_now(Source.TRAINING, rows, self.old_rows) if len(rows.labels) else None

    def _answered_now(self, source: Source, rows: KnownRows, earlier: KnownRows) -> HeadToHead | None:
        rows = rows[np.sort(np.random.default_rng(0).permutation(len(rows.labels))[: self._most_rows()])]
        # A class that has only now got samples rightly takes some from its neighbours, and no row here can credit it.
        newcomers = np.setdiff1d(self._new_rows.labels, np.append(self.old_rows.labels, rows.labels))
        old, new = (self._answers(side, rows, newcomers) for side in (self._old, self._new))
        readable = (old > 0) & (new > 0)
        return self._judged(source, rows[readable], earlier, old[readable], new[readable])

    def _judged(
        self, source: Source, rows: KnownRows, earlier: KnownRows, old: Indexes, new: Indexes
    ) -> HeadToHead | None:
        """`old` and `new` are the models' answers, or 0. `earlier` has the labels from when the old one was trained."""
        if not (old.any() and new.any()):
            return None
        first, second = self._labels(rows, earlier)
        old_hits, new_hits = (np.where(side > 0, (side == first) | (side == second), np.nan) for side in (old, new))
        allowance = self._allowance(float(old_hits.mean())) if source == Source.TRAINING else 0.0
        names = defaultdict(lambda: _REMOVED, self._old.names() | self._new.names())
        return HeadToHead(
            old_version=self._old_number,
            source=source.value,
            rows=int(np.count_nonzero(new)),
            old_accuracy=100 * float(np.nanmean(old_hits)),
            new_accuracy=100 * float(np.nanmean(new_hits)),
            clearly_worse=is_clearly_worse(old_hits, new_hits, allowance),
            suffered=class_losses(first, old_hits, new_hits, new, names),
        )

    def _labels(self, rows: KnownRows, earlier: KnownRows) -> tuple[Indexes, Indexes]:
        standing, former = set(pairs := earlier.pairs()), dict(pairs)
        before = np.array([pair[1] if pair in standing else former.get(*pair) for pair in rows.pairs()], np.int64)
        before = np.where(np.isin(before, self._old.loaded.class_ids), before, rows.labels)
        # A move out of a class that is gone, or into one that had no samples, is a merge or a split.
        disputed = (
            (before != rows.labels) & np.isin(before, self._shared_ids) & np.isin(rows.labels, self.old_rows.labels)
        )
        if not disputed.any():
            return before, rows.labels
        features = self._samples.rows(self._database, rows.locations)
        return believable_labels(features, before, rows.labels, disputed, self._prototypes())

    def _prototypes(self) -> dict[int, Floats]:
        if not self._classifier.shared_space:
            return {}
        with self._database.read() as session:
            definitions = classes.at_revision(session, self._classifier.id, self._classifier.class_revision)
        return {row.class_id: np.frombuffer(row.prototype, "<f4") for row in definitions}

    def _allowance(self, old_accuracy: float) -> float:
        """How much more the old model gains from having met these rows than the new one may.

        Such a gap shrinks as the rows grow in number, so without this a far better model could seem worse.
        """
        with self._database.read() as session:
            old, new = (session.get_one(StoredModel, side.loaded.model_id) for side in (self._old, self._new))
        if old.id == new.id:
            return 0.0
        old_estimate = (old.expected_metrics or {}).get("accuracy")
        gap = _UNKNOWN_GAP if old_estimate is None else max(old_accuracy - old_estimate / 100, 0)
        is_alike = old.recipe["method"] == new.recipe["method"]
        shrinkage = gap * (1 - is_alike * len(self.old_rows.labels) / len(self._new_rows.labels))
        return max(shrinkage, min(gap, _GAP_VARIATION))

    def _answers(self, side: Scored, rows: KnownRows, left_out: Indexes) -> Indexes:
        """Each row's class id, or 0 if a tuned encoder has no text for it."""
        loaded, answers = side.loaded, np.zeros(len(rows.labels), np.int64)
        chosen = ~np.isin(loaded.class_ids, left_out)
        samples = as_read_by(side.encoder, self._samples, skips_textless=True)
        for positions, features in samples.stream(self._database, rows.locations):
            for block in blocks(len(features), len(chosen)):
                best = loaded.model.logits(features[block], chosen).argmax(axis=1)
                answers[positions[block]] = loaded.class_ids[chosen][best]
        return answers

    def _still_stored(self, rows: KnownRows) -> KnownRows:
        """A row that has been deleted or replaced may be erased. It judges only if a training sample is the same."""
        with self._database.read() as session:
            today = self._samples.locations(session, TRAIN)
        is_gone = ~are_among(rows.locations, today)
        if not is_gone.any():
            return rows
        newer = known_rows(self._database, self._samples, today[~are_among(today, rows.locations)])
        copies = dict(zip(newer.fingerprints.tolist(), newer.locations, strict=True))
        gone = rows[is_gone & np.isin(rows.fingerprints, newer.fingerprints)]
        locations = np.array([copies[fingerprint] for fingerprint in gone.fingerprints.tolist()], LOCATION)
        locations["class_id"] = gone.labels
        return rows[~is_gone] + KnownRows(locations, gone.fingerprints)

    def _most_rows(self) -> int:
        most = _MOST_ROWS_TO_ENCODE if self._old.encoder or self._new.encoder else _MOST_ROWS
        return min(most, _MOST_FEATURE_VALUES // self._samples.feature_width, _MOST_SCORES // len(self._shared_ids))
