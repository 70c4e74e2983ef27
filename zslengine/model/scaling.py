"""Ways to scale prototypes before they are compared. Which suits a data set depends on how they were made."""

from typing import Literal

from zslengine.arrays import Floats
from zslengine.model.layers import Layer, Rescale, SignedRoot, UnitLength, forward

Scaling = Literal["unit", "root", "standard"]
_SPREAD_FLOOR = 0.3  # of the mean spread, so that a nearly constant column is not blown up


def fit_scaling(scaling: Scaling, prototypes: Floats) -> tuple[Layer, ...]:
    """Layers that end in unit length. `root` evens out attribute scores; `standard` suits embeddings."""
    if scaling == "root":
        return SignedRoot(), UnitLength()
    directions = forward([UnitLength()], prototypes)
    if scaling == "unit" or len(prototypes) < 2 or (spread := directions.std(axis=0)).mean() < 1e-6:
        return (UnitLength(),)
    scale = (spread + _SPREAD_FLOOR * spread.mean()) ** -0.5
    return UnitLength(), Rescale(directions.mean(axis=0), scale), UnitLength()
