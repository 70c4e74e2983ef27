"""A change of classes, in words for people."""

from collections.abc import Sequence

from zslserver.store.class_changes import ClassChange
from zslserver.store.models.models import LoadedModel

_MOST_NAMES = 3


def listed(names: Sequence[str]) -> str:
    rest = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(map(repr, names[:_MOST_NAMES])) + rest


def cause_of(changes: Sequence[ClassChange]) -> str:
    deeds = {
        "added": [own.name for own in changes if own.create],
        "renamed": [own.name for own in changes if own.new_name],
        "replaced the prototype of": [own.name for own in changes if own.prototype is not None and not own.create],
        "gave examples to": [own.name for own in changes if len(own.examples)],
        "merged": [own.name for own in changes if own.merge_into],
        "removed": [own.name for own in changes if own.remove and not own.merge_into],
    }
    return "; ".join(f"{deed} {listed(names)}" for deed, names in deeds.items() if names)


def notes_on(changes: Sequence[ClassChange], before: LoadedModel) -> list[str]:
    """What waits for the next training, because the record of a class that the model trained on never changes."""
    created = {own.name for own in changes if own.create}
    old_names = {own.new_name: own.name for own in changes if own.new_name}
    given = {
        "new prototype": [own.final_name for own in changes if own.prototype is not None],
        "examples": [own.final_name for own in changes if len(own.examples)],
        "merged samples": list(dict.fromkeys(own.merge_into for own in changes if own.merge_into)),
    }
    notes = []
    for gift, names in given.items():
        if seen := [own for own in names if own not in created and not before.takes_examples(old_names.get(own, own))]:
            notes.append(f"the model trained on {listed(seen)}, so the {gift} will count from the next training")
    return notes
