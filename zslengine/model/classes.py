"""The part of a model that changes when a class is added: one record a class."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from zslapi.names import Spellings
from zslengine.arrays import Floats, Mask
from zslengine.checks import quoted, unknown_class
from zslengine.errors import InvalidInputError, NotPossibleError

Scope = str | Sequence[str]


@dataclass(frozen=True, eq=False)
class Classes:
    names: tuple[str, ...]
    prototypes: Floats
    seen: Mask
    # Classes x heads x (trunk width + 1): a class's weights in each head, then its bias.
    records: Floats

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def spellings(self) -> Spellings:
        return Spellings(self.names)

    def position_of(self, name: str, field: str) -> int:
        """Find a class by a caller's spelling of its name."""
        if (position := self.positions.get(self.spellings.of(name))) is None:
            raise unknown_class(name, self.names, field)
        return position

    def extended(self, names: Sequence[str], prototypes: Floats, records: Floats) -> "Classes":
        return Classes(
            (*self.names, *names),
            np.concatenate([self.prototypes, prototypes]),
            np.concatenate([self.seen, np.zeros(len(names), bool)]),
            np.concatenate([self.records, records]),
        )

    def subset(self, kept: Mask) -> "Classes":
        return Classes(tuple(compress(self.names, kept)), self.prototypes[kept], self.seen[kept], self.records[kept])

    def in_scope(self, scope: Scope) -> Mask:
        if scope == "all":
            return np.ones(len(self.names), bool)
        if scope == "unseen":
            if self.seen.all():
                raise NotPossibleError(
                    "scope is 'unseen', but the model trained on every class; register a new class, or use scope 'all'"
                )
            return ~self.seen
        if isinstance(scope, str):
            raise InvalidInputError(f"scope is {quoted(scope)}; use 'all', 'unseen' or a list of class names")
        if len(scope) == 0:
            raise InvalidInputError("scope is an empty list; name at least one class, or use 'all'")
        chosen = np.zeros(len(self.names), bool)
        for index, name in enumerate(scope):
            chosen[self.position_of(name, f"scope[{index}]")] = True
        return chosen


def linear_scores(rows: Floats, head: Floats) -> Floats:
    """Score rows with one head, which has a row for each class: its weights, and then its bias."""
    biases = np.ascontiguousarray(head[:, -1])  # or adding them would stride through the whole head for each row
    return rows @ head[:, :-1].T + biases
