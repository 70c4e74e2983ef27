"""What a caller's label stands for: a class, by its name or a former one, or "none of these"."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from sqlalchemy.orm import Session

from zslapi.names import name_fault, says_none_of_these
from zslengine.checks import quoted, unknown_class
from zslengine.errors import UnknownClassError
from zslserver.store import classes, former_names
from zslserver.store.tables import ClassDefinition, Classifier
from zslserver.values import NO_CLASS

_MOST_SHOWN = 10


@dataclass
class Labels:
    """The labels of one call."""

    ids: dict[str, int] = field(default_factory=dict)
    successors: dict[str, str] = field(default_factory=dict)  # the current name, for each former one

    def look_up(self, session: Session, classifier: Classifier, places: Mapping[str, str]) -> None:
        """Find each label, or refuse the first unknown one. `places` says where each is in the request."""
        wanted = {label for label in places if label not in self.ids and not name_fault(label)}
        named = classes.current(session, classifier.id, ClassDefinition.name, wanted)
        self.ids |= {row.name: row.class_id for row in named}
        former = former_names.find(session, classifier.id, wanted - self.ids.keys()) if classifier.guarded else {}
        for label, place in places.items():
            if label in self.ids:
                continue
            if (successor := former.get(label)) and successor.class_id:
                self.ids[label], self.successors[label] = successor.class_id, successor.name
            elif says_none_of_these(label):
                self.ids[label] = NO_CLASS
            else:
                raise not_a_class(session, classifier, label, place)

    def warnings(self) -> list[str]:
        return warnings_on(self.successors)


def warnings_on(successors: Mapping[str, str]) -> list[str]:
    shown = [f"{old!r} is a former name, and was read as {new!r}" for old, new in successors.items()][:_MOST_SHOWN]
    return shown + [f"{len(successors)} labels in all were former names"] * (len(successors) > _MOST_SHOWN)


def not_a_class(
    session: Session, classifier: Classifier, name: str, place: str, known: Collection[str] | None = None
) -> UnknownClassError:
    """The refusal says what became of a class that had the name, or else which of the `known` names is nearest."""
    if not name_fault(name) and (successor := former_names.find(session, classifier.id, [name]).get(name)):
        fate = "was removed; register it again, or use another"
        if successor.name:
            fate = f"was {'merged into' if successor.merged else 'renamed to'} {successor.name!r}; use that name"
        return UnknownClassError(f"{place} is {quoted(name)}, which is not a class, since it {fate}")
    if known is None:
        known = classes.ids_by_name(session, classifier.id, classifier.class_revision)
    return unknown_class(name, known, place)
