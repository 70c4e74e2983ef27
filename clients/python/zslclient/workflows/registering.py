"""Adds the classes of a file to a classifier, leaving alone those that it already has."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import grpc
import numpy as np

from zslapi.fields import Wordings, reworded
from zslapi.limits import MESSAGE_BYTES, MOST_CLASSES, MOST_CLASSES_A_CALL
from zslapi.names import LONGEST_NAME, NONE_OF_THESE
from zslclient.arguments import ClassChange, float32
from zslclient.client import Client
from zslclient.embedding import local, routing
from zslclient.embedding.encoders import Encoders
from zslclient.errors import ZslError, rewording
from zslclient.files.readers.classes import ClassFile, read_class_file
from zslclient.files.tables.layout import Layout
from zslclient.results import Class, Classifier, ClassUpdate
from zslclient.transport.raw_rows import RawRows
from zslclient.workflows.known_names import KnownNames, only
from zslencoders.choice import name_as_text
from zslencoders.encoder import prototypes_of

# Each class's prototype, or else its descriptions. A class that has neither is described by its name.
Definitions = Mapping[str, np.ndarray | list[str]]

_ENCODER_NOISE = 1e-5  # two machines' vectors for one description may differ by this much
_SAME_COSINE = 0.9999


def register(
    client: Client, name: str, source: Path | ClassFile, layout: Layout, replace: bool, reuse_names: bool
) -> tuple[dict[str, list[str]], ClassUpdate, list[str]]:
    """Return the names that were registered, replaced and skipped; the update; and the notes on the file."""
    classifier = client.get_classifier(name)
    known = KnownNames.of(client, classifier)
    # Whoever types the name of a retired class means to have it again. A file may just be old.
    if not isinstance(source, Path) and (gone := known.former(source.names[0])):
        reuse_names |= gone.current_name in ("", NONE_OF_THESE)
    if isinstance(source, Path):
        source = read_class_file(source, layout, classifier.attribute_names, bool(Encoders.of(classifier).descriptions))
    source, former = _respelt(source, known), list[str]()
    if not reuse_names:
        source, former = _with_current_names(source, known, replace)
    given = definitions(source.names, source.content)
    new, changed = new_and_changed(client, classifier, given)
    if not replace:
        refuse_changed(name, changed)
    if chosen := {label: given[label] for label in (*new, *changed)}:
        update = _send(client, classifier, chosen, set(changed), reuse_names)
    else:
        update = ClassUpdate(version=client.get_classifier(name).live_version, outlooks=[], notes=[])
    skipped = [label for label in given if label not in chosen] + former
    return {"registered": new, "replaced": changed, "skipped": skipped}, update, source.notes


def definitions(names: Sequence[str], content: np.ndarray | list[list[str]]) -> Definitions:
    """Pair names with prototypes or descriptions. Any names past the end of those are left out."""
    return dict(zip(names, content, strict=False))


def existing_classifier(client: Client, name: str) -> Classifier | None:
    try:
        return client.get_classifier(name)
    except ZslError as error:
        if error.code == grpc.StatusCode.NOT_FOUND:
            return None
        raise


def add_in_steps(client: Client, classifier: Classifier, given: Definitions) -> ClassUpdate:
    """Add more classes than one call takes."""
    pairs = list(given.items())
    step = min(MESSAGE_BYTES // 2 // (4 * (classifier.prototype_width + LONGEST_NAME)), MOST_CLASSES_A_CALL)
    done = [_send(client, classifier, dict(pairs[start : start + step])) for start in range(0, len(pairs), step)]
    return ClassUpdate(
        version=done[-1].version if done else classifier.live_version,
        outlooks=[outlook for update in done for outlook in update.outlooks],
        notes=[],
        warnings=[warning for update in done for warning in update.warnings],
    )


def new_and_changed(
    client: Client, classifier: Classifier, given: Definitions, encoded: bool = False
) -> tuple[list[str], list[str]]:
    """Return the classes that the classifier lacks, and those that it has with another prototype."""
    names = {entry.name for entry in client.list_classes(classifier.name)}
    check_class_count(names, given)
    if names.isdisjoint(given):  # the usual case, which need not download every prototype
        return list(given), []
    known = {entry.name: entry for entry in client.list_classes(classifier.name, with_prototypes=True)}
    described, changed = [], set[str]()
    for label in (label for label in given if label in known):
        if not known[label].prototype:  # the server found it damaged
            changed.add(label)
        elif isinstance(definition := given[label], list):
            described.append((known[label], definition))
        elif _differs(float32(definition), known[label].prototype, _ENCODER_NOISE if encoded else 0):
            changed.add(label)
    changed.update(_described_otherwise(client, classifier, described))
    return [label for label in given if label not in known], [label for label in given if label in changed]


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


def _differs(given: np.ndarray, stored: list[float], tolerance: float) -> bool:
    return len(given) != len(stored) or not np.allclose(stored, given, rtol=0, atol=tolerance)


def _described_otherwise(
    client: Client, classifier: Classifier, described: Sequence[tuple[Class, list[str]]]
) -> list[str]:
    """A class need not have kept its descriptions, so different words are judged by their vectors."""
    doubtful = {entry.name: (entry, words) for entry, words in described if not words or words != entry.descriptions}
    if not doubtful:
        return []
    texts = _in_words(classifier, {label: words for label, (_, words) in doubtful.items()})
    encoded = routing.vectors_of(client, classifier, _as_rows(texts))[0]
    vectors = np.stack(prototypes_of(encoded, map(len, texts.values())))
    stored = np.array([entry.prototype for entry, _ in doubtful.values()])
    cosines = (vectors * stored).sum(1) / np.linalg.norm(vectors, axis=1) / np.linalg.norm(stored, axis=1)
    return [label for label, cosine in zip(doubtful, cosines, strict=True) if cosine < _SAME_COSINE]


def _in_words(classifier: Classifier, described: Mapping[str, list[str]]) -> dict[str, list[str]]:
    kind = Encoders.of(classifier).model_for("descriptions").kind
    return {label: words or [name_as_text(label, kind)] for label, words in described.items()}


def _as_rows(texts: Mapping[str, list[str]]) -> RawRows:
    places = [f"class {label!r}" for label, words in texts.items() for _ in words]
    return RawRows.of_texts(chain.from_iterable(texts.values()), "descriptions", places)


def as_changes(
    client: Client, classifier: Classifier, given: Definitions, replaced: Collection[str] = ()
) -> tuple[list[ClassChange], list[str]]:
    """Return the changes, and the warnings of any encoding that was done here."""
    described = {label: words for label, words in given.items() if isinstance(words, list)}
    prototypes = {label: vector for label, vector in given.items() if not isinstance(vector, list)}
    warnings: list[str] = []
    if described:
        texts = _in_words(classifier, described)
        (rows := _as_rows(texts)).check()
        if encoder := routing.local_encoder(client, classifier, "descriptions"):
            vectors, warnings = local.encode(encoder, rows, None)
            prototypes.update(zip(described, prototypes_of(vectors, map(len, texts.values())), strict=True))
        # A change with no words would change nothing, so a class that is to go by its name again gets that as words.
        described |= {label: words for label, words in texts.items() if label in replaced}
    changes = [
        ClassChange(
            label, create=label not in replaced, prototype=prototypes.get(label), descriptions=described.get(label)
        )
        for label in given
    ]
    return changes, warnings


def by_name(changes: Sequence[ClassChange]) -> Wordings:
    """Put a class's name where the server's message has its place in the request."""

    def named(index: int) -> str | None:
        return f"class {changes[index].name!r:.300}" if index < len(changes) else None

    return {"# changes": "classes"} | dict.fromkeys(("changes[]", "classes[]"), named)


def _send(
    client: Client,
    classifier: Classifier,
    given: Definitions,
    replaced: Collection[str] = (),
    reuse_names: bool = False,
) -> ClassUpdate:
    changes, warnings = as_changes(client, classifier, given, replaced)
    with rewording(wordings := by_name(changes)):
        update = client.change_classes(classifier.name, [replace(change, reuse_name=reuse_names) for change in changes])
    return replace(update, warnings=[*warnings, *(reworded(warning, wordings) for warning in update.warnings)])


def _respelt(source: ClassFile, known: KnownNames) -> ClassFile:
    return replace(source, names=known.respelt(source.names))


def _with_current_names(source: ClassFile, known: KnownNames, replacing: bool) -> tuple[ClassFile, list[str]]:
    """Return the file as the guards read it, and the entries that they skip.

    Only a renamed class takes what is listed under its former name, and only to replace its prototype.
    """
    names, notes, taken = list(source.names), list(source.notes), set(source.names)
    kept, skipped = [], []
    for at, name in enumerate(source.names):
        former = known.former(name)
        if former is None or not (known.guarded or former.current_name):
            kept.append(at)
        elif not known.guarded:
            kept.append(at)
            notes.append(f"Warning: {name!r} is {known.hint(name)}, and is now a new class, as the guards are off.")
        elif replacing and former.current_name and not former.merged and former.current_name not in taken:
            kept.append(at)
            names[at] = former.current_name
            taken.add(former.current_name)
            notes.append(f"Former name: {name!r} is read as {former.current_name!r}.")
        else:
            skipped.append(name)
            notes.append(f"Skipped {name!r}, {known.hint(name)}; --reuse-names adds it as a new class.")
    return only(replace(source, names=names, notes=notes), kept), skipped
