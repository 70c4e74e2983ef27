"""Decides which class each of an import's names means, and which classes the import may add."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from zslapi.names import NONE_OF_THESE, new_name_fault
from zslclient.errors import ZslError
from zslclient.files.readers.classes import ClassFile
from zslclient.files.readers.samples import SampleFile
from zslclient.workflows.importing.draft import NO_CLASS, SPLITS, Draft
from zslclient.workflows.known_names import KnownNames, only
from zslclient.workflows.matching import NameMatcher

_SHOWN_NAMES = 10


def without_former_names(classes: ClassFile, known: KnownNames, new_classes: bool) -> ClassFile:
    """A class that the file lists under a former name is there already, and stays as it is."""
    for name in classes.names if known.guarded and not new_classes else ():
        if known.is_removed(name):
            raise ZslError(
                f"the classes include {name!r}, which was removed; leave it out, or add --new-classes to add it again"
            )
    return only(classes, [at for at, name in enumerate(classes.names) if known.stands_for(name) is None])


def meanings(samples: SampleFile, names: Sequence[str], known: KnownNames) -> dict[str, str | None]:
    """Return what each label means: one of `names`, `NONE_OF_THESE`, or None if it is unknown."""
    matcher, found = NameMatcher(names), dict[str, str | None]()
    for label in dict.fromkeys(filter(None, samples.labels)):
        position = matcher.position(label)
        own = None if position is None else names[position]
        found[label] = own if own == label else known.stands_for(label) or own
        if found[label] is None and (fault := new_name_fault(label)):
            raise ZslError(f"{place_of(samples, label)} {fault}")
    return found


def place_of(samples: SampleFile, label: str) -> str:
    column = f", column {samples.roles['label']!r}," if "label" in samples.roles else ""
    return f"{samples.path}: {samples.place(samples.labels.index(label))}{column}"


def refusal(samples: SampleFile, unknown: Sequence[str], known: KnownNames) -> ZslError:
    """The guards' refusal of labels that would become classes. It names them all, so that one edit can mend them."""
    first, hint = unknown[0], known.hint(unknown[0])
    fault = f"{place_of(samples, first)} has the label {first!r:.300}, which is not a class" + f" ({hint})" * bool(hint)
    if unknown[1:]:
        fault += f", and nor is {_listed(unknown[1:], known)}"
    them = "them" if unknown[1:] else "it"
    return ZslError(f"{fault}; mend {them}, or give --new-classes to add {them}")


def with_current_names(pack: Draft, known: KnownNames, new_classes: bool) -> Draft:
    """Read a pack's class names as `without_former_names` reads a class file's."""
    pack = replace(pack, class_names=known.respelt(pack.class_names))
    classes = without_former_names(ClassFile(pack.class_names, pack.prototypes), known, new_classes)
    if len(classes.names) == len(pack.class_names):
        return pack
    meant = [known.stands_for(name) or name for name in pack.class_names]
    names = list(dict.fromkeys([*classes.names, *(name for name in meant if name != NONE_OF_THESE)]))
    positions = {name: at for at, name in enumerate(names)}
    known_labels = np.array([positions.get(name, NO_CLASS) for name in meant])
    labels, lists = known_labels[pack.labels], dict[str, np.ndarray]()
    for key, rows in pack.lists.items():
        is_none, none_key = labels[rows] == NO_CLASS, f"{SPLITS[key]}_none"
        lists[key], lists[none_key] = rows[~is_none], np.union1d(lists.get(none_key, rows[:0]), rows[is_none])
    return replace(pack, class_names=names, prototypes=np.asarray(classes.content), labels=labels, lists=lists)


def notes_on(added: Sequence[str], known: KnownNames, from_labels: bool, new_classes: bool) -> list[str]:
    """For a classifier that exists. What the guards would have refused gets a warning."""
    notes = [f"Former name: {old!r} is read as {new!r}." for old, new in list(known.resolved.items())[:_SHOWN_NAMES]]
    if len(known.resolved) > _SHOWN_NAMES:
        notes.append(f"Former names in all: {len(known.resolved)}; --json lists them.")
    if not added:
        return notes
    is_doubtful = from_labels or any(map(known.former, added))
    listed = f"({len(added)}): {_listed(added, known if is_doubtful else None)}."
    if known.guarded or new_classes or not is_doubtful:
        return [*notes, f"New classes {listed}"]
    return [
        *notes,
        f"Warning: new classes {listed}",
        "Warning: the guards are off, so any unknown name becomes a class. "
        "`zsl undo` takes an import back, and `zsl configure --guards` turns them on.",
    ]


def _listed(names: Sequence[str], known: KnownNames | None) -> str:
    """With `known`, each name has its hint."""
    hints = {name: known and known.hint(name) for name in names[:_SHOWN_NAMES]}
    shown = ", ".join(f"{name!r:.300}" + (f" ({hint})" if hint else "") for name, hint in hints.items())
    return shown + (f" and {len(names) - _SHOWN_NAMES} more" if len(names) > _SHOWN_NAMES else "")
