"""A trained generator, in NumPy."""

from dataclasses import dataclass

import numpy as np

from zslengine.arrays import Floats, random_stream
from zslengine.layers import Layer, forward


@dataclass(frozen=True, eq=False)
class Synthesiser:
    conditioning: tuple[Layer, ...]  # from a raw prototype to the network's input
    network: tuple[Layer, ...]
    noise_width: int
    spread: Floats | None  # of the noise that is added to the output
    seed: int

    def rows(self, prototype: Floats, count: int) -> Floats:
        """The draws depend on the prototype alone, so a class gets the same rows whenever it arrives."""
        random = np.random.default_rng([self.seed, *np.ascontiguousarray(prototype, "<f4").view("<u4").tolist()])
        rows = self._generate(prototype, random.standard_normal((count, self.noise_width), np.float32))
        return rows if self.spread is None else rows + self.spread * random.standard_normal(rows.shape, np.float32)

    def means(self, prototypes: Floats, count: int) -> Floats:
        """The mean of `count` rows for each prototype. All share their draws, so sampling favours none."""
        noise = random_stream(self.seed, "synthesis").standard_normal((count, self.noise_width), np.float32)
        return np.stack([self._generate(prototype, noise).mean(axis=0) for prototype in prototypes])

    def _generate(self, prototype: Floats, noise: Floats) -> Floats:
        condition = forward(self.conditioning, prototype[None])
        return forward(self.network, np.hstack([noise, condition.repeat(len(noise), axis=0)]))
