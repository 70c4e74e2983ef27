from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.engine.recipes import SMALL_VAE_GAN, UNSEEN_POOL, WORLD, setup_for, training_data
from zslengine import evaluate, train
from zslengine.methods.bases.f_vaegan_d2 import FVaegan
from zslengine.methods.catalogue import resolve, resolve_fine_tuning
from zslengine.methods.gan.pool_critic import believed_shares


def test_it_mends_rough_prototypes():
    noise = np.random.default_rng(2).standard_normal(WORLD.prototypes.shape)
    rough = replace(WORLD, prototypes=WORLD.prototypes + 0.5 * noise)

    def errors(pool):
        model = train(training_data(rough, **pool), "f-vaegan-d2", settings=SMALL_VAE_GAN | {"epochs": 12}).model
        return 100 - evaluate(model, UNSEEN_POOL["pool"], WORLD.labels[WORLD.test_unseen]).t1

    assert errors(UNSEEN_POOL) < 0.8 * errors({})


@pytest.mark.parametrize(
    ("training", "iterations", "expected"),
    [("cautious", 100, [0, 0, 10 / 3, 10, 10]), ("cautious", 60, [0, 0, 0, 2, 10]), ("published", 30, [10] * 5)],
)
def test_only_a_cautious_critic_waits_for_the_generator(training, iterations, expected):
    changes = {"epochs": 10, "iterations": iterations, "hidden": 8, "second_critic_training": training}
    learner, weights = FVaegan(*setup_for("f-vaegan-d2", training_data(**UNSEEN_POOL), **changes)), []
    for epoch in (0, 2, 3, 5, 9):
        learner.pool_critic.prepare(learner.network, torch.Generator(), epoch)
        weights.append(learner.pool_critic.weight)
    assert weights == pytest.approx(expected)


def test_counts_are_believed_only_if_they_are_far_from_even():
    assert believed_shares(torch.tensor([30.0, 40, 50, 60])).tolist() == [1, 1, 1, 1]
    np.testing.assert_allclose(believed_shares(torch.tensor([0.0, 5, 15, 80])), [0, 0.05, 0.15, 0.8], atol=0.01)


def test_the_papers_presets_and_older_versions_keep_the_published_critic():
    assert resolve("tf-vaegan", "paper-cub").settings["second_critic_training"] == "published"
    older = resolve("f-vaegan-d2").settings
    del older["second_critic_training"]
    tuned = resolve_fine_tuning("auto", "quick", {}, "f-vaegan-d2", older)
    assert tuned.settings["second_critic_training"] == "published"
