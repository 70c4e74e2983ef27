"""The boosts and their settings, through the service. The engine's tests cover what each method computes."""

import numpy as np
import pytest

from tests.engine.recipes import RECIPES
from tests.server import data
from tests.server.data import ROWS, WORLD
from tests.server.harness import refused
from tests.worlds import SMALL_GAN
from zslclient import import_dataset

UNSEEN = list(WORLD.classes(~WORLD.seen))


@pytest.mark.parametrize(
    ("recipe", "pool"),
    [
        ("gaussian+harst, gated", "test-unseen"),
        ("tf-vaegan+hars+lsa+harst, mixed", "test"),
        ("cada-vae+hars+lsa", None),
    ],
)
@pytest.mark.sqlite_only
def test_a_stack_trains_serves_exports_and_takes_a_class(server, client, recipe, pool, tmp_path):
    name, arguments = data.fill(client), RECIPES[recipe][0]
    version = server.train(name, **arguments, pool=pool)
    assert version.metrics.t1 > 50
    assert version.recipe.settings.items() >= arguments["settings"].items()
    client.register_classes(name, {"newcomer": WORLD.prototypes[:2].mean(axis=0)})
    for scope in ("all", "unseen", ["class 00", "newcomer"]):
        client.export_onnx(name, tmp_path / "model.onnx", scope=scope)
        _, class_names, exported = data.run_export(tmp_path / "model.onnx", ROWS)
        np.testing.assert_allclose(data.probabilities(client, name, ROWS, class_names, scope), exported, atol=1e-4)


@pytest.mark.parametrize("pool", ["test", "test-unseen"])
def test_test_labels_reach_no_model_through_a_pool(server, client, pool, tmp_path):
    labels, answers = WORLD.labels.copy(), []
    settings = data.QUICK_GAUSSIAN | {"harst.rounds": 2, "harst.gate": False}
    for name in (f"true {pool}", f"shuffled {pool}"):
        import_dataset(client, name, WORLD.save(tmp_path / "pack.npz", labels=labels))
        server.train(name, method="gaussian+harst", settings=settings, pool=pool)
        answers.append(data.probabilities(client, name, ROWS, WORLD.class_names, "all"))
        for rows in (WORLD.test_seen, WORLD.test_unseen):
            labels[rows] = np.random.default_rng(0).permutation(labels[rows])
    np.testing.assert_array_equal(*answers)


def test_every_rounds_ranking_is_stored(server, client):
    name, priors = data.fill(client), dict.fromkeys(UNSEEN, np.float32(2))
    client.upload_samples(name, WORLD.features[WORLD.test_unseen])
    settings = {"harst.rounds": 3, "harst.k": 2, "harst.selection": "pncf", "harst.priors": priors, "harst.gate": False}
    version = server.train(
        name, method="gaussian+harst", settings=data.QUICK_GAUSSIAN | settings, pool="unlabeled-unseen"
    )
    assert version.recipe.settings["harst.priors"] == priors
    rankings = client.get_hardness(name).training_rankings
    assert [(ranking.metric, ranking.round) for ranking in rankings] == [
        ("ss", 0),
        ("pncf", 1),
        ("pncf", 2),
        ("pncf", 3),
    ]
    for ranking in rankings[1:]:
        assert [entry.hard for entry in ranking.classes] == [True] * 2 + [False] * 6
        assert sum(entry.score for entry in ranking.classes) == pytest.approx(8 * len(WORLD.test_unseen))


@pytest.mark.sqlite_only
def test_a_stored_version_can_be_fine_tuned(server, client):
    name = data.fill(client)
    first = server.train(name, method="f-clswgan", settings=SMALL_GAN)
    tuned = server.train(name, method="f-clswgan+lsa", settings={"epochs": 1, "iterations": 1}, from_version=1)
    assert (tuned.recipe.from_version, tuned.recipe.settings["hidden"]) == (1, SMALL_GAN["hidden"])
    assert tuned.recipe.settings.items() >= (first.recipe.settings | {"epochs": 1, "iterations": 1}).items()
    assert tuned.metrics.t1 == pytest.approx(first.metrics.t1, abs=3)
    assert client.submit_job(name, from_version=2).recipe.method == "f-clswgan+lsa"


@pytest.mark.parametrize(
    ("parent", "arguments", "code", "words"),
    [
        ("gaussian", {"method": "dem+hars"}, "INVALID_ARGUMENT", "needs a base that generates rows"),
        ("gaussian", {"method": "f-clswgan", "settings": {"hars.k": 1}}, "INVALID_ARGUMENT", "add +hars"),
        ("gaussian", {"method": "f-clswgan+hars", "settings": {"alpha": 1}}, "INVALID_ARGUMENT", "'hars.alpha'?"),
        ("gaussian", {"method": "dem+harst"}, "INVALID_ARGUMENT", "no pool is set"),
        ("gaussian", {"method": "dem", "pool": "test"}, "INVALID_ARGUMENT", "use dem+harst"),
        ("gaussian", {"method": "dem+harst", "pool": "unlabeled"}, "FAILED_PRECONDITION", "no such samples"),
        (
            "gaussian",
            {
                "method": "dem+harst",
                "pool": "test",
                "settings": {"harst.selection": "pncf", "harst.priors": {"class 00": 1}},
            },
            "INVALID_ARGUMENT",
            "'class 00', which is not an unseen class",
        ),
        ("gaussian", {"method": "f-clswgan", "from_version": 1}, "INVALID_ARGUMENT", "gaussian"),
        ("hars", {"method": "tf-vaegan+lsa", "from_version": 1}, "INVALID_ARGUMENT", "has the base f-clswgan"),
        ("hars", {"from_version": 1, "settings": {"hidden": 9}}, "INVALID_ARGUMENT", "hidden is 64 in the version"),
        ("hars", {"from_version": 9}, "NOT_FOUND", "no such version"),
    ],
)
@pytest.mark.sqlite_only
def test_an_impossible_job_is_refused_at_submission(client, trained, parent, arguments, code, words):
    name = trained(parent)
    with refused(code, words):
        client.submit_job(name, **arguments)
    assert len(client.list_jobs(name)) == 1
