"""Says what an import stored, or would store."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from zslapi.limits import MOST_CORRECTIONS_A_CALL
from zslclient.embedding.encoders import Model
from zslclient.files.readers.dataset import LISTS
from zslclient.results import Classifier, ImportSummary
from zslclient.workflows.importing.draft import Draft
from zslclient.workflows.importing.overlap import Overlap
from zslencoders.errors import MissingExtraError, PreparationError
from zslencoders.preparing import width_of


def of_import(classifier: Classifier, dataset: Draft, sent: int, warnings: Sequence[str]) -> ImportSummary:
    done = _summary(classifier.name, dataset, classifier.feature_width, classifier.prototype_width)
    done.notes.extend(f"Warning: {warning}." for warning in warnings)
    labelled = done.train_rows + len(dataset.lists.get("train_none", ()))
    if classifier.guarded and classifier.live_version and 0 < labelled <= MOST_CORRECTIONS_A_CALL:
        done.notes.append("The training rows are corrections: they and their near copies get these labels from now on.")
    if (earlier := classifier.train_count + classifier.test_count - sent + done.unlabeled_rows) > 0:
        done.notes.append(
            f"Labelled rows from earlier uploads that stay: {earlier}. To start afresh, use another name."
        )
    return done


def of_dry_run(name: str, dataset: Draft, existing: Classifier | None) -> ImportSummary:
    """A width is 0 if only the server could tell it."""
    if existing:
        return _summary(name, dataset, existing.feature_width, existing.prototype_width)
    encoders, widths, notes = dataset.encoders, dict[Model | None, int](), []
    for model in (model for model in encoders.models if not model.is_uploaded):
        try:
            widths[model] = width_of(model.kind, model.source)
        except MissingExtraError:
            pass
        except PreparationError as error:
            notes.append(f"Warning: the encoder could not be checked here: {error}.")
    feature_width = widths.get(encoders.samples) or dataset.features.shape[1]
    done = _summary(name, dataset, feature_width, widths.get(encoders.descriptions) or dataset.prototypes.shape[1])
    done.notes.extend(notes)
    return done


def with_changes(
    done: ImportSummary, dataset: Draft, overlap: Overlap, added: list[str], resolved: dict[str, str]
) -> ImportSummary:
    return replace(
        done,
        added_rows=sum(map(len, dataset.lists.values())) - overlap.replaced,
        replaced_rows=overlap.replaced,
        relabeled_rows=overlap.relabeled,
        added_classes=added,
        resolved_names=resolved,
    )


def _summary(name: str, dataset: Draft, feature_width: int, prototype_width: int) -> ImportSummary:
    train, test_seen, test_unseen = (dataset.lists[key] for key in LISTS)
    tested_unseen, notes = dataset.labels[test_unseen], list(dataset.notes)
    seen = np.union1d(dataset.labels[train], np.setdiff1d(list(dataset.trained_before), tested_unseen))
    if not dataset.ids and (unlisted := len(dataset.features) - sum(map(len, dataset.lists.values()))):
        notes.append(f"Rows left out, being in none of the three lists: {unlisted}.")
    for classes, remark in (
        (np.intersect1d(tested_unseen, seen), "test_unseen that have training rows, and count as seen"),
        (np.setdiff1d(dataset.labels[test_seen], seen), "test_seen that have no training rows in this file"),
    ):
        if len(classes):
            notes.append(f"Classes of {remark}: {len(classes)}, such as {dataset.class_names[int(classes[0])]!r}.")
    return ImportSummary(
        classifier=name,
        feature_width=feature_width,
        prototype_width=prototype_width,
        seen_classes=len(seen),
        unseen_classes=len(dataset.class_names) - len(seen),
        train_rows=len(train),
        test_seen_rows=len(test_seen),
        test_unseen_rows=len(test_unseen),
        notes=notes,
        unlabeled_rows=len(dataset.lists.get("unlabeled", ())),
        none_of_these_rows=sum(len(dataset.lists.get(key, ())) for key in ("train_none", "test_none")),
    )
