"""What a user hands to `train`."""

import copy
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from zslengine.arrays import Floats, Mask
from zslengine.checks import check_names, checked_labels, checked_matrix, checked_prototypes
from zslengine.errors import InvalidInputError


class TrainingData:
    """Labelled rows, and a prototype for every class. A class with no row is unseen.

    A label is a class's name or its position in `class_names`. `shared_space` declares that prototypes lie in
    the features' own space. `pool` holds unlabelled rows; `pool_is_unseen` declares that none is of a seen class.
    `encoder`, such as `image-text:MODEL`, says what made the vectors. With few rows, `auto` takes that one's defaults.
    """

    def __init__(
        self,
        features: ArrayLike,
        labels: ArrayLike,
        class_names: Sequence[str],
        prototypes: ArrayLike,
        *,
        shared_space: bool = False,
        pool: ArrayLike | None = None,
        pool_is_unseen: bool = False,
        encoder: str = "",
    ) -> None:
        check_names(class_names, "class_names")
        self.class_names = tuple(map(str, class_names))
        matrix = checked_matrix(prototypes, "prototypes")
        if len(matrix) != len(self.class_names):
            raise InvalidInputError(
                f"prototypes has {len(matrix)} rows for {len(self.class_names)} class names; give one row a class"
            )
        self.prototypes = checked_prototypes(self.class_names, matrix, matrix.shape[1])
        self.features = checked_matrix(features, "features")
        self.labels = checked_labels(labels, self.class_names, len(self.features))
        self.seen = np.bincount(self.labels, minlength=len(self.class_names)) > 0
        check_shared_space(shared_space, self.features.shape[1], matrix.shape[1])
        self.shared_space = shared_space
        self.pool = None if pool is None else checked_matrix(pool, "pool", self.features.shape[1])
        self.pool_is_unseen = pool_is_unseen
        self.encoder = encoder
        if self.pool is not None and len(self.pool) == 0:
            raise InvalidInputError("pool has no rows; give some, or leave it out")

    def with_rows(self, kept: Mask) -> "TrainingData":
        fewer = copy.copy(self)
        fewer.features, fewer.labels = self.features[kept], self.labels[kept]
        fewer.seen = np.bincount(fewer.labels, minlength=len(self.class_names)) > 0
        return fewer

    def with_vectors(self, features: Floats, prototypes: Floats, pool: Floats | None) -> "TrainingData":
        """The same rows and classes, as another encoder gives them."""
        other = copy.copy(self)
        other.features, other.prototypes, other.pool = features, prototypes, pool
        return other

    @property
    def pool_classes(self) -> Mask:
        """Mark the classes that the pool may hold."""
        return ~self.seen if self.pool_is_unseen else np.ones_like(self.seen)


def check_shared_space(shared_space: bool, feature_width: int, prototype_width: int) -> None:
    if shared_space and feature_width != prototype_width:
        raise InvalidInputError(
            f"shared_space is set, but features have {feature_width} values and prototypes {prototype_width}; "
            "set it only when one encoder makes both"
        )
