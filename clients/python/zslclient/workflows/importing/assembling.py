"""Makes one data set from a file of classes, a file of samples, and what the classifier already has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from zslapi.names import NONE_OF_THESE, says_none_of_these
from zslclient.embedding.encoders import Encoders, Model
from zslclient.errors import ZslError
from zslclient.files.names import did_you_mean
from zslclient.files.readers.classes import ClassFile, read_class_file
from zslclient.files.readers.samples import SampleFile, ids_of, is_array_file, read_labelled_features, read_samples
from zslclient.files.tables.layout import Layout
from zslclient.results import Classifier
from zslclient.transport.raw_rows import RawRows
from zslclient.workflows.importing import naming
from zslclient.workflows.importing.draft import NO_CLASS, UNLABELED, Draft
from zslclient.workflows.importing.repeats import repeat_warnings
from zslclient.workflows.known_names import KnownNames
from zslclient.workflows.matching import NameMatcher, distinct
from zslclient.workflows.sample_files import rows_in

_MISSING_VALUE_WORDS = ("NA", "N/A", "nan", "NaN", "None", "NULL", "null")


@dataclass(frozen=True)
class Sources:
    classes: Path | None = None
    samples: Path | None = None
    features: Path | None = None  # if this is set, `samples` holds their labels
    split: str | None = None
    models: Mapping[str, str] = field(default_factory=dict)  # the model of each kind of encoder
    layout: Layout = field(default_factory=Layout)
    discard_content: bool = False

    @property
    def takes_images(self) -> bool:
        return "image" in self.models or "image-text" in self.models


def assemble(
    sources: Sources, existing: Classifier | None, known: KnownNames | None = None, new_classes: bool = False
) -> Draft:
    recorded, known = Encoders.of(existing) if existing else None, known or KnownNames()
    samples = _read_samples(sources, existing, recorded)
    classes = _read_classes(sources, existing, recorded)
    for heading in sources.layout.ignored_but_absent:
        advice = f"{did_you_mean(heading, sources.layout.headings_met)}leave it out"
        raise ZslError(f"--ignore-column is {heading!r}, but no table has that column; {advice}")
    encoders = recorded or _encoders(sources, samples, classes)
    _check_encoders(sources, encoders)

    listed = _with_known_spellings(classes, known) if classes else ClassFile([], [])
    listed = naming.without_former_names(listed, known, new_classes)
    meanings = naming.meanings(samples, [*dict.fromkeys([*listed.names, *known.names])], known)
    may_add = bool(encoders.descriptions) and (classes is None or new_classes) and isinstance(listed.content, list)
    classes = listed
    if unknown := [label for label, meaning in meanings.items() if meaning is None]:
        if not may_add:
            raise _unknown_label(samples, unknown[0], listed, known)
        if known.guarded and not new_classes:
            raise naming.refusal(samples, unknown, known)
        classes = _with_labels(listed, distinct(label for label in samples.labels if label and not meanings[label]))
    names = list(dict.fromkeys([*classes.names, *known.names]))
    labels = _label_positions(samples, names, meanings)
    trained_before = frozenset(position for position, name in enumerate(names) if name in known.seen)
    splits = _splits(samples, labels, sources.split)
    is_train, is_test, is_none = splits == "train", splits == "test", labels == NO_CLASS
    is_seen = np.isin(labels, [*trained_before, *np.unique(labels[is_train])])
    lists = {"trainval": is_train & ~is_none, "test_seen": is_test & ~is_none & is_seen}
    lists |= {"test_unseen": is_test & ~is_none & ~is_seen, "unlabeled": splits == "unlabeled"}
    lists |= {"train_none": is_train & is_none, "test_none": is_test & is_none}

    described = classes.content if isinstance(classes.content, list) else None
    if described:
        encoders.model_for("descriptions")
    rows = rows_in(samples)
    return Draft(
        np.empty((len(rows), 0)) if isinstance(rows, RawRows) else rows,
        labels,
        names,
        np.empty((0, 0)) if isinstance(classes.content, list) else classes.content,
        {key: np.flatnonzero(mask) for key, mask in lists.items()},
        existing.shared_space if existing else encoders.shared_space,
        ids=ids_of(samples),
        feature_names=samples.feature_names,
        attribute_names=classes.attribute_names,
        trained_before=trained_before,
        notes=[*classes.notes, *samples.notes, *repeat_warnings(samples, labels, splits)],
        raw=rows if isinstance(rows, RawRows) else None,
        descriptions=described,
        encoders=encoders,
        discard_content=sources.discard_content,
        source=samples,
    )


def _read_samples(sources: Sources, existing: Classifier | None, recorded: Encoders | None) -> SampleFile:
    labelled = sources.split != "unlabeled"
    if sources.features is not None or (sources.samples is not None and is_array_file(sources.samples)):
        if labelled and None in (sources.features, sources.samples):
            raise ZslError("an array has no labels; give it as --features with --labels, or add --split unlabeled")
        if sources.features is None:
            return read_labelled_features(sources.samples or Path(), None, sources.layout)
        return read_labelled_features(sources.features, sources.samples, sources.layout)
    if sources.samples is None:
        if existing is None and not sources.models:
            raise ZslError("a new classifier needs samples or an encoder; add --samples, or --encoder text")
        return SampleFile(Path(), [], roles={"image" if sources.takes_images else "text": ""})
    if recorded is not None:
        kinds = [recorded.sample_kind]
    elif sources.takes_images:
        kinds = ["image"]
    else:  # beside a file of classes, the text encoder may be for their descriptions alone
        kinds = [*sources.models, *["features"] * bool(sources.classes or not sources.models)]
    return read_samples(sources.samples, sources.layout, kinds, existing.feature_names if existing else (), labelled)


def _read_classes(sources: Sources, existing: Classifier | None, recorded: Encoders | None) -> ClassFile | None:
    if sources.classes is None:
        return None
    described: bool | None = bool(recorded.descriptions) if recorded else "description" in sources.layout.columns
    if not (recorded or described) and sources.models.keys() & {"text", "image-text"}:
        described = None
    return read_class_file(sources.classes, sources.layout, existing.attribute_names if existing else (), described)


def _encoders(sources: Sources, samples: SampleFile, classes: ClassFile | None) -> Encoders:
    given = {kind: Model(kind, model) for kind, model in sources.models.items()}
    reader = given.get("text") or given.get("image-text")
    described = classes is None or isinstance(classes.content, list)
    if described and reader is None:
        raise ZslError(
            "the classes have no attributes; give a table of them as --classes, "
            "or add --encoder text to go by their descriptions or names"
        )
    for_samples = None
    if isinstance(samples.content, list):
        for_samples = given.get("image") or reader
    elif "image-text" in given:
        raise ZslError("--encoder is image-text, but the samples are not images; give images, or use --encoder text")
    return Encoders(for_samples, reader if described else None)


def _check_encoders(sources: Sources, encoders: Encoders) -> None:
    for model in (Model(*pair) for pair in sources.models.items()):
        if model not in encoders.models:
            state = f"this classifier uses {encoders}" if str(encoders) else "there is nothing for it to encode"
            raise ZslError(f"--encoder is {model}, but {state}; leave it out, or use a new name")


def _with_known_spellings(classes: ClassFile, known: KnownNames) -> ClassFile:
    """A class that is already there in another letter case keeps the spelling that it has."""
    matcher, given = NameMatcher(known.names), set(classes.names)
    names = []
    for name in classes.names:
        position = None if known.guarded and known.former(name) else matcher.position(name)
        names.append(name if position is None or known.names[position] in given else known.names[position])
        given.add(names[-1])
    return replace(classes, names=names)


def _with_labels(classes: ClassFile, new: Sequence[str]) -> ClassFile:
    """Add classes that go by their names."""
    notes = [
        f"Warning: {label!r} is now a class; an unlabelled row has an empty cell."
        for label in new
        if label in _MISSING_VALUE_WORDS
    ]
    notes += [
        f"Warning: {label!r} is now a class; a row that fits no class has the label {NONE_OF_THESE!r}."
        for label in new
        if says_none_of_these(label)
    ]
    content = [*map(list, classes.content), *([] for _ in new)]
    return replace(classes, names=[*classes.names, *new], content=content, notes=[*classes.notes, *notes])


def _unknown_label(samples: SampleFile, label: str, classes: ClassFile, known: KnownNames) -> ZslError:
    advice = f"{did_you_mean(label, [*classes.names, *known.names])}mend it, or add it to the classes"
    if known.former(label) or says_none_of_these(label):
        advice = f"{known.hint(label)}; mend it, or add it to the classes"
        advice = f"it is {advice}" if known.former(label) else advice
    elif NameMatcher(classes.attribute_names).position(label) is not None:
        advice = "it heads a column of the classes, so transpose that table"
    return ZslError(f"{naming.place_of(samples, label)} has the label {label!r:.300}, which is not a class; {advice}")


def _label_positions(
    samples: SampleFile, names: Sequence[str], meanings: Mapping[str, str | None]
) -> NDArray[np.int64]:
    """Return the position of each sample's class in `names`, or `UNLABELED` or `NO_CLASS`."""
    matcher, positions = NameMatcher(names), {"": UNLABELED}
    for label, meaning in meanings.items():
        position = matcher.position(meaning or label)
        if position is None and meaning != NONE_OF_THESE:
            fault = f"has the label {label!r:.300}, which several classes have but for letter case"
            raise ZslError(f"{naming.place_of(samples, label)} {fault}; spell it as one of them")
        positions[label] = NO_CLASS if position is None else position
    return np.array([positions[label] for label in samples.labels or [""] * len(samples.content)], np.int64)


def _splits(samples: SampleFile, labels: NDArray[np.int64], split: str | None) -> NDArray[np.str_]:
    if split and samples.splits and samples.path.is_dir():
        raise ZslError(f"{samples.path} has a folder for each split; leave out --split, or give one of those folders")
    if split and samples.splits:
        raise ZslError(f"{samples.path} has a column of splits; leave out --split, or add --ignore-column")
    splits = [given or "train" for given in samples.splits] or [split or "train"] * len(labels)
    return np.where(labels == UNLABELED, "unlabeled", np.array(splits, str))
