"""Small synthetic data sets, in which a class's rows gather round a linear image of its prototype."""

from dataclasses import dataclass

import numpy as np

# Enough for a generator to beat chance on a world by far, in a second or two.
SMALL_GAN = {"epochs": 4, "iterations": 40, "hidden": 64, "learning_rate": 2e-3, "averaging": 0.9, "critic_steps": 2}


@dataclass(frozen=True)
class World:
    """The arrays of a pack. Every fourth class is unseen, so that seen and unseen ids interleave."""

    features: np.ndarray
    labels: np.ndarray
    class_names: list
    prototypes: np.ndarray
    trainval: np.ndarray
    test_seen: np.ndarray
    test_unseen: np.ndarray

    @property
    def seen(self):
        return np.isin(np.arange(len(self.class_names)), self.labels[self.trainval])

    @property
    def test(self):
        return np.concatenate([self.test_seen, self.test_unseen])

    def names(self, rows):
        return [self.class_names[label] for label in self.labels[rows]]

    def classes(self, chosen=None):
        """Name to prototype, for all classes or those of a mask."""
        positions = range(len(self.class_names)) if chosen is None else np.flatnonzero(chosen)
        return {self.class_names[position]: self.prototypes[position] for position in positions}

    def save(self, path, **changes):
        np.savez(path, **(vars(self) | changes))
        return path


def make_world(seed=0, classes=32, rows_a_class=25, feature_width=24, prototype_width=6):
    random = np.random.default_rng(seed)
    prototypes = random.standard_normal((classes, prototype_width)).astype(np.float32)
    means = prototypes @ random.standard_normal((prototype_width, feature_width))
    labels = np.tile(np.arange(classes), rows_a_class)
    features = (means[labels] + random.standard_normal((len(labels), feature_width))).astype(np.float32)
    unseen, tested = labels % 4 == 1, np.arange(len(labels)) // classes % 5 == 4
    lists = map(np.flatnonzero, (~unseen & ~tested, ~unseen & tested, unseen))
    return World(features, labels, [f"class {label:02}" for label in range(classes)], prototypes, *lists)
