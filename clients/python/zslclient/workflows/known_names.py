"""The names that a classifier has and has had, and how its guards read the names in a file."""

from collections.abc import Sequence
from dataclasses import replace

import grpc
import numpy as np

from zslapi.names import NONE_OF_THESE, Spellings, nearest_name, says_none_of_these
from zslclient.client import Client
from zslclient.errors import ZslError
from zslclient.files.readers.classes import ClassFile
from zslclient.results import Class, Classifier, FormerName
from zslclient.workflows.matching import NameMatcher


class KnownNames:
    """`resolved` collects the former names that were read as their classes."""

    def __init__(self, classes: Sequence[Class] = (), former: Sequence[FormerName] = (), guarded: bool = False) -> None:
        self.names, self.seen = [entry.name for entry in classes], {entry.name for entry in classes if entry.seen}
        self._spellings = Spellings(self.names)
        former = [entry for entry in former if entry.name not in self._spellings]
        self.guarded, self._former = guarded, former
        self._matcher, self._former_matcher = NameMatcher(self.names), NameMatcher([entry.name for entry in former])
        self._exactly_former = {entry.name: entry for entry in former}
        self.resolved: dict[str, str] = {}

    @classmethod
    def of(cls, client: Client, classifier: Classifier | None) -> "KnownNames":
        if classifier is None:
            return cls()
        former = former_names(client, classifier.name) or []
        return cls(client.list_classes(classifier.name), former, classifier.guarded)

    def respelt(self, names: Sequence[str]) -> list[str]:
        """Give classes the Unicode spelling that they have already. One that is named twice keeps both spellings."""
        given, result = set(names), []
        for name in names:
            result.append(name if (stored := self._spellings.of(name)) in given else stored)
            given.add(stored)
        return result

    def former(self, name: str) -> FormerName | None:
        """Letter case and spacing count only where they tell a former name from a class's."""
        if name in self._exactly_former or self._matcher.position(name) is not None:
            return self._exactly_former.get(name)
        position = self._former_matcher.position(name)
        return None if position is None else self._former[position]

    def stands_for(self, name: str) -> str | None:
        """Return the class or `NONE_OF_THESE` that a name means, if it is not simply a class's own."""
        if self.guarded and (former := self.former(name)) and former.current_name:
            self.resolved[former.name] = former.current_name
            return former.current_name
        # Without the guards, the bare words become a class, as any other label does.
        is_none = says_none_of_these(name) and (self.guarded or name.startswith("("))
        return NONE_OF_THESE if is_none and self._matcher.position(name) is None else None

    def is_removed(self, name: str) -> bool:
        return (former := self.former(name)) is not None and not former.current_name

    def hint(self, name: str) -> str:
        """Say what a name that is no class may have been meant for, or return an empty string."""
        if former := self.former(name):
            return f"a former name of {former.current_name!r}" if former.current_name else "a class that was removed"
        if says_none_of_these(name):
            return f"for rows that fit no class, write {NONE_OF_THESE!r}"
        current = {entry.name: entry.current_name for entry in self._former if entry.current_name}
        near = nearest_name(name, [*current, *self.names], cutoff=0.6)
        return "" if near is None else f"did you mean {current.get(near, near)!r}?"


def former_names(client: Client, name: str) -> list[FormerName] | None:
    """Return None from a server of release 0.3, which neither keeps them nor takes classes in an upload."""
    try:
        return client.list_former_names(name)
    except ZslError as error:
        if error.code == grpc.StatusCode.UNIMPLEMENTED:
            return None
        raise


def only(classes: ClassFile, kept: Sequence[int]) -> ClassFile:
    content = classes.content
    content = [content[at] for at in kept] if isinstance(content, list) else content[np.array(kept, np.int64)]
    return replace(classes, names=[classes.names[at] for at in kept], content=content)
