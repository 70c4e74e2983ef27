"""Checks an import against the stored samples that have the same ids."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from zslclient.client import Client
from zslclient.embedding.routing import vectors_of
from zslclient.errors import ZslError
from zslclient.results import Classifier, Sample
from zslclient.workflows.importing.draft import SPLITS, UNLABELED, Draft

_ROUNDING = 1e-3


class Overlap(NamedTuple):
    replaced: int = 0
    relabeled: int = 0


def reconciled(client: Client, classifier: Classifier, dataset: Draft) -> tuple[Draft, Overlap]:
    """Keep stored labels if the file has none, and refuse a different row that would move an id to another split."""
    if not any(map(len, dataset.lists.values())):
        return dataset, Overlap()
    samples, ids = {sample.id: sample for sample in client.list_samples(classifier.name)}, dataset.sample_ids
    lists, notes = dict(dataset.lists), list(dataset.notes)
    stored = {key: [row for row in rows.tolist() if ids[row] in samples] for key, rows in lists.items()}
    moved = [
        row
        for key, rows in stored.items()
        for row in rows
        if {SPLITS[key], samples[ids[row]].split} == {"train", "test"}
    ]
    kept = [row for row in stored.get("unlabeled", ()) if samples[ids[row]].split != "unlabeled"]
    kept = kept if (dataset.labels == UNLABELED).all() else []
    if kept:
        lists["unlabeled"] = np.setdiff1d(lists["unlabeled"], kept)
        notes.append(f"Already labelled, and left as they are: {len(kept)}.")
    # A pack's ids hold a digest of its features, so its rows cannot differ.
    if dataset.ids and (clash := _first_different(client, classifier, dataset, moved + kept)):
        split = samples[clash].split
        place = f"{split} and unlabeled" if kept else "train and test"
        raise ZslError(
            f"the id {clash!r} would be in both {place}, since another {split} sample has it; give the rows "
            "ids of their own, leave the ids out with --ignore-column, or delete that sample first"
        )
    dataset = replace(dataset, lists=lists)
    relabeled = _relabeled(dataset, samples)
    replaced = sum(map(len, stored.values())) - len(kept)
    if replaced and (dataset.ids or relabeled or moved):  # a pack's rows otherwise replace only themselves
        notes.append(f"Samples replaced, having the same ids: {replaced}.")
    if relabeled:
        sample, label = relabeled[0]
        old, new = (repr(name) if name else "no label" for name in (sample.label, label))
        notes.append(f"Of those, relabelled: {len(relabeled)}, such as {sample.id!r} from {old} to {new}.")
    if moved:
        notes.append(f"Of those, moved between train and test: {len(moved)}.")
    return replace(dataset, notes=notes), Overlap(replaced, len(relabeled))


def _relabeled(dataset: Draft, samples: Mapping[str, Sample]) -> list[tuple[Sample, str]]:
    """Each stored sample whose label changes, with its new one."""
    return [
        (sample, label)
        for key, rows in dataset.lists.items()
        for row, label in zip_longest(rows.tolist(), dataset.label_names(key), fillvalue="")
        if (sample := samples.get(dataset.sample_ids[int(row)])) and sample.label != label
    ]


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
