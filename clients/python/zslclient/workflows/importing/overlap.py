"""What an import would do to the samples that are there already, having the same ids."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zslapi.v1 import classifiers_pb2 as pb
from zslclient.client import Client
from zslclient.errors import ZslError
from zslclient.files.readers.dataset import Dataset

FeaturesOf = Callable[[list[int]], NDArray[Any]]  # some rows' features, encoding them if need be

_ROUNDING = 1e-3


def reconciled(client: Client, name: str, dataset: Dataset, features_of: FeaturesOf) -> Dataset:
    """A file with no label at all takes none away, and no other row takes a labelled sample's id to another split."""
    splits = {own.id: own.split for own in client.list_samples(name)}
    lists, notes = dict(dataset.lists), list(dataset.notes)
    stored = {key: [row for row in rows.tolist() if dataset.ids[row] in splits] for key, rows in lists.items()}
    crossings = (("trainval", "test"), ("test_seen", "train"), ("test_unseen", "train"))
    moved = [row for key, other in crossings for row in stored[key] if splits[dataset.ids[row]] == other]
    kept = [row for row in stored["unlabeled"] if splits[dataset.ids[row]] != "unlabeled"]
    kept = kept if (dataset.labels < 0).all() else []
    if kept:
        lists["unlabeled"] = np.setdiff1d(lists["unlabeled"], kept)
        notes.append(f"Already labelled, and left as they are: {len(kept)}.")
    if own := _first_unlike(client, name, {dataset.ids[row]: row for row in moved + kept}, features_of):
        place = f"{splits[own]} and unlabeled" if kept else "train and test"
        raise ZslError(
            f"the id {own!r} would be in both {place}, since another {splits[own]} sample has it; give the rows ids "
            "of their own, leave the ids out with --ignore-column, or delete that sample first"
        )
    if replaced := sum(map(len, stored.values())) - len(kept):
        notes.append(f"Samples replaced, having the same ids: {replaced}.")
    return replace(dataset, lists=lists, notes=notes)


def _first_unlike(client: Client, name: str, rows: dict[str, int], features_of: FeaturesOf) -> str:
    """The id of a stored sample whose features are not those of its row, or nothing."""
    request = pb.ListSamplesRequest(classifier=name, with_features=True)
    for page in client._link.pages(client._link.classifiers.ListSamples, request) if rows else ():
        samples = [own for own in page.samples if own.id in rows]
        for sample, features in zip(samples, features_of([rows[own.id] for own in samples]), strict=True):
            if not np.allclose(np.frombuffer(sample.features, "<f4"), features, rtol=_ROUNDING, atol=_ROUNDING):
                return sample.id
    return ""
