"""What a caller's label stands for: a class, by its name or a former one, or "none of these"."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from sqlalchemy.orm import Session

from zslapi.names import name_fault, says_none_of_these
from zslengine.checks import quoted, unknown_class
from zslengine.errors import UnknownClassError
from zslserver.store import classes, former_names, spellings
from zslserver.store.tables import ClassDefinition, Classifier
from zslserver.values import NO_CLASS

_MOST_SHOWN = 10


@dataclass
class Labels:
    """The labels of one call."""

    ids: dict[str, int] = field(default_factory=dict)
    successors: dict[str, str] = field(default_factory=dict)  # the current name, for each former one

    def find(self, session: Session, classifier: Classifier, labels: Iterable[str]) -> None:
        """A class's own name comes before a former name, which counts only with the guards on."""
        wanted = sorted({label for label in labels if label not in self.ids and not name_fault(label)})
        stored = spellings.of_classes(session, classifier.id, wanted)
        named = classes.current(session, classifier.id, ClassDefinition.name, set(map(stored.of, wanted)))
        ids = {row.name: row.class_id for row in named}
        self.ids |= {label: ids[stored.of(label)] for label in wanted if stored.of(label) in ids}
        wanted = [label for label in wanted if label not in self.ids]
        former = former_names.find(session, classifier.id, wanted) if classifier.guarded else {}
        for label in wanted:
            if (successor := former.get(label)) and successor.class_id:
                self.ids[label], self.successors[label] = successor.class_id, successor.name
            elif says_none_of_these(label):
                self.ids[label] = NO_CLASS

    def look_up(self, session: Session, classifier: Classifier, places: Mapping[str, str]) -> None:
        """Find each label, or refuse the first unknown one. `places` says where each is in the request."""
        self.find(session, classifier, places)
        for label, place in places.items():
            if label not in self.ids:
                raise not_a_class(session, classifier, label, place)

    def warnings(self) -> list[str]:
        shown = [f"{old!r} is a former name, and was read as {new!r}" for old, new in self.successors.items()]
        return shown[:_MOST_SHOWN] + [f"{len(shown)} labels in all were former names"] * (len(shown) > _MOST_SHOWN)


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
