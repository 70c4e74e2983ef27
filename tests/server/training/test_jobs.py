import errno
import threading

import numpy as np
import pytest
from torch.optim.optimizer import register_optimizer_step_post_hook

from tests.server import data
from tests.server.data import ROWS, WORLD
from tests.server.harness import refused
from tests.worlds import SMALL_GAN
from zslapi.v1 import jobs_pb2 as pb
from zslengine import Progress
from zslengine.data import TrainingData
from zslengine.errors import TrainingCancelledError
from zslengine.methods.presets import PRESETS
from zslengine.training import train
from zslserver.jobs.supervisor import Supervisor
from zslserver.service.jobs.publishing import publish
from zslserver.store.tables import JobEvent
from zslserver.store.training import jobs


def train_in_library(settings=None, **options):
    rows = WORLD.trainval
    given = TrainingData(WORLD.features[rows], WORLD.labels[rows], WORLD.class_names, WORLD.prototypes, **options)
    return train(given, "gaussian", settings=settings)


def test_a_generator_reports_its_losses(client, trained):
    name = trained("hars")
    ((_, steps),) = client.watch_job(name, client.get_version(name).job_id)
    fractions = [step.fraction for step in steps]
    assert fractions == sorted(fractions)
    epochs = [step for step in steps if "network" in step.stage][-4:]
    assert [(step.step, step.steps) for step in epochs] == [(epoch, 4) for epoch in (1, 2, 3, 4)]
    assert all(len(step.losses) >= 2 and np.isfinite(list(step.losses.values())).all() for step in epochs)


def test_the_server_trains_the_model_that_the_library_does(client, trained):
    served = data.probabilities(client, trained(), ROWS, WORLD.class_names)
    np.testing.assert_allclose(served, train_in_library().model.predict_proba(ROWS), atol=1e-4)


def test_a_long_history_comes_in_several_messages(server):
    name = data.fill(server.client)
    job = server.client.submit_job(name)
    with server.database.write() as session:
        attempt = jobs.begin_attempt(session, job.id, worker_id="", cause="")
        session.add_all(
            JobEvent(job_id=attempt.job_id, progress=vars(Progress("a stage", step, 2500, 0, {})))
            for step in range(2500)
        )
    server.client.cancel_job(name, job.id)
    messages = [steps for _, steps in server.client.watch_job(name, job.id)]
    assert len(messages) > 1
    assert [step.step for steps in messages for step in steps] == list(range(2500))


def test_a_loss_that_turns_nan_fails_the_job_and_leaves_the_live_version(server, client):
    name = data.fill(client)
    server.train(name)
    before = client.classify(name, ROWS, top_k=3)

    def diverge(optimizer, *_):  # no valid setting makes training diverge on this data
        optimizer.param_groups[0]["params"][0].data.fill_(np.nan)

    with register_optimizer_step_post_hook(diverge), refused("ABORTED", "loss became nan", "lower the learning rate"):
        server.train(name, **data.RECIPES["hars"])
    job = client.list_jobs(name)[0]
    assert (job.state, job.attempts, job.version) == ("failed", 1, 0)
    after = client.classify(name, ROWS, top_k=3)
    assert after.version == client.get_version(name).number == 1
    np.testing.assert_array_equal(after.probabilities, before.probabilities)


@pytest.mark.parametrize("fate", ["cancelled", "taken over"])
def test_an_attempt_that_lost_its_job_publishes_nothing(server, client, monkeypatch, fate):
    name = data.fill(client)
    job = client.submit_job(name, "gaussian")

    def lose_job_then_publish(*arguments):
        if fate == "cancelled":
            client.cancel_job(name, job.id)
        else:
            with server.database.write() as session:
                jobs.begin_attempt(session, job.id, worker_id="", cause="")
        publish(*arguments)

    monkeypatch.setattr("zslserver.jobs.attempt.publish", lose_job_then_publish)
    with pytest.raises(TrainingCancelledError):
        server.run_job(job.id)
    assert client.list_versions(name) == []


def test_a_child_that_cannot_start_fails_the_job(server, client, monkeypatch):
    def spawn(*_, **__):
        raise OSError(errno.ENOMEM, "Cannot allocate memory")

    name = data.fill(client)
    job = client.submit_job(name)
    monkeypatch.setattr("zslserver.processes.spawn", spawn)
    Supervisor(server.database, "a worker", "cpu", threading.Event()).run(job.id)
    with refused("ABORTED", "could not start", "Cannot allocate memory"):
        client.wait_for_job(name, job.id)


def test_a_job_belongs_to_its_classifier(client, trained):
    other, job_id = data.create(client), client.get_version(trained()).job_id
    for wrong in (job_id, 0, -1, 2**63 - 1):
        for call in (client.get_job, client.cancel_job, client.wait_for_job):
            with refused("NOT_FOUND", f"job_id is {wrong}"):
                call(other, wrong)


@pytest.mark.parametrize(
    ("recipe", "words"),
    [
        ({"method": "svm"}, ["method is 'svm'", "gaussian"]),
        ({"method": "gaussian+hars"}, ["method", "generates"]),
        ({"preset": "slow"}, ["preset is 'slow'"]),
        ({"pool": "train"}, ["pool is 'train'"]),
        ({"method": "f-clswgan", "pool": "test"}, ["pool is set"]),
        ({"method": "f-clswgan", "settings": {"epoch": 3}}, ["'epoch'", "did you mean 'epochs'"]),
        ({"method": "f-clswgan", "settings": {"epochs": -1}}, ["setting epochs is -1"]),
        ({"method": "f-clswgan", "settings": {"epochs": 2.5}}, ["setting epochs is 2.5"]),
        ({"method": "f-clswgan", "settings": {"hidden": 1e12}}, ["setting hidden"]),
        ({"method": "f-clswgan+hars", "settings": {"hars.beta": 1e300}}, ["setting hars.beta"]),
        ({"method": "gaussian", "settings": {"ridge": float("nan")}}, ["setting ridge is nan"]),
        ({"method": "gaussian", "settings": {"ridge": "big"}}, ["setting ridge is 'big'"]),
        ({"method": "gaussian", "settings": {"ridge": [1, {"a": 2}]}}, ["setting ridge is [1.0, {'a': 2.0}]"]),
        ({"method": "gaussian", "settings": {"ridge": {"a": [2]}}}, ["setting ridge is {'a': [2.0]}"]),
        ({"method": "gaussian", "settings": {"folds": None}}, ["setting folds is None"]),
    ],
)
@pytest.mark.sqlite_only
def test_an_absurd_recipe_is_refused_at_submission(server, trained, recipe, words):
    with refused("INVALID_ARGUMENT", *words):
        server.jobs.SubmitJob(pb.SubmitJobRequest(classifier=trained(), recipe=pb.Recipe(**recipe)))
    assert len(server.client.list_jobs(trained())) == 1


def test_a_job_with_nothing_to_learn_from_is_refused(client):
    empty = client.create_classifier(data.new_name(), 3, 2).name
    with refused("FAILED_PRECONDITION", "no classes"):
        client.submit_job(empty)
    with refused("FAILED_PRECONDITION", "no training samples"):
        client.submit_job(data.create(client))
    with refused("FAILED_PRECONDITION", "pool is 'unlabeled'"):
        client.submit_job(data.fill(client), pool="unlabeled")


def test_prototypes_in_the_features_space_need_no_samples(server, client):
    name = client.create_classifier(data.new_name(), 3, 3, shared_space=True).name
    client.register_classes(name, dict(zip("xyz", np.eye(3), strict=True)))
    version = server.train(name, method="gaussian")
    assert (version.unseen_count, version.metrics) == (3, None)
    assert client.classify(name, np.eye(3) + 0.1).labels[:, 0].tolist() == list("xyz")
    with refused("FAILED_PRECONDITION", "no test samples"):
        client.evaluate(name)


@pytest.mark.parametrize("preset", [preset for preset in PRESETS if preset.startswith("paper")])
def test_the_papers_presets_are_accepted(client, preset):
    name = data.fill(client)
    job = client.submit_job(name, "f-clswgan+hars", preset=preset, seed=2**32 - 1, settings={"hars.beta": 3})
    settings = job.recipe.settings
    assert (job.recipe.preset, job.recipe.seed) == (preset, 2**32 - 1)
    assert (settings["hidden"], settings["iterations"], settings["hars.beta"]) == (4096, None, 3)


@pytest.mark.parametrize(
    ("pool", "rows"), [("unlabeled", WORLD.test_unseen[::2]), ("test-unseen", WORLD.test_unseen), ("test", WORLD.test)]
)
def test_a_pool_is_its_rows_without_their_labels(server, client, pool, rows):
    name = data.fill(client)
    client.upload_samples(name, WORLD.features[WORLD.test_unseen[::2]])
    assert server.train(name, pool=pool).recipe.pool == pool
    result = train_in_library(data.QUICK_GAUSSIAN, pool=WORLD.features[rows], pool_is_unseen=pool == "test-unseen")
    expected = result.model.predict_proba(ROWS)
    np.testing.assert_allclose(data.probabilities(client, name, ROWS, WORLD.class_names), expected, atol=1e-4)
    assert np.abs(expected - train_in_library(data.QUICK_GAUSSIAN).model.predict_proba(ROWS)).max() > 0.01


def test_a_version_records_every_setting(client, trained):
    recipe = client.get_version(trained("hars")).recipe
    assert recipe.method == "f-clswgan+hars"
    assert recipe.settings.items() >= (SMALL_GAN | {"hars.k": 4}).items()
    assert None not in recipe.settings.values()
