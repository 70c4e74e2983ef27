"""Classifying rows, in one call or as a stream of pieces."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from zslapi.limits import MOST_CLASSES, MOST_LABELS_A_CALL
from zslapi.names import canonical
from zslencoders.encoder import Encoded
from zslengine.arrays import Floats, Indexes, Mask, top_columns
from zslengine.checks import check_name, check_new_name, checked_matrix
from zslengine.errors import InvalidInputError, NotPossibleError
from zslserver.errors import LimitError
from zslserver.service.backend import Backend
from zslserver.service.encoders.encoding import (
    Warnings,
    check_rows,
    encode_rows,
    field_of,
    start_encoding,
)
from zslserver.service.encoders.finding import encoder_for
from zslserver.serving.answers.corrected_answers import Answers, answers_for
from zslserver.serving.answers.labels import distribution_among
from zslserver.serving.answers.rejecting import of_no_class, unsure
from zslserver.serving.runtime import ClassifyOptions, ServedVersion, checked_top_k
from zslserver.values import Images, Purpose, Rows, Texts

OnThread = Callable[[Callable[[], Any]], Awaitable[Any]]

_FIRST_CLASS = np.zeros(1, np.int64)
_DEFAULT_OPTIONS = ClassifyOptions()
_FEW_TEXTS = 64  # so many can be checked on an event loop


class VersionChoice(NamedTuple):
    classifier: str
    version: int = 0  # 0 for the live one
    min_version: int = 0


class Query(NamedTuple):
    rows: Rows
    top_k: int = 1
    options: ClassifyOptions = ClassifyOptions()
    labels: Sequence[str] = ()  # classes for this call alone
    min_probability: float | None = None  # in place of the version's threshold for routing

    @property
    def needs_encoder(self) -> bool:
        return bool(self.labels) or not isinstance(self.rows, np.ndarray)


class Classification(NamedTuple):
    version: int
    class_names: list[str]  # only those that some row was given
    class_indexes: Indexes  # into `class_names`: each row's best classes, row after row
    probabilities: Floats  # rows x top_k
    rejected: Mask | None
    warnings: Sequence[str] = ()
    corrected: Mask | None = None  # the rows that a correction decided, if there are any


class Distribution(NamedTuple):
    class_names: Sequence[str]
    probabilities: Floats  # rows x classes, and 0 outside the scope
    rejected: Mask | None
    warnings: Sequence[str]
    corrected: Mask | None = None


class Batch:
    """The rows of one call, which may come in several pieces. One version answers them all."""

    def __init__(self, backend: Backend, served: ServedVersion, is_wanted: Callable[[], bool] = lambda: True) -> None:
        self._backend, self.served, self._is_wanted = backend, served, is_wanted
        self._first_row, self._warnings = 0, Warnings()

    def classify(self, query: Query) -> Classification:
        if query.labels:
            top_k = checked_top_k(query.top_k, len(labels_of(self.served, query)), len(query.rows))
            names, table, rejected, warnings, corrected = self.distribution(query)
            best = top_columns(table, top_k)
            result = _ranked(self.served.number, names, best, np.take_along_axis(table, best, 1), rejected, warnings)
            return result._replace(corrected=corrected)
        rows = self._features(query)
        result = _classified(self.served, rows, query, self._first_row, self._warnings.sentences())
        self._first_row += len(rows)
        return _finished(self._backend, self.served, query, rows, result)

    def distribution(self, query: Query) -> Distribution:
        """Every class's probability or, if the query has labels, each label's."""
        written, model = labels_of(self.served, query), self.served.model
        labels, rows = list(written), self._features(query)
        if labels:
            rows = checked_matrix(rows, "features", model.core.feature_width, self._first_row)
            table, rejected = distribution_among(model, labels, self._prototypes(labels), rows, query.options)
        else:
            table, rejected = self.served.distribution(rows, query.options)
        rejected = _rejected(self.served, query, rows, table.argmax(axis=1), table.max(axis=1), rejected)
        self._first_row += len(rows)
        result = Distribution([*written.values()] or model.classes.names, table, rejected, self._warnings.sentences())
        _sample_traffic(self._backend, self.served, query, rows)
        if (answers := _corrections(self.served, query._replace(labels=labels), rows)) is None:
            return result
        answers.change_table(labels or model.classes.names, table)
        rejected = answers.rejected(rejected, table.max(axis=1), query.min_probability)
        return result._replace(rejected=rejected, corrected=answers.corrected)

    def _features(self, query: Query) -> Floats:
        if not isinstance(rows := query.rows, Texts | Images):
            return _given_features(self.served, rows)
        classifier_id, tuned = self.served.classifier_id, self.served.tuned
        with self._backend.encoders.waiting.place_for(classifier_id):
            return encode_rows(
                self._backend, classifier_id, rows, self._warnings, "", self._first_row, self._is_wanted, tuned
            )

    def _prototypes(self, labels: Sequence[str]) -> dict[str, Floats]:
        """A prototype for each label that is not a class."""
        is_new = np.array([label not in self.served.model.classes.positions for label in labels])
        if not (new := tuple(label for label, unknown in zip(labels, is_new, strict=True) if unknown)):
            return {}
        with self._backend.encoders.waiting.place_for(self.served.classifier_id):
            encoder = self.served.tuned or encoder_for(self._backend, self.served.classifier_id, Purpose.DESCRIPTIONS)
            vectors, new_flags = encoder.encode_labels(new, self._is_wanted)
        flags = np.zeros(len(labels), np.uint8)
        flags[is_new] = new_flags
        self._warnings.add(encoder, "labels", Encoded(vectors, flags))
        return dict(zip(new, vectors, strict=True))


class ClassifyStream:
    """Tells which of a stream's pieces belong to one batch."""

    def __init__(self, backend: Backend, is_wanted: Callable[[], bool]) -> None:
        self._backend, self._is_wanted, self._name = backend, is_wanted, ""
        self._batch: Batch | None = None

    def batch_for(self, choice: VersionChoice, continues_batch: bool) -> Batch:
        if not continues_batch:
            self._name = choice.classifier
            self._batch = Batch(self._backend, find_version(self._backend, choice), self._is_wanted)
        elif self._batch is None or choice.classifier != self._name:
            raise InvalidInputError("continues_batch is set, but no batch of this classifier precedes it; unset it")
        elif choice.version not in (0, number := self._batch.served.number) or choice.min_version > number:
            raise InvalidInputError(
                f"version is {choice.version} and min_version is {choice.min_version}, but version "
                f"{number} began this batch; unset continues_batch"
            )
        return self._batch


def scope_of_names(names: Sequence[str]) -> list[str]:
    if len(names) > MOST_CLASSES:
        raise LimitError(f"scope has more than {MOST_CLASSES} names; name each class once")
    return list(names)


def find_version(backend: Backend, choice: VersionChoice) -> ServedVersion:
    return backend.pinned.get(*choice)


def classify(
    backend: Backend, served: ServedVersion, query: Query, is_wanted: Callable[[], bool] = lambda: True
) -> Classification:
    if isinstance(query.rows, np.ndarray) and not query.labels:
        result = _classified(served, _given_features(served, query.rows), query)
        return _finished(backend, served, query, query.rows, result)
    return Batch(backend, served, is_wanted).classify(query)


async def classify_on_loop(
    backend: Backend, choice: VersionChoice, query: Query, on_thread: OnThread
) -> Classification:
    """Like `classify`, for an event loop. Only what may take long goes to a thread, since the handover has its cost."""
    served, rows = backend.pinned.loaded(*choice), query.rows
    if served is not None and not query.labels and served.is_quick(len(rows), query.options):
        if isinstance(rows, np.ndarray):
            return await _classified_on_loop(backend, served, _given_features(served, rows), query)
        encoder = served.tuned or backend.encoders.loaded(served.classifier_id, Purpose.SAMPLES)
        if encoder is not None and isinstance(rows, Texts) and 0 < len(rows) <= _FEW_TEXTS:
            warnings, field = Warnings(), field_of(rows)
            check_rows(rows, field)
            with backend.encoders.waiting.place_for(served.classifier_id):
                features = warnings.add(encoder, field, await asyncio.wrap_future(start_encoding(encoder, rows, field)))
            return await _classified_on_loop(backend, served, features, query, warnings.sentences())
    has_left = False
    try:
        return await on_thread(lambda: classify(backend, find_version(backend, choice), query, lambda: not has_left))
    finally:
        has_left = True


async def _classified_on_loop(
    backend: Backend, served: ServedVersion, rows: Floats, query: Query, warnings: Sequence[str] = ()
) -> Classification:
    if len(rows) != 1 or query.top_k not in (0, 1) or query.options != _DEFAULT_OPTIONS:
        return _finished(backend, served, query, rows, _classified(served, rows, query, warnings=warnings))
    position, probability = await backend.single_rows.best_class(served, rows)
    names = [served.model.classes.names[position]]
    rejected = _rejected(served, query, rows, [position], probability[0], None)
    result = Classification(served.number, names, _FIRST_CLASS, probability, rejected, warnings)
    return _finished(backend, served, query, rows, result)


def _finished(
    backend: Backend, served: ServedVersion, query: Query, rows: Floats, result: Classification
) -> Classification:
    """The model's answer, as the corrections change it."""
    _sample_traffic(backend, served, query, rows)
    if (answers := _corrections(served, query, rows)) is None:
        return result
    names, indexes, top = answers.ranking(result.class_names, result.class_indexes, result.probabilities)
    rejected = answers.rejected(result.rejected, top[:, 0], query.min_probability)
    return _ranked(result.version, names, indexes, top, rejected, result.warnings)._replace(corrected=answers.corrected)


def _sample_traffic(backend: Backend, served: ServedVersion, query: Query, rows: Floats) -> None:
    if served.traffic_sample_size and not query.labels:
        backend.traffic.offer(served, query.rows, rows)


def _corrections(served: ServedVersion, query: Query, rows: Floats) -> Answers | None:
    if served.corrections is None:
        return None
    texts = query.rows.items if isinstance(query.rows, Texts) else ()
    return answers_for(served, rows, texts, query.options.scope, query.labels)


def _given_features(served: ServedVersion, features: Floats) -> Floats:
    """Another encoder's vectors have the right width, so a tuned model would answer them, and be wrong."""
    if served.tuned and len(features):
        raise NotPossibleError(
            f"version {served.number} has a tuned encoder, so it cannot take vectors; send the texts themselves "
            "(upgrade a client of release 0.3, which sends vectors), or use a version that is not tuned"
        )
    return features


def labels_of(served: ServedVersion, query: Query) -> dict[str, str]:
    """Each different label as the caller first wrote it, under the name that the model has or will get for it."""
    if len(query.labels) > MOST_LABELS_A_CALL:
        raise LimitError(f"labels has {len(query.labels)} names; give at most {MOST_LABELS_A_CALL}, or register them")
    if query.labels and query.options.scope != "all":
        raise InvalidInputError("both labels and scope are set; keep one of them")
    written: dict[str, str] = {}
    classes, new = served.model.classes.spellings, dict[str, str]()
    for index, label in enumerate(query.labels):
        check_name(label, f"labels[{index}]")
        if label not in classes:
            check_new_name(label, f"labels[{index}]")
        written.setdefault(classes.of(label) if label in classes else new.setdefault(canonical(label), label), label)
    return written


def _classified(
    served: ServedVersion, rows: Floats, query: Query, first_row: int = 0, warnings: Sequence[str] = ()
) -> Classification:
    """`first_row` is the number that errors give to the first of these rows."""
    names, top_k, options = served.model.classes.names, query.top_k, query.options
    if len(rows) == 1 and top_k in (0, 1) and not (first_row or options.unseen_bias or options.false_reject_rate):
        ((position, probability),) = served.best_of_each(served.checked(rows), options.scope)
        rejected = _rejected(served, query, rows, [position], probability[0], None)
        return Classification(served.number, [names[position]], _FIRST_CLASS, probability, rejected, warnings)
    best, top, rejected = served.classify(rows, top_k, options, first_row)
    rejected = _rejected(served, query, rows, best[:, 0], top[:, 0], rejected)
    return _ranked(served.number, names, best, top, rejected, warnings)


def _rejected(
    served: ServedVersion, query: Query, rows: Floats, best: ArrayLike, probabilities: Floats, rejected: Mask | None
) -> Mask | None:
    """Routing gives way to a call's own threshold. Neither it nor "none of these" was said of a call's own labels."""
    if query.labels:
        return unsure(query.min_probability, probabilities, rejected)
    is_routed = query.min_probability is None and not query.options.false_reject_rate
    rejected = unsure(served.threshold if is_routed else query.min_probability, probabilities, rejected)
    return of_no_class(served, rows, best, rejected)


def _ranked(
    version: int, names: Sequence[str], best: Indexes, top: Floats, rejected: Mask | None, warnings: Sequence[str]
) -> Classification:
    # One row's classes are already distinct, and sorting them would be a fair share of its latency.
    used, indexes = (best[0], np.arange(best.size)) if len(best) == 1 else np.unique(best, return_inverse=True)
    return Classification(version, [names[at] for at in used.tolist()], indexes, top, rejected, warnings)
