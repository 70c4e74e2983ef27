"""The engine as a scikit-learn estimator. It works in pipelines and searches, but does not need that library."""

import os
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from zslapi.names import Spellings, in_first_spelling
from zslencoders.tuning import why_not_tunable
from zslengine.arrays import Floats
from zslengine.checks import check_new_classes, checked_labels
from zslengine.data import TrainingData
from zslengine.encoding.bundle import Bundle, load_bundle, save_bundle
from zslengine.encoding.encoders import Encoders, is_description, is_undescribed, words_of
from zslengine.encoding.prepared import Prepared
from zslengine.encoding.rows import encode_rows, listed_rows
from zslengine.errors import InvalidInputError, NotPossibleError
from zslengine.methods.catalogue import AUTO, resolve
from zslengine.methods.presets import QUICK
from zslengine.model.classes import Scope
from zslengine.model.model import Model
from zslengine.training import train
from zslengine.tuning import Corpus, train_tuned

Prototypes = Mapping[Any, Any] | Iterable[Any]
Rows = ArrayLike | Iterable[Any]

_VECTORS_WANTED = "a dict from class to vector, as dict(zip(names, rows)) makes"


@dataclass(eq=False, repr=False)
class ZeroShotClassifier:
    """`prototypes` maps every class, by name or by number, to its vector. A class that has no row in `fit` is unseen.

    With an `encoder`, such as `text` or `image-text:MODEL`, rows may be texts or images, and a class may map to one or
    more descriptions. `prototypes` may then also be a list of names, or be left out to take the classes of `y`.
    """

    prototypes: Prototypes | None = None
    method: str = AUTO
    preset: str = QUICK
    settings: Mapping[str, Any] | None = None
    shared_space: bool = False
    random_state: int = 0
    device: str = "cpu"
    encoder: str | None = None

    _encoders = Encoders()  # none, until `fit`

    def fit(self, X: Rows | None = None, y: ArrayLike | None = None, pool: Rows | None = None) -> Self:
        """Train, and set `model_`, the `Model`, and the sorted `classes_`. `pool` has unlabelled rows of any class.

        With an encoder of both rows and descriptions, `X` and `y` may be left out, and every class is then unseen.
        `notes_` says what training chose, such as whether `+tune` kept its encoder.
        """
        if (X is None) != (y is None) or (X is None and self.encoder is None):
            raise InvalidInputError("X or y is missing; give both, or with an encoder, neither")
        targets = [] if y is None else np.asarray(y, object).ravel().tolist()
        given, labels = self._given_classes(targets), _names(targets)
        check_new_classes(list(_named(given)), known=Spellings(()))
        in_words = any(map(is_description, given.values()))
        encoders = Encoders.named(self.encoder, self.shared_space or in_words)
        tunes, columns = resolve(self.method, self.preset, self.settings).tunes, getattr(X, "columns", None)
        if tunes:
            corpus = _corpus(encoders, given, [] if X is None else X, pool)
            X, pool = corpus.texts, corpus.pool
        features = self._encoded(encoders, [] if X is None else X, "X")
        shared = encoders.samples is not None and in_words and encoders.descriptions in (None, encoders.samples)
        named = _named(given)
        if shared:
            named |= _means_of_nameless(given, features, labels, reads_names=encoders.descriptions is not None)
        named = encoders.prototypes(named, self.device)
        data = TrainingData(
            features,
            labels,
            list(named),
            list(named.values()),
            shared_space=self.shared_space or shared,
            pool=None if pool is None else self._encoded(encoders, pool, "pool"),
            encoder=encoders.samples.name if encoders.samples else "",
        )
        options: Any = {
            "preset": self.preset,
            "settings": self.settings,
            "seed": self.random_state,
            "device": self.device,
        }
        if tunes:
            tuned = Prepared.empty()
            result, is_tuned = train_tuned(data, corpus, tuned.folder, self.method, **options)
            encoders = Encoders(tuned, tuned) if is_tuned else encoders
        else:
            result = train(data, self.method, **options)
        self._set_model(result.model, given)
        self._encoders, self.notes_ = encoders, result.notes
        self._set_feature_names(columns)
        return self

    def add_classes(self, prototypes: Prototypes) -> Self:
        """Add unseen classes, with no training. The next `fit` forgets them, unless `prototypes` has them too."""
        model, given = self._fitted(), _as_mapping(prototypes, takes_names=self._encoders.descriptions is not None)
        for label, value in given.items():
            if _is_nameless(label, value):
                raise _nameless(label)
        model = model.with_classes(self._encoders.prototypes(_named(given), self.device))
        self._set_model(model, [*self.classes_.tolist(), *given])
        return self

    def predict(self, X: Rows, scope: str | Iterable[Hashable] = "all") -> NDArray[Any]:
        """Return each row's most probable class in the scope, which is `all`, `unseen` or a list of classes."""
        names = self._fitted().predict(self._checked(X), _scope(scope))
        return self.classes_[[self._columns[name] for name in names]]

    def predict_proba(self, X: Rows, scope: str | Iterable[Hashable] = "all") -> Floats:
        """Return a column for each of `classes_`. Those outside the scope are 0."""
        model, chosen = self._fitted(), _scope(scope)
        in_scope = model.predict_proba(self._checked(X), chosen)
        table = np.zeros((len(in_scope), len(self.classes_)), np.float32)
        table[:, [self._columns[name] for name in model.class_names(chosen)]] = in_scope
        return table

    def score(self, X: Rows, y: ArrayLike) -> float:
        """Return the share of rows that are predicted correctly, picking among all classes."""
        answers, spellings = _names(self.predict(X)), self.model_.classes.spellings
        return float(np.mean(np.array(answers) == list(map(spellings.of, _names(y)))))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the trained classifier, with its encoders, as one file. It is replaced whole or not at all."""
        model, columns = self._fitted(), getattr(self, "feature_names_in_", None)
        names = None if columns is None else columns.tolist()
        save_bundle(Bundle(model, self._encoders, self.get_params(), self.classes_.tolist(), names), path)

    @classmethod
    def load(cls, path: str | os.PathLike[str], device: str = "cpu") -> Self:
        """Read a classifier that `save` wrote, in this release or an earlier one. No network is needed."""
        bundle = load_bundle(path)
        classifier = cls().set_params(**bundle.parameters | {"device": device})
        classifier._set_model(bundle.model, bundle.classes)
        classifier._encoders = bundle.encoders
        classifier._set_feature_names(bundle.feature_names)
        return classifier

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **parameters: Any) -> Self:
        if unknown := parameters.keys() - self.get_params().keys():
            raise InvalidInputError(f"there is no parameter {min(unknown)!r}; use {', '.join(self.get_params())}")
        vars(self).update(parameters)
        return self

    def __repr__(self) -> str:
        encoder = "" if self.encoder is None else f", encoder={self.encoder!r}"
        return f"ZeroShotClassifier(method={self.method!r}, preset={self.preset!r}{encoder})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())

    def _given_classes(self, targets: list[Any]) -> Mapping[Any, Any]:
        if self.prototypes is not None:
            given = _as_mapping(self.prototypes, takes_names=self.encoder is not None)
        elif self.encoder is None:
            raise InvalidInputError("prototypes is not set; give a vector for each class, or set encoder='text'")
        else:
            for row, label in enumerate(targets):
                if label is None or label != label:
                    raise InvalidInputError(f"y[{row}] is {label}; label that row, or leave it out")
            are_names = all(isinstance(label, str) for label in targets)
            given = dict.fromkeys(in_first_spelling(targets) if are_names else targets)
        if not given and self.encoder is not None:
            raise NotPossibleError("there are no classes; name them in prototypes, or give labelled rows")
        return given

    def _encoded(self, encoders: Encoders, rows: Any, field: str) -> Any:
        if encoders.samples is not None:
            return encode_rows(encoders.samples.on(self.device), rows, field)
        if isinstance(rows, list | tuple) and rows and isinstance(rows[0], str | bytes | os.PathLike):
            raise InvalidInputError(f"{field} is not an array of real numbers; for texts or images, set an encoder")
        return rows

    def _set_model(self, model: Model, classes: Iterable[Any]) -> None:
        if len({isinstance(label, str) for label in classes}) > 1:
            raise InvalidInputError("some classes are names and some are numbers; use one or the other")
        self.model_, self.classes_ = model, np.array(sorted(classes))
        self._columns = {_name(label): column for column, label in enumerate(self.classes_)}
        self.n_features_in_ = model.core.feature_width

    def _set_feature_names(self, columns: Iterable[Any] | None) -> None:
        vars(self).pop("feature_names_in_", None)
        if columns is not None:
            self.feature_names_in_ = np.array(list(columns), object)

    def _checked(self, X: Rows) -> ArrayLike:
        if hasattr(X, "columns") and list(X.columns) != list(getattr(self, "feature_names_in_", X.columns)):
            raise InvalidInputError("X has other columns than in fit, or another order; give X[feature_names_in_]")
        return self._encoded(self._encoders, X, "X")

    def _fitted(self) -> Model:
        if not hasattr(self, "model_"):
            raise NotPossibleError("this classifier is not trained; call fit first")
        return self.model_


def _as_mapping(prototypes: Prototypes, takes_names: bool) -> Mapping[Any, Any]:
    if isinstance(prototypes, Mapping):
        return prototypes
    # An iterator would be spent by the first fit.
    listed = isinstance(prototypes, Iterable) and not isinstance(prototypes, str | Iterator)
    if takes_names and listed and all(map(np.isscalar, prototypes)):
        return dict.fromkeys(prototypes)
    wanted = "a list of names, or a dict from class to description" if takes_names else _VECTORS_WANTED
    raise InvalidInputError(f"prototypes is a {type(prototypes).__name__}; give {wanted}")


def _corpus(encoders: Encoders, given: Mapping[Any, Any], X: Rows, pool: Rows | None) -> Corpus:
    if encoders.samples is None or encoders.descriptions not in (None, encoders.samples):
        raise NotPossibleError("+tune needs one encoder for both texts and descriptions; set encoder='text'")
    if reason := why_not_tunable(encoders.samples.description):
        raise NotPossibleError(reason)
    for label, value in given.items():
        if not is_description(value) or _is_nameless(label, value):
            raise InvalidInputError(
                f"+tune pulls each text towards its class's description, and class {_name(label)!r} has none; "
                "give it a name or a description in words, or leave out +tune"
            )
    texts, pool_texts = listed_rows(X, "X"), None if pool is None else listed_rows(pool, "pool")
    for field, rows in (("X", texts), ("pool", pool_texts)):
        if rows and not isinstance(rows[0], str):
            raise InvalidInputError(f"{field} holds no texts, and +tune reads them anew; give the texts themselves")
    descriptions = [words_of(name, value, "text") for name, value in _named(given).items()]
    return Corpus(encoders.samples.folder, texts, descriptions, pool_texts)


def _named(prototypes: Mapping[Any, Any]) -> dict[str, Any]:
    return {_name(label): vector for label, vector in prototypes.items()}


def _means_of_nameless(
    given: Mapping[Any, Any], features: Floats, labels: list[str], reads_names: bool
) -> dict[str, Floats]:
    """A number says nothing of its class, and nor does a name that no encoder reads. The rows stand in for it."""
    names, means = list(_named(given)), {}
    positions = checked_labels(labels, names, len(features))
    for label, value in given.items():
        if _is_nameless(label, value) or (is_undescribed(value) and not reads_names):
            if not (own := positions == names.index(_name(label))).any():
                raise _nameless(label)
            means[_name(label)] = features[own].mean(axis=0)
    return means


def _is_nameless(label: Any, value: Any) -> bool:
    return not isinstance(label, str) and is_undescribed(value)


def _nameless(label: Any) -> InvalidInputError:
    return InvalidInputError(
        f"class {_name(label)!r} has no rows, and no name that the encoder can read; "
        "give it rows or a vector, or describe it to an encoder that reads text"
    )


def _name(label: Any) -> str:
    """The label 3.0 is the class 3, because a data frame turns whole numbers to floats if one is missing."""
    return str(int(label) if isinstance(label, float | np.floating) and label.is_integer() else label)


def _names(labels: ArrayLike) -> list[str]:
    return list(map(_name, np.asarray(labels, object).ravel()))


def _scope(scope: str | Iterable[Hashable]) -> Scope:
    return scope if isinstance(scope, str) else list(map(_name, scope))
