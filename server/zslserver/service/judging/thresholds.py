"""Works out a model's threshold for routing, from its answers for held-out rows."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cache

import numpy as np
from sqlalchemy.orm import Session

from zslengine.arrays import Floats, Indexes, blocks
from zslengine.errors import NotPossibleError
from zslengine.evaluation.precision import ANSWER, REJECTED, Answers, PrecisionCurve, answers_of
from zslengine.model.model import Model
from zslserver.service.classes.wording import listed
from zslserver.service.judging.learned import are_learned
from zslserver.service.judging.scored import ENOUGH_TEST_ROWS, Scored, Source
from zslserver.serving.corrections.none_of_these import LoadedNoneOfThese, load_none_of_these
from zslserver.serving.encoding.samples import as_read_by
from zslserver.store import classifiers
from zslserver.store.database import Database
from zslserver.store.models import versions
from zslserver.store.samples.snapshots import TEST, Locations, Snapshot
from zslserver.store.tables import Classifier, Json
from zslserver.values import NO_CLASS, Split

_ROWS = {Source.TEST: "test rows", Source.HELD_OUT: "held-out training rows"}


@dataclass(frozen=True)
class Routing:
    precision: float
    threshold: float
    source: str
    rows: int
    coverage: float
    warning: str = ""


@dataclass(frozen=True)
class HeldOut:
    source: Source
    rows: int
    curve: PrecisionCurve
    notes: list[str]


class Router:
    """Gives a model that is about to go live its own threshold, for the precision that the live version has."""

    def __init__(self, database: Database, classifier_id: int, scored: Callable[[], Scored]) -> None:
        self._held_out = cache(lambda: held_out(database, scored()))
        with database.read() as session:
            is_on = versions.live_routing(session, classifiers.by_id(session, classifier_id))
        if is_on:  # this is slow, so it happens under the lock only if routing is turned on in between
            self._held_out()

    def routing(self, session: Session, classifier: Classifier) -> Json | None:
        if not (earlier := versions.live_routing(session, classifier)):
            return None
        try:
            return asdict(routing_for(earlier["precision"], self._held_out()))
        except NotPossibleError as error:  # to reject every row would stop all traffic
            warning = f"the threshold is an earlier model's, since {error}"
            return asdict(Routing(earlier["precision"], earlier["threshold"], "", 0, 0.0, warning))


def held_out(database: Database, scored: Scored) -> HeldOut | None:
    """Use the test samples, unless they are few and training held out more."""
    loaded = scored.loaded
    with database.read() as session:
        classifier = classifiers.by_id(session, loaded.classifier_id)
        samples = replace(Snapshot.of(classifier), class_revision=loaded.class_revision)
        tests = np.append(samples.locations(session, TEST), samples.none_of_these_locations(session, TEST))
        out_of_fold = np.frombuffer(versions.out_of_fold(session, loaded.model_id) or b"", ANSWER)
        no_class = load_none_of_these(session, classifier, loaded, scored.encoder)
    out_of_fold = out_of_fold[out_of_fold["weight"] > 0]
    is_learned = are_learned(database, loaded, scored.sample_revision, tests)
    tests, notes = tests[~is_learned], []
    if is_learned.any():
        notes.append(f"Test rows left out, since the model has learned from them: {is_learned.sum():,}.")
    answers, is_of_a_class = _test_answers(database, scored, samples, tests, no_class), tests["class_id"] != NO_CLASS
    if min(len(answers), is_of_a_class.sum()) >= min(len(out_of_fold), ENOUGH_TEST_ROWS):
        source, is_covered = Source.TEST, np.isin(loaded.class_ids, tests["class_id"])
    else:
        source, is_covered, answers = Source.HELD_OUT, loaded.model.classes.seen, out_of_fold
    if not len(answers):
        return None
    if no_class and (source == Source.HELD_OUT or is_of_a_class.all()):
        # They make up as large a share of the held-out rows as they do of the training samples.
        weight = len(answers) / max(classifier.sample_counts[Split.TRAIN] - len(no_class.rows), len(answers))
        answers = np.append(answers, _left_out_answers(loaded.model, no_class, weight))
    if missing := [name for name, covered in zip(loaded.model.classes.names, is_covered, strict=True) if not covered]:
        notes.append(f"No held-out row is of {listed(missing)}, so the precision there is unknown.")
    return HeldOut(source, len(answers), PrecisionCurve(answers), notes)


def routing_for(precision: float, held: HeldOut | None) -> Routing:
    if held is None:
        raise NotPossibleError(
            "there are no held-out rows to choose a threshold on; add labelled rows in the split 'test', "
            "or train with the method auto once classes have a few labelled rows"
        )
    if (point := held.curve.reaching(precision)) is None:
        best = int(1000 * held.curve.best_precision) / 1000
        raise NotPossibleError(
            f"no threshold reaches a precision of {precision:g} on the {held.rows:,} {_ROWS[held.source]}, "
            f"which show {best:g} at most; ask for less, or label more rows and train"
        )
    return Routing(precision, point.threshold, held.source.value, held.rows, point.coverage)


def _test_answers(
    database: Database, scored: Scored, samples: Snapshot, locations: Locations, no_class: LoadedNoneOfThese | None
) -> Answers:
    loaded, parts = scored.loaded, [np.empty(0, ANSWER)]
    for positions, rows in as_read_by(scored.encoder, samples, skips_textless=True).stream(database, locations):
        best, probabilities = _best(loaded.model, rows)
        if no_class:
            probabilities[no_class.rule.rejects(rows, best)] = REJECTED
        parts.append(answers_of(probabilities, loaded.class_ids[best] == locations["class_id"][positions]))
    return np.concatenate(parts)


def _left_out_answers(model: Model, no_class: LoadedNoneOfThese, weight: float) -> Answers:
    """Each training sample of no class, as it would be answered if only the others were known."""
    best, probabilities = _best(model, no_class.rows)
    probabilities[no_class.rule.rejects(no_class.rows, best, are_its_own=True)] = REJECTED
    return answers_of(probabilities, False, weight)


def _best(model: Model, rows: Floats) -> tuple[Indexes, Floats]:
    tables = (model.predict_proba(rows[block]) for block in blocks(len(rows), len(model.classes.names)))
    best, probabilities = zip(*((table.argmax(axis=1), table.max(axis=1)) for table in tables), strict=True)
    return np.concatenate(best), np.concatenate(probabilities)
