"""Checks a list of changes of classes, and applies it to the stored classes and samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count

from sqlalchemy.orm import Session

from zslapi.limits import MOST_CLASSES, MOST_DESCRIPTIONS_A_CLASS, MOST_SAMPLES_A_CALL
from zslapi.names import NONE_OF_THESE, Spellings, canonical, name_fault, says_none_of_these
from zslengine.arrays import Floats
from zslengine.checks import check_name, check_new_name, checked_matrix, checked_prototypes
from zslengine.errors import InvalidInputError, NotPossibleError
from zslserver.errors import AlreadyExistsError, LimitError
from zslserver.service.classes.labels import Labels, not_a_class
from zslserver.store import classes, former_names, spellings
from zslserver.store.classes import Definition
from zslserver.store.samples import batches, edits, sample_ids
from zslserver.store.samples.contents import Content
from zslserver.store.tables import ClassDefinition, Classifier
from zslserver.values import NO_CLASS, Images, Rows, Texts


@dataclass(frozen=True, eq=False)
class ClassChange:
    where: str  # its place in the request, for messages
    name: str
    create: bool = False
    new_name: str = ""
    prototype: Floats | None = None
    descriptions: Sequence[str] = ()
    name_text: str | None = None  # what was encoded, if it came with neither a prototype nor descriptions
    examples: Rows | tuple[()] = ()
    example_contents: Sequence[Content] = ()  # what is kept of examples that came as texts or images
    example_ids: Sequence[str] = ()
    remove: bool = False
    merge_into: str = ""
    reuse_name: bool = False
    class_id: int | None = None  # if it is settled: reserved for a new class, or `NO_CLASS` for examples of none

    @property
    def final_name(self) -> str:
        return self.new_name or self.name

    @property
    def is_described(self) -> bool:
        """Whether it gives the class a prototype, in any form."""
        return self.create or self.prototype is not None or bool(self.descriptions)

    @property
    def only_gives_examples(self) -> bool:
        return len(self.examples) > 0 and not (self.is_described or self.new_name or self.remove)


def check(changes: Sequence[ClassChange], classifier: Classifier) -> None:
    """Check all that can be checked without encoding, or reading the classes."""
    if sum(len(change.examples) for change in changes) > MOST_SAMPLES_A_CALL:
        raise LimitError(f"changes has over {MOST_SAMPLES_A_CALL} examples; send fewer in each call, or upload them")
    named: dict[tuple[str, bool], ClassChange] = {}
    id_places: dict[str, str] = {}
    for change in changes:
        _check_actions(change)
        _check_values(change, classifier)
        name = canonical(change.name) if change.create else change.name
        # A name that a rename or a removal frees may go to a new class, which is another class.
        if (first := named.setdefault((name, change.create), change)) is not change:
            raise InvalidInputError(f"{change.where} repeats {change.name!r} from {first.where}; keep one of them")
        for row, sample_id in enumerate(change.example_ids):
            sample_ids.check_new(sample_id, place := f"{change.where}.example_ids[{row}]")
            if id_places.setdefault(sample_id, place) != place:
                raise InvalidInputError(
                    f"{place} repeats {sample_id!r} from {id_places[sample_id]}; give each example an id of its own"
                )


def check_encoded(changes: Sequence[ClassChange], classifier: Classifier) -> None:
    """Refuse a new class that is still without a prototype, as it is if the classifier has no encoder."""
    for change in changes:
        if change.create and change.prototype is None:
            raise InvalidInputError(
                f"the prototype of class {change.name!r} has 0 values; give {classifier.prototype_width}, "
                "or create the classifier with an encoder and no widths"
            )


def with_current_names(
    session: Session, classifier: Classifier, changes: Sequence[ClassChange]
) -> tuple[list[ClassChange], list[str]]:
    """Read as labels the names that samples are given to. Return the changes, and a warning for each former name.

    No other change takes a former name, since it could then remove or redefine the class that absorbed the one meant.
    """
    changes = _respelt(session, classifier, changes)
    in_call = {name for change in changes if not change.only_gives_examples for name in (change.name, change.new_name)}
    given = {change.name if change.only_gives_examples else change.merge_into for change in changes} - {""}
    labels = Labels()
    labels.find(session, classifier, given - in_call)

    def current(change: ClassChange) -> ClassChange:
        if not change.only_gives_examples:
            return replace(change, merge_into=labels.successors.get(change.merge_into, change.merge_into))
        if labels.ids.get(change.name) == NO_CLASS:
            return replace(change, name=NONE_OF_THESE, class_id=NO_CLASS)
        return replace(change, name=labels.successors.get(change.name, change.name))

    return list(map(current, changes)), labels.warnings()


def _respelt(session: Session, classifier: Classifier, changes: Sequence[ClassChange]) -> list[ClassChange]:
    """Spell the names of the classes that the changes refer to as they are stored, or as this call gives them."""
    given = {change.name for change in changes if not change.create} | {change.merge_into for change in changes}
    stored = spellings.of_classes(session, classifier.id, [name for name in given if name and not name_fault(name)])
    new = Spellings(change.final_name for change in changes if change.create or change.new_name)
    return [
        replace(
            change,
            name=change.name if change.create else stored.of(change.name),
            merge_into=(new if change.merge_into in new else stored).of(change.merge_into),
        )
        for change in changes
    ]


def reserve_ids(session: Session, classifier: Classifier, changes: Sequence[ClassChange]) -> list[ClassChange]:
    """Refuse new classes that could not be added now, and give the others their ids. Lock the classifier first."""
    changes = [replace(change, class_id=at) for at, change in enumerate(changes, classifier.last_class_id + 1)]
    _identify(session, classifier, changes)
    classifier.last_class_id += len(changes)
    return changes


def apply(session: Session, classifier: Classifier, changes: Sequence[ClassChange], examples_blob: int) -> set[int]:
    """Return the classes that were only renamed. New ones take the next ids, in order. Lock the classifier first."""
    before, ids, after = _identify(session, classifier, changes)
    targets = _merge_targets(session, classifier, changes, ids, after)
    touched = edits.merge(session, classifier, targets) if targets else set()
    touched |= _add_examples(session, classifier, changes, ids, examples_blob)

    # A class that only gained or lost samples needs a new definition too, so that it gets a new record.
    others = classes.current(session, classifier.id, ClassDefinition.class_id, touched - set(ids))
    begun = [*map(Definition.of, others)]
    for change, class_id in zip(changes, ids, strict=True):
        if not change.remove and class_id != NO_CLASS:
            if change.prototype is None:
                begun.append(Definition.of(before[change.name])._replace(name=change.final_name))
            else:
                prototype = change.prototype.astype("<f4").tobytes()
                words = list(change.descriptions), change.name_text
                begun.append(Definition(class_id, change.final_name, prototype, *words))
    ended = [before[change.name] for change in changes if not change.create and change.class_id != NO_CLASS]
    classes.revise(session, classifier, [*ended, *others], begun)
    former_names.merge(session, classifier.id, targets)
    pairs = zip(changes, ids, strict=True)
    return {class_id for change, class_id in pairs if change.new_name and change.prototype is None} - touched


def _check_actions(change: ClassChange) -> None:
    where = change.where
    (check_new_name if change.create else check_name)(change.name, f"{where}.name")
    if change.new_name:
        check_new_name(change.new_name, f"{where}.new_name")
    if change.merge_into:
        check_name(change.merge_into, f"{where}.merge_into")
    is_edit = change.is_described or change.new_name or len(change.examples)
    if change.remove and is_edit:
        raise InvalidInputError(f"{where} removes {change.name!r} and also creates or changes it; do only one")
    if change.merge_into and not change.remove:
        raise InvalidInputError(f"{where}.merge_into is set without remove; set both, since a merged class is removed")
    if change.create and change.new_name:
        raise InvalidInputError(f"{where}.new_name is set with create; put the new class's name in name")
    if not (is_edit or change.remove):
        raise InvalidInputError(
            f"{where} changes nothing; set create, new_name, prototype, descriptions, examples or remove"
        )


def _check_values(change: ClassChange, classifier: Classifier) -> None:
    if change.prototype is not None:
        checked_prototypes([change.name], [change.prototype], classifier.prototype_width)
    if len(change.descriptions) > MOST_DESCRIPTIONS_A_CLASS:
        raise LimitError(
            f"{change.where} has {len(change.descriptions)} descriptions; "
            f"give at most {MOST_DESCRIPTIONS_A_CLASS}, and the rest as examples"
        )
    if (rows := len(change.examples)) and not isinstance(change.examples, Texts | Images):
        checked_matrix(change.examples, f"{change.where}.examples", classifier.feature_width)
    if len(change.example_ids) not in (0, rows):
        raise InvalidInputError(
            f"{change.where}.example_ids has {len(change.example_ids)} ids for {rows} examples; give one each, or none"
        )


def _identify(
    session: Session, classifier: Classifier, changes: Sequence[ClassChange]
) -> tuple[dict[str, ClassDefinition], list[int], dict[str, int]]:
    """Return the classes that the call names, the id of each change's class, and each name's id after the call."""
    names = {name for change in changes for name in (change.name, change.new_name, change.merge_into) if name}
    names.update(map(spellings.of_classes(session, classifier.id, names).of, [*names]))
    before = {row.name: row for row in classes.current(session, classifier.id, ClassDefinition.name, names)}
    if classifier.class_count + sum(change.create - change.remove for change in changes) > MOST_CLASSES:
        raise LimitError(f"a classifier holds at most {MOST_CLASSES} classes; put the rest in another")
    if classifier.guarded:
        _check_new_names(session, classifier, changes)
    ids = _class_ids(session, classifier, changes, before)
    return before, ids, _ids_after(changes, ids, before)


def _check_new_names(session: Session, classifier: Classifier, changes: Sequence[ClassChange]) -> None:
    created = {change.name: change for change in changes if change.create and not change.reuse_name}
    for change in changes:
        if (change.create or change.new_name) and canonical(change.final_name) == NONE_OF_THESE:
            raise InvalidInputError(f"{NONE_OF_THESE!r} is the label of rows that fit no class; choose another name")
    for name, successor in former_names.find(session, classifier.id, created).items():
        if successor.class_id not in (None, NO_CLASS):
            raise AlreadyExistsError(
                f"{created[name].where} is {name!r}, a former name of {successor.name!r}; "
                "use that class, choose another name, or add it with ChangeClasses.reuse_name"
            )


def _class_ids(
    session: Session, classifier: Classifier, changes: Sequence[ClassChange], before: dict[str, ClassDefinition]
) -> list[int]:
    for change in changes:
        if not (change.create or change.class_id or change.name in before):
            raise not_a_class(session, classifier, change.name, f"{change.where}.name")
    if len(changes) == classifier.class_count and all(change.remove for change in changes):
        raise NotPossibleError("changes removes every class; keep or add one, or delete the classifier")
    new_ids = count(classifier.last_class_id + 1)
    return [change.class_id or (next(new_ids) if change.create else before[change.name].class_id) for change in changes]


def _ids_after(
    changes: Sequence[ClassChange], ids: Sequence[int], before: dict[str, ClassDefinition]
) -> dict[str, int]:
    """What each name in the call will stand for once it is done."""
    freed = {change.name for change in changes if not change.create and (change.remove or change.new_name)}
    after = {name: row.class_id for name, row in before.items() if name not in freed}
    taken = {canonical(name): name for name in after}
    for change, class_id in zip(changes, ids, strict=True):
        if change.create or change.new_name:
            name = change.final_name
            if (holder := taken.get(canonical(name))) is not None:
                fault = f"is {name!r}, which exists" + ("" if name in after else f" in the spelling {holder!a}")
                if change.create:
                    raise AlreadyExistsError(f"{change.where} {fault}; leave it out or rename it")
                raise AlreadyExistsError(f"{change.where}.new_name {fault}; choose another, or merge the two")
            after[name], taken[canonical(name)] = class_id, name
    return after


def _merge_targets(
    session: Session, classifier: Classifier, changes: Sequence[ClassChange], ids: Sequence[int], after: dict[str, int]
) -> dict[int, int]:
    targets: dict[int, int] = {}
    for change, class_id in zip(changes, ids, strict=True):
        if change.merge_into:
            if change.merge_into not in after and not says_none_of_these(change.merge_into):
                raise _unknown_target(session, classifier, changes, change)
            targets[class_id] = after.get(change.merge_into, NO_CLASS)
    return targets


def _add_examples(
    session: Session, classifier: Classifier, changes: Sequence[ClassChange], ids: Sequence[int], examples_blob: int
) -> set[int]:
    """Return the classes that gained or lost training samples."""
    labels: list[tuple[str, int]] = []
    kept: list[tuple[int, Content]] = []
    for change, class_id in zip(changes, ids, strict=True):
        kept += enumerate(change.example_contents, len(labels))
        labels += [(sample_id, class_id) for sample_id in change.example_ids or [""] * len(change.examples)]
    return batches.add_training_samples(session, classifier, examples_blob, labels, kept) if labels else set()


def _unknown_target(
    session: Session, classifier: Classifier, changes: Sequence[ClassChange], merge: ClassChange
) -> Exception:
    known = set(classes.ids_by_name(session, classifier.id, classifier.class_revision))
    known -= {change.name for change in changes}
    known |= {change.final_name for change in changes if not change.remove}
    return not_a_class(session, classifier, merge.merge_into, f"{merge.where}.merge_into, after this call,", known)
