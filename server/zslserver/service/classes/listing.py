"""Listing a classifier's classes, and their former names."""

from dataclasses import dataclass

import numpy as np

from zslengine.arrays import Floats
from zslengine.errors import InvalidInputError
from zslserver.service.backend import Backend
from zslserver.service.paging import Page, count_that_fit, page_size, read_token, write_token
from zslserver.store import classes, classifiers, former_names
from zslserver.store.models import versions
from zslserver.store.samples.snapshots import Snapshot

_MOST_CLASSES_A_PAGE = 2000
_MOST_VALUES_A_PAGE = 1 << 18


@dataclass(frozen=True, eq=False)
class Class:
    id: int
    name: str
    prototype: Floats
    seen: bool
    descriptions: list[str]


@dataclass(frozen=True)
class FormerName:
    name: str
    current_name: str
    merged: bool


def list_classes(backend: Backend, name: str, version: int, asked_size: int, token: str) -> tuple[int, Page[Class]]:
    """Also returns the number of the version whose classes these are, or 0 if none is live."""
    with backend.database.read() as session:
        classifier = classifiers.named(session, name)
        # The token pins the version, so that pages agree even if a new one goes live between them.
        number, after_id = read_token(token, version or classifier.live_version, 0)
        if version not in (0, number):
            raise InvalidInputError(f"page_token is for version {number}; keep version the same on every page")
        size = page_size(asked_size, min(_MOST_VALUES_A_PAGE // classifier.prototype_width, _MOST_CLASSES_A_PAGE))
        source = versions.get(session, classifier, number) if number else Snapshot.of(classifier)
        rows = classes.with_seen(session, source, after_id, size + 1)
    listed = [
        Class(row.class_id, row.name, np.frombuffer(row.prototype, "<f4"), seen, row.descriptions or [])
        if classes.is_sound(row)
        else Class(row.class_id, row.name, np.empty(0, np.float32), seen, [])  # so that a client sends it again
        for row, seen in rows[:size]
    ]
    size = count_that_fit(len("".join(item.descriptions).encode()) for item in listed)
    return number, Page(listed[:size], write_token(number, listed[size - 1].id) if len(rows) > size else "")


def list_former_names(backend: Backend, name: str, asked_size: int, token: str) -> Page[FormerName]:
    size = page_size(asked_size, _MOST_CLASSES_A_PAGE)
    with backend.database.read() as session:
        rows = former_names.page(session, classifiers.named(session, name).id, read_token(token, 0, 0), size + 1)
    listed = [FormerName(row.name, successor.name, successor.merged) for row, successor in rows[:size]]
    return Page(listed, write_token(rows[size - 1][0].revision, rows[size - 1][0].class_id) if len(rows) > size else "")
