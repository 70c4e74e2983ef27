"""A change of classes, in words for people."""

from collections.abc import Sequence

from zslserver.service.classes.editing import ClassChange
from zslserver.store.models.loading import LoadedModel

_MOST_NAMES = 3


def listed(names: Sequence[str]) -> str:
    rest = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(map(repr, names[:_MOST_NAMES])) + rest


def cause_of(changes: Sequence[ClassChange]) -> str:
    edits = [change for change in changes if not change.create]
    names_by_action = {
        "added": [change.name for change in changes if change.create],
        "renamed": [change.name for change in edits if change.new_name],
        "replaced the prototype of": [change.name for change in edits if change.prototype is not None],
        "gave examples to": [change.name for change in changes if len(change.examples)],
        "merged": [change.name for change in edits if change.merge_into],
        "removed": [change.name for change in edits if change.remove and not change.merge_into],
    }
    return "; ".join(f"{action} {listed(names)}" for action, names in names_by_action.items() if names)


def notes_on(changes: Sequence[ClassChange], before: LoadedModel) -> list[str]:
    """Say what waits for the next training, because the record of a class that the model trained on never changes."""
    created = {change.name for change in changes if change.create}
    old_names = {change.new_name: change.name for change in changes if change.new_name}
    names_by_input = {
        "new prototype": [change.final_name for change in changes if change.prototype is not None],
        "examples": [change.final_name for change in changes if len(change.examples)],
        "merged samples": list(dict.fromkeys(change.merge_into for change in changes if change.merge_into)),
    }
    notes = []
    for given, names in names_by_input.items():
        seen = [name for name in names if name not in created and not before.takes_examples(old_names.get(name, name))]
        if seen:
            notes.append(f"the model trained on {listed(seen)}, so the {given} will count from the next training")
    return notes
