"""A trained generator, in NumPy."""

from dataclasses import dataclass

import numpy as np

from zslengine.arrays import Floats, random_stream
from zslengine.model.layers import Layer, forward


@dataclass(frozen=True, eq=False)
class Synthesiser:
    conditioning: tuple[Layer, ...]  # from a raw prototype to the network's input
    network: tuple[Layer, ...]
    noise_width: int
    noise_scale: Floats | None  # the standard deviations of the noise that is added to the output
    seed: int
    finishing: tuple[Layer, ...] = ()  # the last layers of the trunk, which generated rows must pass through too

    def rows(self, prototype: Floats, count: int) -> Floats:
        """The draws depend on the prototype alone, so a class gets the same rows whenever it arrives."""
        random = np.random.default_rng([self.seed, *np.ascontiguousarray(prototype, "<f4").view("<u4").tolist()])
        rows = self._generate(prototype, random.standard_normal((count, self.noise_width), np.float32))
        return forward(self.finishing, rows + self._output_noise(random, count))

    def means(self, prototypes: Floats, count: int) -> Floats:
        """Average `count` rows for each prototype. All classes use the same draws, so chance favours none."""
        random = random_stream(self.seed, "synthesis")
        noise = random.standard_normal((count, self.noise_width), np.float32)
        added = self._output_noise(random, count) if self.finishing else 0.0  # it moves the mean only if layers follow
        made = (forward(self.finishing, self._generate(prototype, noise) + added) for prototype in prototypes)
        return np.stack([rows.mean(axis=0) for rows in made])

    def _output_noise(self, random: np.random.Generator, count: int) -> Floats | float:
        if self.noise_scale is None:
            return 0.0
        return self.noise_scale * random.standard_normal((count, len(self.noise_scale)), np.float32)

    def _generate(self, prototype: Floats, noise: Floats) -> Floats:
        condition = forward(self.conditioning, prototype[None])
        return forward(self.network, np.hstack([noise, condition.repeat(len(noise), axis=0)]))
