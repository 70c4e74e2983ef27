"""What an import would do to the samples that are there already, having the same ids."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zslapi.v1 import classifiers_pb2 as pb
from zslclient.client import Client
from zslclient.errors import ZslError
from zslclient.readers.dataset import Dataset

_ROUNDING = 1e-3


def reconciled(client: Client, name: str, dataset: Dataset, features_of: Callable[[int], NDArray[Any]]) -> Dataset:
    """A file with no label at all takes none away, and a test file that reuses the training file's ids is refused."""
    splits = {own.id: own.split for own in client.list_samples(name)}
    lists, notes = dict(dataset.lists), list(dataset.notes)
    if (dataset.labels < 0).all():
        lists["unlabeled"] = np.flatnonzero([splits.get(own, "unlabeled") == "unlabeled" for own in dataset.ids])
        if kept := len(dataset.ids) - len(lists["unlabeled"]):
            notes.append(f"Already labelled, and left as they are: {kept}.")
    stored = {key: [row for row in rows.tolist() if dataset.ids[row] in splits] for key, rows in lists.items()}
    crossings = (("trainval", "test"), ("test_seen", "train"), ("test_unseen", "train"))
    if moved := {
        dataset.ids[row]: row for key, to in crossings for row in stored[key] if splits[dataset.ids[row]] == to
    }:
        own, features = _first_stored(client, name, moved)
        if not np.allclose(features, features_of(moved[own]), rtol=_ROUNDING, atol=_ROUNDING):
            raise ZslError(
                f"the id {own!r} would be in both train and test, since another {splits[own]} sample has it; give the "
                "rows ids of their own, leave the ids out with --ignore-column, or delete that sample first"
            )
    if replaced := sum(map(len, stored.values())):
        notes.append(f"Samples replaced, having the same ids: {replaced}.")
    return replace(dataset, lists=lists, notes=notes)


def _first_stored(client: Client, name: str, ids: dict[str, int]) -> tuple[str, NDArray[np.float32]]:
    request = pb.ListSamplesRequest(classifier=name, with_features=True)
    for page in client._link.pages(client._link.classifiers.ListSamples, request):
        for sample in (own for own in page.samples if own.id in ids):
            return sample.id, np.frombuffer(sample.features, "<f4")
    raise ZslError("the samples changed meanwhile; try again")
