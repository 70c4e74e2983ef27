"""Labels that are likely wrong, and a person's word that one is right."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy.orm import Session

from zslapi.limits import MOST_CHECKED_LABELS
from zslengine.checks import check_names, quoted
from zslengine.errors import InvalidInputError
from zslengine.review.wrong_labels import find_wrong_labels
from zslserver.service.backend import Backend
from zslserver.service.review.reading import ONE_AT_A_TIME, points_of, some_of
from zslserver.service.review.showing import checked_count, found_samples, shown
from zslserver.service.review.suggesting import Suggestion
from zslserver.store import classes, classifiers
from zslserver.store.requests import write_once
from zslserver.store.samples import confirmations
from zslserver.store.samples.snapshots import TEST, TRAIN, Snapshot
from zslserver.store.tables import Json
from zslserver.values import RequestKey


@dataclass(frozen=True)
class WrongLabels:
    suggestions: list[Suggestion]
    total_count: int
    checked_count: int


def suggest_corrections(
    backend: Backend, name: str, count: int, with_content: bool, with_confirmed: bool
) -> WrongLabels:
    """Test samples are checked too, but have no say, since their labels must never influence a model."""
    count = checked_count(count)
    with backend.database.read() as session:
        samples = Snapshot.of(classifiers.named(session, name))
        train, test = samples.locations(session, TRAIN), samples.locations(session, TEST)
        names = {class_id: label for class_id, (label, _) in classes.labels(session, samples).items()}
        confirmed = set() if with_confirmed else confirmations.of_classifier(session, samples.classifier_id)
    train = some_of(train, MOST_CHECKED_LABELS)
    locations = np.concatenate([train, some_of(test, MOST_CHECKED_LABELS - len(train))])
    if not len(train):
        return WrongLabels([], 0, 0)
    with ONE_AT_A_TIME:
        points, votes = points_of(backend.database, samples, locations), np.arange(len(locations)) < len(train)
        wrong = find_wrong_labels(points, locations["class_id"], votes)
    keys = locations[["blob_id", "position", "class_id"]]
    wrong = [entry for entry in wrong if keys[entry.row].item() not in confirmed]
    found = shown(backend.database, samples, locations[[entry.row for entry in wrong[:count]]], with_content)
    suggestions = [
        Suggestion.of(
            sample,
            [(names[class_id], probability) for class_id, probability in entry.guesses],
            names[locations["class_id"][entry.row]],
        )
        for sample, entry in zip(found, wrong, strict=False)
    ]
    return WrongLabels(suggestions, len(wrong), len(locations))


def confirm_labels(backend: Backend, name: str, ids: Sequence[str], key: RequestKey) -> None:
    check_names(ids, "ids")

    def confirm(session: Session) -> Json:
        classifier = classifiers.by_id(session, classifiers.named(session, name).id, lock=True)
        found = found_samples(session, classifier, ids)
        for index, sample in enumerate(found):
            if sample.class_id is None:
                raise InvalidInputError(f"ids[{index}] is {quoted(ids[index])}, which has no label; label it first")
        confirmations.add(session, found)
        return {}

    write_once(backend.database, key, confirm)
