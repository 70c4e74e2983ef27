"""Classes, as they stand or as they stood at a revision."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from sqlalchemy import ColumnElement, and_, insert, select, update
from sqlalchemy.orm import InstrumentedAttribute, Session

from zslapi.names import NONE_OF_THESE
from zslengine.arrays import Floats, Mask
from zslserver.errors import CorruptDataError, damaged
from zslserver.outages import Trouble
from zslserver.store import checksums, former_names
from zslserver.store.database import in_pieces
from zslserver.store.samples.snapshots import Snapshot
from zslserver.store.tables import ClassDefinition, Classifier, ClassRecord, Version
from zslserver.values import NO_CLASS


class Definition(NamedTuple):
    class_id: int
    name: str
    prototype: bytes
    descriptions: list[str]
    name_text: str | None

    @classmethod
    def of(cls, row: ClassDefinition) -> "Definition":
        """A copy gets new checksums, so a damaged row is refused."""
        check(row)
        return cls(row.class_id, row.name, row.prototype, row.descriptions or [], row.name_text)

    @property
    def checksums(self) -> dict[str, int]:
        return {
            "checksum": checksums.of(self.name, self.prototype),
            "words_checksum": checksums.of([self.descriptions, self.name_text]),
        }


class _Described(Protocol):
    @property
    def descriptions(self) -> Sequence[str] | None: ...

    @property
    def name_text(self) -> str | None: ...


def words_of(row: _Described) -> tuple[str, ...]:
    """What a class's prototype was encoded from. It is empty for a class that came as a prototype alone."""
    return tuple(row.descriptions or filter(None, [row.name_text]))


def is_sound(row: ClassDefinition) -> bool:
    words = [row.descriptions or [], row.name_text]
    return checksums.holds(row.checksum, row.name, row.prototype) and checksums.holds(row.words_checksum, words)


def check(*rows: ClassDefinition) -> None:
    for row in rows:
        if not is_sound(row):
            raise damaged_class(row.name)


def damaged_class(name: str) -> CorruptDataError:
    return damaged(f"the class {name!r}", "give it again as it was, with `zsl register --replace`")


def defined_at(classifier_id: int, revision: int) -> ColumnElement[bool]:
    return and_(ClassDefinition.classifier_id == classifier_id, ClassDefinition.holds_at(revision))


def defined_between(classifier_id: int, earlier: int, later: int) -> ColumnElement[bool]:
    """The definitions that the later revision has, and the earlier has not."""
    return and_(defined_at(classifier_id, later), ClassDefinition.first_revision > earlier)


def begun_between(session: Session, classifier_id: int, earlier: int, later: int) -> list[ClassDefinition]:
    """Unchecked, so that a rollback can end a damaged definition."""
    rows = session.scalars(select(ClassDefinition).where(defined_between(classifier_id, earlier, later)))
    return sorted(rows, key=lambda row: row.class_id)  # ORDER BY would tempt SQLite to read every class


def ended_since(session: Session, classifier_id: int, revision: int) -> Sequence[ClassDefinition]:
    """The definitions that this revision had, and that have since been changed or removed."""
    query = select(ClassDefinition).where(
        defined_at(classifier_id, revision), ClassDefinition.end_revision.is_not(None)
    )
    return session.scalars(query.order_by(ClassDefinition.class_id)).all()


def ended_between(session: Session, classifier_id: int, earlier: int, later: int) -> list[int]:
    """The ids of the classes that were changed or removed."""
    query = select(ClassDefinition.class_id).filter_by(classifier_id=classifier_id)
    return list(session.scalars(query.where(ClassDefinition.end_revision.between(earlier + 1, later))))


def at_revision(session: Session, classifier_id: int, revision: int) -> Sequence[ClassDefinition]:
    """All of the classes, checked."""
    rows, classifier = page(session, classifier_id, revision), session.get_one(Classifier, classifier_id)
    # PostgreSQL takes a zeroed page for an empty one, so its rows just vanish.
    if revision == classifier.class_revision and len(rows) != classifier.class_count:
        raise CorruptDataError(Trouble.DAMAGE.value)
    check(*rows)
    return rows


def page(
    session: Session, classifier_id: int, revision: int, after_id: int = 0, size: int | None = None
) -> Sequence[ClassDefinition]:
    """Unchecked, so that a classifier with a damaged class can still be listed, and then mended."""
    query = select(ClassDefinition).where(defined_at(classifier_id, revision), ClassDefinition.class_id > after_id)
    return session.scalars(query.order_by(ClassDefinition.class_id).limit(size)).all()


def current(
    session: Session, classifier_id: int, column: InstrumentedAttribute[int | str], values: Collection[int | str]
) -> list[ClassDefinition]:
    """The classes, as they stand, that have one of these names or ids."""
    query = select(ClassDefinition).filter_by(classifier_id=classifier_id, end_revision=None)
    return [row for piece in in_pieces(values) for row in session.scalars(query.where(column.in_(piece)))]


def with_seen(
    session: Session, source: Version | Snapshot, after_id: int = 0, size: int | None = None
) -> list[tuple[ClassDefinition, bool]]:
    """Each class, and whether it is seen. Where there is no version, a class is seen if it has training samples."""
    definitions = page(session, source.classifier_id, source.class_revision, after_id, size)
    if isinstance(source, Snapshot):
        trained = source.trained_class_ids(session)
        return [(definition, definition.class_id in trained) for definition in definitions]
    seen = set(session.scalars(select(ClassRecord.definition_id).filter_by(model_id=source.model_id, seen=True)))
    return [(definition, definition.id in seen) for definition in definitions]


def as_arrays(session: Session, source: Version | Snapshot, width: int) -> tuple[tuple[str, ...], Floats, Mask]:
    """Names, prototypes, and which are seen."""
    rows = with_seen(session, source)
    check(*(row for row, _ in rows))
    tuned: dict[int, bytes | None] = {}
    if isinstance(source, Version):
        query = select(ClassRecord.definition_id, ClassRecord.prototype).filter_by(model_id=source.model_id)
        tuned.update(session.execute(query.where(ClassRecord.prototype.is_not(None))).all())
    prototypes = np.frombuffer(b"".join(tuned.get(row.id) or row.prototype for row, _ in rows), "<f4").reshape(
        -1, width
    )
    return tuple(row.name for row, _ in rows), prototypes, np.array([seen for _, seen in rows], bool)


def ids_by_name(session: Session, classifier_id: int, revision: int) -> dict[str, int]:
    """The entries are in the order of a model's classes."""
    query = select(ClassDefinition.name, ClassDefinition.class_id).where(defined_at(classifier_id, revision))
    return dict(session.execute(query.order_by(ClassDefinition.class_id)).all())


def labels(session: Session, snapshot: Snapshot) -> dict[int, tuple[str, bool]]:
    """Each class's name, and whether it is removed. A class that the snapshot lacks goes by its last name."""
    held = ClassDefinition.holds_at(snapshot.class_revision).label("held")
    query = select(ClassDefinition.class_id, ClassDefinition.name, ClassDefinition.end_revision, held)
    rows = session.execute(
        query.filter_by(classifier_id=snapshot.classifier_id).order_by(held, ClassDefinition.first_revision)
    )
    found = {class_id: (name, not is_held and end is not None) for class_id, name, end, is_held in rows}
    return found | {NO_CLASS: (NONE_OF_THESE, True)}


def revise(
    session: Session, classifier: Classifier, ended: Sequence[ClassDefinition], begun: Sequence[Definition]
) -> None:
    """Make the next revision. The classifier must be locked."""
    classifier.class_revision += 1
    classifier.class_count += len(begun) - len(ended)
    classifier.last_class_id = max([classifier.last_class_id, *(row.class_id for row in begun)])
    names = {row.class_id: row.name for row in begun}
    former_names.add(session, classifier, [row for row in ended if names.get(row.class_id) != row.name], names)
    _mend(session, classifier.id, ended, begun)
    for piece in in_pieces([row.id for row in ended]):
        ending = update(ClassDefinition).where(ClassDefinition.id.in_(piece))
        session.execute(ending.values(end_revision=classifier.class_revision))
    if begun:
        common = {"classifier_id": classifier.id, "first_revision": classifier.class_revision}
        session.connection().execute(insert(ClassDefinition), [row._asdict() | row.checksums | common for row in begun])


def _mend(session: Session, classifier_id: int, ended: Sequence[ClassDefinition], begun: Sequence[Definition]) -> None:
    """A class that is given again as it was mends its damaged definitions, which versions still need."""
    given = {row.class_id: row for row in begun}
    for piece in in_pieces(row.class_id for row in ended if row.class_id in given and not is_sound(row)):
        query = select(ClassDefinition).filter_by(classifier_id=classifier_id)
        for row in session.scalars(query.where(ClassDefinition.class_id.in_(piece))).all():
            if row.checksum == (new := given[row.class_id]).checksums["checksum"]:
                row.name, row.prototype = new.name, new.prototype
            if row.words_checksum == new.checksums["words_checksum"]:
                row.descriptions, row.name_text = new.descriptions, new.name_text
        session.flush()


def prototypes_of(definitions: Iterable[ClassDefinition], width: int) -> Floats:
    return np.frombuffer(b"".join(definition.prototype for definition in definitions), "<f4").reshape(-1, width)
