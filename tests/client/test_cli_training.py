import json
import signal
import time

import pytest

from tests.client.command import ENDLESS_GAN, error_line, outcome, set_flags
from tests.server.data import QUICK_GAUSSIAN
from tests.worlds import SMALL_GAN


def test_train_records_every_option(zsl, imported):
    settings = SMALL_GAN | {"hars.hss": False, "noise_width": None, "space": "whitened"}
    version = zsl.json("train", imported, "--method=f-clswgan+hars", "--preset=quick", "--seed=3", *set_flags(settings))
    recipe = version["recipe"]
    assert (version["number"], recipe["method"], recipe["seed"]) == (1, "f-clswgan+hars", 3)
    assert recipe["settings"].items() >= (SMALL_GAN | {"hars.hss": False}).items()
    assert version["metrics"]["t1"] > 50


def test_train_shows_a_bar_on_a_terminal_and_keeps_it_out_of_the_pipe(zsl, client, imported):
    flags = "--method=gaussian", "--pool=test-unseen", *set_flags(QUICK_GAUSSIAN)
    status, output, screen = zsl.on_terminal("train", imported, *flags)
    version = client.get_version(imported)
    assert (status, version.recipe.pool) == (0, "test-unseen")
    assert output.startswith("Version 1 is live: gaussian (quick, seed 0), 32 classes, 8 of them unseen.\nAccuracy: ")
    assert "\x1b" not in output
    assert f"job {version.job_id}" in screen
    assert "100%" in screen


def test_harst_takes_priors_and_shows_each_rounds_ranking(zsl, imported):
    priors = {entry["class"]: 2 for entry in zsl.json("hardness", imported)}
    flags = set_flags({"harst.rounds": 2, "harst.selection": "pncf", "harst.priors": json.dumps(priors)})
    version = zsl.json("train", imported, "--method=gaussian+harst", "--pool=test", *set_flags(QUICK_GAUSSIAN), *flags)
    assert version["recipe"]["settings"]["harst.priors"] == priors
    assert [entry["metric"] for entry in zsl.json("hardness", imported, "--round=2")] == ["pncf"] * 8
    assert "give one from 1 to 2" in zsl.failure("hardness", imported, "--round=3")
    assert "harst.priors is not JSON" in zsl.failure("train", imported, "--set=harst.priors={owl: 1}")
    assert "cannot start from a trained model" in zsl.failure("train", imported, "--from-version=1")


def test_detach_and_cancel(zsl, client, imported):
    command = "train", imported, "--method=f-clswgan", *set_flags(ENDLESS_GAN), "--detach"
    first = zsl.json(*command)["id"]
    assert zsl.text(*command).endswith(f"zsl watch {imported} {first + 1}\n")
    assert zsl.json("cancel", imported, first + 1)["state"] == "cancelled"
    assert zsl.text("cancel", imported, first) == f"Job {first} is cancelled.\n"
    assert "was cancelled" in zsl.failure("watch", imported, first)


def test_an_interrupted_train_leaves_its_job_running(zsl, client, imported):
    process = zsl.start("train", imported, "--method=f-clswgan", *set_flags(ENDLESS_GAN))
    while not any(job.fraction for job in client.list_jobs(imported)):
        assert process.poll() is None
        time.sleep(0.1)
    process.send_signal(signal.SIGTERM)
    (job,) = client.list_jobs(imported)
    assert f"zsl cancel {imported} {job.id}" in error_line(*outcome(process))
    assert process.returncode == 130
    assert client.get_job(imported, job.id).state == "running"


def test_a_lost_server_leaves_the_command_that_resumes_the_wait(zsl):
    zsl.environment["ZSL_SERVER"] = "unix:none"
    assert zsl.failure("watch", "birds", 7).endswith("then go on with: zsl watch birds 7\n")


def test_jobs_and_watch(zsl, trained):
    (job,) = zsl.json("jobs", trained)
    assert (job["state"], job["version"], job["error"]) == ("succeeded", 1, "")
    assert zsl.table("jobs", trained)[1][:5] == [str(job["id"]), "gaussian", "succeeded", "100%", "1"]
    assert zsl.text("watch", trained, job["id"]).startswith("Version 1 is live")
    assert zsl.json("watch", trained, job["id"])["number"] == 1


def test_versions_and_show(zsl, trained):
    (listed,), shown = zsl.json("versions", trained), zsl.json("show", trained, "--version=1")
    assert listed == shown | {"metrics": shown["metrics"] | {"classes": []}}
    figures = [f"{shown['metrics'][key]:.1f}" for key in ("accuracy", "t1")]
    assert zsl.table("versions", trained)[1][:6] == ["1", "yes", "gaussian", "32", *figures]
    assert ["ridge", str(shown["recipe"]["settings"]["ridge"])] in zsl.table("show", trained)


def test_evaluate(zsl, client, trained, world):
    labels = client.classify(trained, world.features[world.test_unseen], scope="unseen").labels[:, 0]
    t1 = 100 * (labels == world.names(world.test_unseen)).mean()  # the classes are of one size
    result = zsl.json("evaluate", trained)
    assert (result["version"], result["metrics"]["t1"]) == (1, pytest.approx(t1))
    assert result["metrics"].keys() >= {"t1", "u", "s", "h", "classes"}
    assert result["metrics"]["classes"][0].keys() >= {"name", "seen", "rows", "accuracy", "unseen_accuracy"}
    assert f"{t1:.1f}% when picking only among them (T1)" in zsl.text("evaluate", trained)


def test_hardness_needs_no_training(zsl, imported, world):
    ranking = zsl.json("hardness", imported)
    assert {entry["class"] for entry in ranking} == set(world.classes(~world.seen))
    assert ranking == sorted(ranking, key=lambda entry: entry["score"])
    assert [entry["hard"] for entry in ranking] == [True] * 4 + [False] * 4
    assert (ranking[0]["metric"], ranking[0]["version"]) == ("ss", 0)
    assert zsl.table("hardness", imported)[1][:4] == [*ranking[0]["class"].split(), f"{ranking[0]['score']:.4f}", "yes"]


def test_hardness_with_nothing_to_rank(zsl, client, name):
    client.create_classifier(name, 1, 1)
    assert zsl.json("hardness", name) == []
    assert "no unseen class" in zsl.text("hardness", name)
