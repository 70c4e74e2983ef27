"""Gives the changes of classes the vectors for their descriptions, and for their examples' texts or images."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from zslencoders.checks import check_texts
from zslencoders.encoder import Encoded, prototype_of
from zslserver.service.backend import Backend
from zslserver.service.classes.editing import ClassChange
from zslserver.service.encoders.encoding import Warnings, check_rows, contents_of, encode_rows, field_of
from zslserver.service.encoders.finding import encoder_for, has_encoder
from zslserver.serving.encoding.batching import result_of
from zslserver.store.tables import Classifier
from zslserver.values import Images, Purpose, Texts


def encoded(
    backend: Backend, classifier: Classifier, changes: Sequence[ClassChange], is_wanted: Callable[[], bool]
) -> tuple[list[ClassChange], list[str]]:
    """Return the changes with vectors alone, and any warnings."""
    for change in changes:
        check_texts(change.descriptions, f"{change.where}.descriptions")
        if isinstance(change.examples, Texts | Images):
            check_rows(change.examples, field_of(change.examples, f"{change.where}.example_"))
    warnings = Warnings()
    changes = _with_prototypes(backend, classifier, changes, warnings, is_wanted)
    changes = [_with_example_vectors(backend, classifier, change, warnings, is_wanted) for change in changes]
    if classifier.discard_content:
        changes = [replace(change, descriptions=()) for change in changes]
    return changes, warnings.sentences()


def _with_prototypes(
    backend: Backend,
    classifier: Classifier,
    changes: Sequence[ClassChange],
    warnings: Warnings,
    is_wanted: Callable[[], bool],
) -> list[ClassChange]:
    result = list(changes)
    wanted = [index for index, change in enumerate(changes) if change.is_described and change.prototype is None]
    has_words = any(changes[index].descriptions for index in wanted)
    # With neither words nor an encoder, the fault is the missing prototype, which the next check reports.
    if not (has_words or (wanted and has_encoder(backend, classifier, Purpose.DESCRIPTIONS))):
        return result
    served = encoder_for(backend, classifier.id, Purpose.DESCRIPTIONS)
    texts = [changes[index].descriptions or [served.encoder.name_as_text(changes[index].name)] for index in wanted]
    vectors, flags = result_of(served.for_changes.submit([text for group in texts for text in group]), is_wanted)
    ends, class_flags = np.cumsum(list(map(len, texts))), np.zeros(len(changes), np.uint8)
    for index, group, end in zip(wanted, texts, ends, strict=True):
        rows = slice(end - len(group), end)
        name_text = None if changes[index].descriptions else group[0]
        result[index] = replace(changes[index], prototype=prototype_of(vectors[rows]), name_text=name_text)
        class_flags[index] = np.bitwise_or.reduce(flags[rows])
    warnings.add(served, changes[0].where.partition("[")[0], Encoded(vectors, class_flags))
    return result


def _with_example_vectors(
    backend: Backend, classifier: Classifier, change: ClassChange, warnings: Warnings, is_wanted: Callable[[], bool]
) -> ClassChange:
    if not isinstance(raw := change.examples, Texts | Images):
        return change
    vectors = encode_rows(backend, classifier.id, raw, warnings, f"{change.where}.example_", 0, is_wanted)
    return replace(change, examples=vectors, example_contents=() if classifier.discard_content else contents_of(raw))
