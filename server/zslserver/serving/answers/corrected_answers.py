"""How corrections change a model's answers. Probabilities still sum to one, and the other classes keep their order."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zslengine.arrays import Floats, Indexes, Mask
from zslengine.model.classes import Scope
from zslserver.serving.runtime import ServedVersion
from zslserver.values import NO_CLASS

# The least probability for the corrected row itself, and for a near copy, which is now and then of another class.
_SAME, _NEAR = 0.99, 0.9


class Answers(NamedTuple):
    """What corrections say of some of a call's rows."""

    classes: list[tuple[int, str, float]]  # a row, its class, and the least probability of that
    of_no_class: list[int]
    corrected: Mask

    def change_table(self, names: Sequence[str], table: Floats) -> None:
        columns = {name: column for column, name in enumerate(names)}
        for row, name, least in self.classes:
            _raise(table[row], columns[name], least)

    def ranking(self, names: Sequence[str], indexes: Indexes, top: Floats) -> tuple[list[str], Indexes, Floats]:
        """Put each row's class first. If it was not among the row's best, the last of those makes way."""
        known = {name: index for index, name in enumerate(names)}
        indexes, top = indexes.reshape(top.shape).copy(), top.copy()
        for row, name, least in self.classes:
            if (index := known.setdefault(name, len(known))) not in (ranked := indexes[row].tolist()):
                indexes[row, -1], top[row, -1], ranked[-1] = index, 0, index
            _raise(top[row], place := ranked.index(index), least)
            order = [place, *range(place)]
            indexes[row, : place + 1], top[row, : place + 1] = indexes[row, order], top[row, order]
        return [*known], indexes, top

    def rejected(self, before: Mask | None, best_probabilities: Floats, min_probability: float | None) -> Mask | None:
        """Only a call's own threshold can reject a row that a person has given a class."""
        if before is None and not self.of_no_class:
            return None
        rejected = np.zeros(len(self.corrected), bool) if before is None else before.copy()
        rejected[self.corrected] = best_probabilities[self.corrected] < (min_probability or 0)
        rejected[self.of_no_class] = True
        return rejected


def answers_for(
    served: ServedVersion, features: Floats, texts: Sequence[str], scope: Scope, labels: Sequence[str]
) -> Answers | None:
    """Return None if no correction applies. One to a class that the call does not allow is passed over."""
    if not (matches := corrections.matches(features, texts) if (corrections := served.corrections) else []):
        return None
    names, allowed = served.names_in_scope([match.class_id for match in matches], scope), set(labels)
    classes = [
        (row, names[class_id], _SAME if is_same else _NEAR)
        for row, class_id, is_same in matches
        if class_id in names and (not labels or names[class_id] in allowed)
    ]
    # "None of these" was said of the classes, and says nothing of a label that a call brings.
    only_classes = all(label in served.model.classes.positions for label in allowed)
    of_no_class = [match.row for match in matches if match.class_id == NO_CLASS and only_classes]
    corrected = np.zeros(len(features), bool)
    corrected[[*of_no_class, *(row for row, _, _ in classes)]] = True
    return Answers(classes, of_no_class, corrected) if classes or of_no_class else None


def _raise(probabilities: Floats, column: int, least: float) -> None:
    if (before := probabilities[column]) < least:
        probabilities *= (1 - least) / (1 - before)
        probabilities[column] = least
