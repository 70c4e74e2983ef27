"""Checks an import against the stored samples that have the same ids."""

from dataclasses import replace

import numpy as np

from zslclient.client import Client
from zslclient.embedding.routing import vectors_of
from zslclient.errors import ZslError
from zslclient.results import Classifier
from zslclient.workflows.importing.draft import Draft

_ROUNDING = 1e-3


def reconciled(client: Client, classifier: Classifier, dataset: Draft) -> Draft:
    """Keep stored labels if the file has none, and refuse a different row that would move an id to another split."""
    splits = {sample.id: sample.split for sample in client.list_samples(classifier.name)}
    lists, notes = dict(dataset.lists), list(dataset.notes)
    stored = {key: [row for row in rows.tolist() if dataset.ids[row] in splits] for key, rows in lists.items()}
    crossings = (("trainval", "test"), ("test_seen", "train"), ("test_unseen", "train"))
    moved = [row for key, other in crossings for row in stored[key] if splits[dataset.ids[row]] == other]
    kept = [row for row in stored["unlabeled"] if splits[dataset.ids[row]] != "unlabeled"]
    kept = kept if (dataset.labels < 0).all() else []
    if kept:
        lists["unlabeled"] = np.setdiff1d(lists["unlabeled"], kept)
        notes.append(f"Already labelled, and left as they are: {len(kept)}.")
    if clash := _first_different(client, classifier, dataset, moved + kept):
        place = f"{splits[clash]} and unlabeled" if kept else "train and test"
        raise ZslError(
            f"the id {clash!r} would be in both {place}, since another {splits[clash]} sample has it; give the rows "
            "ids of their own, leave the ids out with --ignore-column, or delete that sample first"
        )
    if replaced := sum(map(len, stored.values())) - len(kept):
        notes.append(f"Samples replaced, having the same ids: {replaced}.")
    return replace(dataset, lists=lists, notes=notes)


def _first_different(client: Client, classifier: Classifier, dataset: Draft, suspects: list[int]) -> str:
    """Return the id of a stored sample whose features differ from those of its row, or an empty string."""
    rows = {dataset.ids[row]: row for row in suspects}
    for page in client._pages_with_features(classifier.name) if rows else ():
        samples = [sample for sample in page.samples if sample.id in rows]
        chosen = [rows[sample.id] for sample in samples]
        given = (
            dataset.features[chosen] if dataset.raw is None else vectors_of(client, classifier, dataset.raw[chosen])[0]
        )
        for sample, features in zip(samples, given, strict=True):
            if not np.allclose(np.frombuffer(sample.features, "<f4"), features, rtol=_ROUNDING, atol=_ROUNDING):
                return sample.id
    return ""
