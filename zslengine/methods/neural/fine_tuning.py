"""Starts a generator from a finished model's. A model keeps no critic or inference network, so those start anew."""

from dataclasses import replace

from zslengine.arrays import arrays_in
from zslengine.errors import InvalidInputError
from zslengine.methods.neural.learner import Network
from zslengine.methods.neural.setup import Space
from zslengine.model.core import RecordBuilder
from zslengine.model.model import Model
from zslengine.model.records.synthesis import Synthesiser

_MISMATCH = "the model to start from has another kind of network; use the base, preset and widths that trained it"


def inherited_space(parent: Model, fresh: Space) -> Space:
    """The parent's weights mean something only in the parent's space."""
    trunk = parent.core.trunk[: len(fresh.trunk)]
    if list(map(type, trunk)) != list(map(type, fresh.trunk)):
        raise InvalidInputError(_MISMATCH)
    return replace(fresh, trunk=trunk, conditioning=_synthesiser(parent).conditioning)


def inherit_weights(parent: Model, space: Space, network: Network) -> None:
    frozen = network.frozen(space, seed=0)  # its arrays are views of the network's parameters
    views, inherited = (
        [*arrays_in((synthesiser.network, synthesiser.noise_scale, synthesiser.finishing))]
        for synthesiser in (frozen.synthesiser, _synthesiser(parent))
    )
    if [array.shape for array in views] != [array.shape for array in inherited]:
        raise InvalidInputError(_MISMATCH)
    for view, values in zip(views, inherited, strict=True):
        view[...] = values


def check_same_head(parent: Model, builder: RecordBuilder) -> None:
    """The parent's offset and temperature would be wrong for another kind of classifier."""
    if type(parent.core.record_builder) is not type(builder):
        raise InvalidInputError(_MISMATCH)


def _synthesiser(parent: Model) -> Synthesiser:
    synthesiser = getattr(parent.core.record_builder, "synthesiser", None)
    if not isinstance(synthesiser, Synthesiser):
        raise InvalidInputError(_MISMATCH)
    return synthesiser
