"""The names that classes have given up, and what became of those classes. Lock the classifier to change them."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Select, bindparam, delete, select, tuple_, update
from sqlalchemy.orm import Session, aliased

from zslapi.names import NONE_OF_THESE
from zslserver.store import spellings
from zslserver.store.database import in_pieces, upsert
from zslserver.store.tables import ClassDefinition, Classifier, FormerName
from zslserver.values import NO_CLASS

_ORDER = FormerName.revision, FormerName.class_id


class Successor(NamedTuple):
    """What a former name now stands for."""

    class_id: int | None  # None if its class was removed
    name: str  # empty if so
    merged: bool


def add(session: Session, classifier: Classifier, given_up: Sequence[ClassDefinition], kept: Collection[int]) -> None:
    """`kept` are the classes that go on under another name."""
    if not given_up:
        return
    common = {"classifier_id": classifier.id, "revision": classifier.class_revision}
    adding = upsert(session, FormerName).on_conflict_do_update(
        index_elements=["classifier_id", "name", "class_id"], set_={"revision": classifier.class_revision}
    )
    session.connection().execute(adding, [common | {"name": row.name, "class_id": row.class_id} for row in given_up])
    # A class that a rollback brought back still has the mark of its earlier merge.
    for piece in in_pieces([row.class_id for row in given_up if row.class_id not in kept]):
        session.execute(update(FormerName).where(_of(classifier.id, piece)).values(merged_into=None))


def merge(session: Session, classifier_id: int, targets: Mapping[int, int]) -> None:
    """Call it once the merged classes are removed."""
    pairs = [{"source": source, "target": target} for source, target in targets.items()]
    merging = update(FormerName).filter_by(classifier_id=classifier_id).values(merged_into=bindparam("target"))
    for column in (FormerName.merged_into, FormerName.class_id) if pairs else ():
        session.connection().execute(merging.where(column == bindparam("source")), pairs)


def forget(session: Session, classifier_id: int, class_ids: Collection[int]) -> None:
    for piece in in_pieces(class_ids):
        session.execute(delete(FormerName).where(_of(classifier_id, piece)))


def merges(session: Session, classifier_id: int) -> dict[int, int]:
    """Where the samples went, of each class that is merged and has not come back."""
    query = select(FormerName.class_id, FormerName.merged_into).filter_by(classifier_id=classifier_id)
    is_back = _current(classifier_id).filter_by(class_id=FormerName.class_id).exists()
    return {source: target for source, target in session.execute(query.where(~is_back)) if target}


def find(session: Session, classifier_id: int, names: Collection[str]) -> dict[str, Successor]:
    """The keys are those of the `names` that are former ones, in any spelling."""
    stored = spellings.of_former_names(session, classifier_id, names)
    wanted = in_pieces({stored.of(name) for name in names if name in stored})
    pieces = (_successors(session, classifier_id, FormerName.name.in_(piece)) for piece in wanted)
    found = {row.name: successor for piece in pieces for row, successor in piece}
    return {name: found[stored.of(name)] for name in names if stored.of(name) in found}


def page(session: Session, classifier_id: int, after: tuple[int, ...], size: int) -> list[tuple[FormerName, Successor]]:
    """Oldest first, after this revision and class."""
    return _successors(session, classifier_id, tuple_(*_ORDER) > after, size)


def _successors(
    session: Session, classifier_id: int, condition: ColumnElement[bool], size: int | None = None
) -> list[tuple[FormerName, Successor]]:
    """A name that a class has now is not former. One that several have had stands for the last of them."""
    current, later = _current(classifier_id), aliased(FormerName)
    is_taken = current.filter_by(name=FormerName.name).exists()
    of_later = select(later.name).filter_by(classifier_id=classifier_id, name=FormerName.name)
    query = select(
        FormerName,
        current.filter_by(class_id=FormerName.class_id).scalar_subquery(),
        current.filter_by(class_id=FormerName.merged_into).scalar_subquery(),
    ).where(FormerName.classifier_id == classifier_id, condition, ~is_taken)
    query = query.where(~of_later.where(later.revision > FormerName.revision).exists())
    rows = session.execute(query.order_by(*_ORDER).limit(size))
    return [(row, _successor(row, own_name, target_name)) for row, own_name, target_name in rows]


def _successor(row: FormerName, own_name: str | None, target_name: str | None) -> Successor:
    if own_name:
        return Successor(row.class_id, own_name, merged=False)
    if row.merged_into == NO_CLASS:
        return Successor(NO_CLASS, NONE_OF_THESE, merged=True)
    return Successor(row.merged_into, target_name, merged=True) if target_name else Successor(None, "", merged=False)


def _current(classifier_id: int) -> Select[str]:
    return select(ClassDefinition.name).filter_by(classifier_id=classifier_id, end_revision=None)


def _of(classifier_id: int, class_ids: Sequence[int]) -> ColumnElement[bool]:
    return (FormerName.classifier_id == classifier_id) & FormerName.class_id.in_(class_ids)
