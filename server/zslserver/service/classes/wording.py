"""A change of classes, in words for people."""

from collections import Counter
from collections.abc import Sequence

from zslapi.names import says_none_of_these
from zslengine.evaluation.taken_rows import TakenRows
from zslserver.service.classes.editing import ClassChange
from zslserver.store.models.loading import LoadedModel

_MOST_NAMES = 3
_LARGE_SHARE = 0.2


def listed(names: Sequence[str]) -> str:
    rest = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(map(repr, names[:_MOST_NAMES])) + rest


def _is_merged(change: ClassChange) -> bool:
    return bool(change.merge_into) and not says_none_of_these(change.merge_into)


def cause_of(changes: Sequence[ClassChange]) -> str:
    edits = [change for change in changes if not change.create]
    merged = [change.name for change in edits if _is_merged(change)]
    names_by_action = {
        "added": [change.name for change in changes if change.create],
        "renamed": [change.name for change in edits if change.new_name],
        "replaced the prototype of": [change.name for change in edits if change.prototype is not None],
        "gave examples to": [change.name for change in changes if len(change.examples)],
        "merged": merged,
        "removed": [change.name for change in edits if change.remove and not _is_merged(change)],
    }
    return "; ".join(f"{action} {listed(names)}" for action, names in names_by_action.items() if names)


def notes_on(changes: Sequence[ClassChange], before: LoadedModel) -> list[str]:
    """Say what waits for the next training, because the record of a class that the model trained on never changes."""
    created = {change.name for change in changes if change.create}
    known = before.model.classes.positions
    old_names = {change.new_name: change.name for change in changes if change.new_name}
    names_by_input = {
        "new prototype": [change.final_name for change in changes if change.prototype is not None],
        "examples": [change.final_name for change in changes if len(change.examples)],
        "merged samples": list(dict.fromkeys(change.merge_into for change in changes if _is_merged(change))),
    }
    notes = []
    for given, names in names_by_input.items():
        pairs = ((name, old_names.get(name, name)) for name in names if name not in created)
        seen = [name for name, old_name in pairs if old_name in known and not before.takes_examples(old_name)]
        if seen:
            notes.append(f"the model trained on {listed(seen)}, so the {given} will count from the next training")
    return notes


def warnings_on(found: TakenRows) -> list[str]:
    """Name the classes that lose a large share of their rows to the new classes together."""
    lost, rows = Counter[str](), {entry.name: entry.rows for entry in found.shares}
    for entry in found.shares:
        lost[entry.name] += entry.taken
    # One row among a few may only be an odd one.
    losers = {name for name in lost if lost[name] >= max(_LARGE_SHARE * rows[name], min(2, rows[name]))}
    if not losers:
        return []
    takers = list(dict.fromkeys(entry.taken_by for entry in found.shares if entry.name in losers))
    worst = sorted(losers, key=lambda name: (-lost[name] / rows[name], name))[:_MOST_NAMES]
    losses = ", ".join(f"{lost[name] / rows[name]:.0%} from {name!r} ({lost[name]} of {rows[name]})" for name in worst)
    rest = f", and a large share from {len(losers) - len(worst)} more" if len(losers) > len(worst) else ""
    verb, them = ("takes", "it") if len(takers) == 1 else ("take", "them")
    return [
        f"{listed(takers)} {verb} rows of other classes: {losses}{rest}; describe {them} more exactly, "
        f"give {them} a few examples, or remove {them}"
    ]
