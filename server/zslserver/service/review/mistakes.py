"""The test samples that a version gets wrong."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from zslengine.checks import check_name
from zslengine.evaluation.pools import PoolPredictions
from zslserver.service.backend import Backend
from zslserver.service.paging import Page, page_size, read_token, write_token
from zslserver.service.review.showing import shown
from zslserver.service.versions.reading import load_with_samples
from zslserver.store.database import Database
from zslserver.store.models.loading import LoadedModel
from zslserver.store.samples.snapshots import TEST, Locations, Snapshot
from zslserver.store.tables import Sample

_LARGEST_PAGE = 200
_ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class Mistake:
    id: str
    label: str
    guess: str
    probability: float
    text: str
    image: bytes


def list_mistakes(
    backend: Backend, name: str, number: int, label: str, guess: str, asked_size: int, token: str
) -> tuple[int, Page[Mistake]]:
    """Return the version's number too. A token pins it and the samples, so that a caller can relabel as it reads."""
    size, (number, revision, start) = page_size(asked_size, _LARGEST_PAGE), read_token(token, number, 0, 0)
    version, loaded, samples = load_with_samples(backend, name, number)
    samples = replace(samples, revision=revision or samples.revision, class_revision=loaded.class_revision)
    of_class, given = _position(loaded, label, "label"), _position(loaded, guess, "guess")
    with backend.database.read() as session:
        wanted = TEST if of_class is None else TEST & (Sample.class_id == int(loaded.class_ids[of_class]))
        locations = samples.locations(session, wanted)
    wrong = _wrong_answers(backend.database, loaded, samples, locations, start)
    found = list(islice((answer for answer in wrong if given in (None, answer[2])), size + 1))
    page, names = (
        shown(backend.database, samples, locations[[row for row, *_ in found[:size]]]),
        loaded.model.classes.names,
    )
    mistakes = [
        Mistake(sample.id, names[truth], names[answer], probability, sample.text, sample.image)
        for sample, (_, truth, answer, probability) in zip(page, found, strict=False)
    ]
    next_token = write_token(version.number, samples.revision, found[len(page)][0]) if len(found) > len(page) else ""
    return version.number, Page(mistakes, next_token)


def _wrong_answers(
    database: Database, loaded: LoadedModel, samples: Snapshot, locations: Locations, start: int
) -> Iterator[tuple[int, int, int, float]]:
    """Yield a place in `locations`, its class, the model's answer, and that answer's probability."""
    for first in range(start, len(locations), _ROWS_AT_ONCE):
        piece = locations[first : first + _ROWS_AT_ONCE]
        predictions = PoolPredictions(loaded.model, samples.rows(database, piece), loaded.model.classes.in_scope("all"))
        (answers, shares), truths = (
            predictions.likeliest_classes(1),
            np.searchsorted(loaded.class_ids, piece["class_id"]),
        )
        for row in np.flatnonzero(answers[:, 0] != truths).tolist():
            yield first + row, int(truths[row]), int(answers[row, 0]), float(shares[row, 0])


def _position(loaded: LoadedModel, class_name: str, field: str) -> int | None:
    if not class_name:
        return None
    check_name(class_name, field)
    return loaded.model.classes.position_of(class_name, field)
