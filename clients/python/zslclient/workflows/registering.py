"""Adds the classes of a file to a classifier, leaving alone those that it already has."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import grpc
import numpy as np

from zslapi.limits import MOST_CLASSES
from zslclient.arguments import ClassChange, float32
from zslclient.client import Client
from zslclient.embedding.encoders import Encoders
from zslclient.errors import ZslError
from zslclient.files.readers.classes import ClassFile, read_class_file
from zslclient.files.tables.layout import Layout
from zslclient.results import ClassUpdate

_ENCODER_NOISE = 1e-5  # two machines' vectors for one description may differ by this much


def register(
    client: Client, name: str, source: Path | ClassFile, layout: Layout, replace: bool
) -> tuple[dict[str, list[str]], ClassUpdate, list[str]]:
    """Return the names that were registered, replaced and skipped; the update; and the notes on the file."""
    classifier = client.get_classifier(name)
    encoders = Encoders.of(classifier)
    if isinstance(source, Path):
        source = read_class_file(source, layout, classifier.attribute_names, bool(encoders.descriptions))
    vectors = encoders.prototypes(source.names, source.content) if isinstance(source.content, list) else source.content
    given = dict(zip(source.names, vectors, strict=True))
    new, changed = new_and_changed(client, name, given, isinstance(source.content, list))
    if not replace:
        refuse_changed(name, changed)
    if is_new := dict.fromkeys(new, True) | dict.fromkeys(changed, False):
        changes = [ClassChange(label, create=is_new[label], prototype=given[label]) for label in is_new]
        update = client.change_classes(name, changes)
    else:
        update = ClassUpdate(version=client.get_classifier(name).live_version, outlooks=[], notes=[])
    skipped = [label for label in given if label not in is_new]
    return {"registered": new, "replaced": changed, "skipped": skipped}, update, source.notes


def new_and_changed(
    client: Client, name: str, prototypes: Mapping[str, np.ndarray], encoded: bool = False
) -> tuple[list[str], list[str]]:
    """Return the classes that the classifier lacks, and those that it has with another prototype."""
    names = {entry.name for entry in client.list_classes(name)}
    check_class_count(names, prototypes)
    if names.isdisjoint(prototypes):  # the usual case, which need not download every prototype
        return list(prototypes), []
    known = {entry.name: entry.prototype for entry in client.list_classes(name, with_prototypes=True)}

    def differs(label: str) -> bool:
        given, tolerance = float32(prototypes[label]), _ENCODER_NOISE if encoded else 0
        return len(given) != len(known[label]) or not np.allclose(known[label], given, rtol=0, atol=tolerance)

    new = [label for label in prototypes if label not in known]
    return new, [label for label in prototypes if label in known and differs(label)]


def refuse_changed(name: str, changed: Sequence[str]) -> None:
    if changed:
        raise ZslError(
            f"{name!r} already has a class {changed[0]!r}, with another prototype; "
            "rename it, leave it out, or use `zsl register --replace`",
            grpc.StatusCode.ALREADY_EXISTS,
        )


def check_class_count(known: set[str], more: Iterable[str]) -> None:
    if len(known.union(more)) > MOST_CLASSES:
        raise ZslError(
            f"a classifier holds at most {MOST_CLASSES} classes; put the rest in another",
            grpc.StatusCode.RESOURCE_EXHAUSTED,
        )
