"""The engine as a scikit-learn estimator. It works in pipelines and searches, but does not need that library."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from zslengine.arrays import Floats
from zslengine.data import TrainingData
from zslengine.errors import InvalidInputError, NotPossibleError
from zslengine.methods.catalogue import AUTO
from zslengine.methods.presets import QUICK
from zslengine.model.classes import Scope
from zslengine.model.model import Model
from zslengine.training import train

Prototypes = Mapping[Any, ArrayLike]


@dataclass(eq=False, repr=False)
class ZeroShotClassifier:
    """`prototypes` has every class, by name or by number. A class that has no row in `fit` is unseen."""

    prototypes: Prototypes
    method: str = AUTO
    preset: str = QUICK
    settings: Mapping[str, Any] | None = None
    shared_space: bool = False
    random_state: int = 0
    device: str = "cpu"

    def fit(self, X: ArrayLike, y: ArrayLike, pool: ArrayLike | None = None) -> Self:
        """Train, and set `model_`, the `Model`, and the sorted `classes_`. `pool` has unlabelled rows of any class."""
        named = _named(self.prototypes)
        labels = _names(y)
        data = TrainingData(X, labels, list(named), list(named.values()), shared_space=self.shared_space, pool=pool)
        result = train(
            data, self.method, preset=self.preset, settings=self.settings, seed=self.random_state, device=self.device
        )
        self._set_model(result.model, self.prototypes)
        self.n_features_in_ = data.features.shape[1]
        vars(self).pop("feature_names_in_", None)
        if hasattr(X, "columns"):
            self.feature_names_in_ = np.array(list(X.columns), object)
        return self

    def add_classes(self, prototypes: Prototypes) -> Self:
        """Add unseen classes, with no training. The next `fit` forgets them, unless `prototypes` has them too."""
        self._set_model(self._fitted().with_classes(_named(prototypes)), [*self.classes_.tolist(), *prototypes])
        return self

    def predict(self, X: ArrayLike, scope: str | Iterable[Hashable] = "all") -> NDArray[Any]:
        """Return each row's most probable class in the scope, which is `all`, `unseen` or a list of classes."""
        names = self._fitted().predict(self._checked(X), _scope(scope))
        return self.classes_[[self._columns[name] for name in names]]

    def predict_proba(self, X: ArrayLike, scope: str | Iterable[Hashable] = "all") -> Floats:
        """Return a column for each of `classes_`. Those outside the scope are 0."""
        model, chosen = self._fitted(), _scope(scope)
        in_scope = model.predict_proba(self._checked(X), chosen)
        table = np.zeros((len(in_scope), len(self.classes_)), np.float32)
        table[:, [self._columns[name] for name in model.class_names(chosen)]] = in_scope
        return table

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """Return the share of rows that are predicted correctly, picking among all classes."""
        return float(np.mean(np.array(_names(self.predict(X))) == _names(y)))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **parameters: Any) -> Self:
        if unknown := parameters.keys() - self.get_params().keys():
            raise InvalidInputError(f"there is no parameter {min(unknown)!r}; use {', '.join(self.get_params())}")
        vars(self).update(parameters)
        return self

    def __repr__(self) -> str:
        return f"ZeroShotClassifier(method={self.method!r}, preset={self.preset!r})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())

    def _set_model(self, model: Model, classes: Iterable[Any]) -> None:
        if len({isinstance(label, str) for label in classes}) > 1:
            raise InvalidInputError("some classes are names and some are numbers; use one or the other")
        self.model_, self.classes_ = model, np.array(sorted(classes))
        self._columns = {_name(label): column for column, label in enumerate(self.classes_)}

    def _checked(self, X: ArrayLike) -> ArrayLike:
        if hasattr(X, "columns") and list(X.columns) != list(getattr(self, "feature_names_in_", X.columns)):
            raise InvalidInputError("X has other columns than in fit, or another order; give X[feature_names_in_]")
        return X

    def _fitted(self) -> Model:
        if not hasattr(self, "model_"):
            raise NotPossibleError("this classifier is not trained; call fit first")
        return self.model_


def _named(prototypes: Prototypes) -> dict[str, Any]:
    if not isinstance(prototypes, Mapping):
        kind = type(prototypes).__name__
        raise InvalidInputError(
            f"prototypes is a {kind}; give a dict from class to vector, as dict(zip(names, rows)) makes"
        )
    return {_name(label): vector for label, vector in prototypes.items()}


def _name(label: Any) -> str:
    """The label 3.0 is the class 3, because a data frame turns whole numbers to floats if one is missing."""
    return str(int(label) if isinstance(label, float | np.floating) and label.is_integer() else label)


def _names(labels: ArrayLike) -> list[str]:
    return list(map(_name, np.asarray(labels, object).ravel()))


def _scope(scope: str | Iterable[Hashable]) -> Scope:
    return scope if isinstance(scope, str) else list(map(_name, scope))
