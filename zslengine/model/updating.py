"""The rule for how a class gets its record after training. The library, training and the server all follow it.

- A seen class keeps the record that training gave it. Its new prototype or samples wait for the next training.
- Any other class starts from training's record, or from one built from its prototype if that is new or has changed.
  The record then moves towards the class's examples.
- A scarce class had too few rows to train on. It is updated as an unseen class is, even where it counts as seen.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from zslengine.arrays import Floats, Mask
from zslengine.errors import NotPossibleError
from zslengine.model.classes import Classes
from zslengine.model.core import Core
from zslengine.model.layers import forward


@dataclass(frozen=True, eq=False)
class KnownClass:
    """A class as a model holds it."""

    prototype: Floats
    seen: bool
    record: Floats
    record_without_examples: Floats | None = None  # only a scarce class has one

    @classmethod
    def of(cls, classes: Classes, position: int, record_without_examples: Floats | None) -> Self:
        seen = bool(classes.seen[position])
        return cls(classes.prototypes[position], seen, classes.records[position], record_without_examples)

    @property
    def takes_examples(self) -> bool:
        """Whether it learns from its prototype and samples at once, and not only at the next training."""
        return not self.seen or self.record_without_examples is not None


@dataclass(frozen=True, eq=False)
class RecordSource:
    """What a class's record is made from, beside its examples."""

    name: str
    prototype: Floats
    seen: bool = False
    start: Floats | None = None  # None if the record must be built from the prototype
    is_final: bool = False  # whether `start` is the record itself

    def finished_as(self, record: Floats) -> Self:
        return replace(self, start=record, is_final=True)


def record_source(name: str, prototype: Floats, trained: KnownClass | None, has_examples: bool) -> RecordSource:
    """`trained` is the class as training left it, or None if it came later."""
    if trained is None:
        return RecordSource(name, prototype)
    source = RecordSource(name, prototype, trained.seen)
    if not trained.takes_examples:
        return source.finished_as(trained.record)
    if prototype.tobytes() != trained.prototype.tobytes():
        return source
    start = trained.record if trained.record_without_examples is None else trained.record_without_examples
    return replace(source, start=start, is_final=not (has_examples or trained.seen))


def updated_records(
    core: Core,
    classes: Classes,
    unchanged: Mask,
    sources: Sequence[RecordSource],
    examples: Iterable[tuple[int, Floats]] = (),
) -> list[Floats]:
    """Return a record for each source. `examples` pairs a position in `sources` with all the rows of that class.

    The new records compete with the `unchanged` ones among the model's `classes`, and with each other.
    """
    records = {index: source.start for index, source in enumerate(sources) if source.start is not None}
    final = [index for index, source in enumerate(sources) if source.is_final]
    # A builder needs some class to compare with, so the old ones serve if all have changed.
    rivals = classes if unchanged.all() or not (unchanged.any() or final) else classes.subset(unchanged)
    if final:
        seen = np.append(rivals.seen, [sources[index].seen for index in final])
        rivals = replace(_extended(rivals, sources, records, final), seen=seen)
    if unbuilt := [index for index in range(len(sources)) if index not in records]:
        prototypes = np.stack([sources[index].prototype for index in unbuilt])
        records |= zip(unbuilt, core.record_builder.build(prototypes, rivals), strict=True)
    pending, everyone = [index for index, source in enumerate(sources) if not source.is_final], None
    for index, rows in examples:
        everyone = everyone or _extended(rivals, sources, records, pending)
        records[index] = record_with_examples(core, everyone, records[index], sources[index].prototype, rows)
    for index in pending:
        if not np.isfinite(records[index]).all():  # it would turn every class's probability into NaN
            raise NotPossibleError(
                f"the prototype or examples of class {sources[index].name!r} are too large for this model; "
                "give values on the scale of those that it trained on"
            )
        if sources[index].seen:
            records[index] = core.calibration.with_offset_built_in(records[index])
    return [records[index] for index in range(len(sources))]


def record_with_examples(core: Core, known: Classes, record: Floats, prototype: Floats, rows: Floats) -> Floats:
    """Move an unseen class's record towards its examples. The more there are, the further it moves."""
    share = len(rows) / (len(rows) + core.prior_count)
    record = core.record_builder.move_record(record, prototype, forward(core.trunk, rows), share, known)
    # The offset makes up for the error in a predicted record. The examples remove a share of that error.
    record[:, -1] -= share * core.calibration.score_offset
    return record


def _extended(
    classes: Classes, sources: Sequence[RecordSource], records: dict[int, Floats], added: list[int]
) -> Classes:
    names, prototypes = [sources[index].name for index in added], [sources[index].prototype for index in added]
    return classes.extended(names, np.stack(prototypes), np.stack([records[index] for index in added]))
