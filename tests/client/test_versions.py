import pytest

from tests.client.files import refused


def test_an_unpromoted_version_from_trial_to_pruning(zsl, client, name, world):
    client.create_classifier(name, 24, 6)
    client.register_classes(name, world.classes())
    client.upload_samples(name, world.features[world.trainval], world.names(world.trainval))
    first = client.train(name, "gaussian")
    assert first.metrics is None
    assert first.expected_metrics.t1 > 50

    output = zsl.text("train", name, "--method=auto", "--seed=1", "--unpromoted").splitlines()
    second = client.get_version(name, 2)
    assert output[0].startswith("Version 2: auto")
    assert output[1].startswith("Estimated accuracy: ")
    assert f"{second.expected_metrics.t1:.1f}% when picking only among them (T1)" in output[2]
    assert output[-1] == f"To make it live: zsl promote {name} 2"
    assert [job.unpromoted for job in client.list_jobs(name)] == [True, False]
    assert client.classify(name, world.features[0]).version == 1

    assert sum(candidate.weight for candidate in second.candidates) == pytest.approx(1)
    shown = zsl.text("show", name, "--version=2")
    page = (zsl.folder / zsl.json("report", name, "r.html", "--version=2")["path"]).read_text("utf-8")
    for candidate in second.candidates:
        assert candidate.name in shown
        assert f">{candidate.t1:.1f}<" in page.partition('id="candidates"')[2]
    compared = zsl.json("compare", name, 1, 2)
    assert (compared["old_metrics"], compared["changed_settings"]["method"]) == (None, ["gaussian", "auto"])
    assert zsl.text("compare", name, 2).count("held-out rows") == 2

    assert zsl.text("promote", name, 2) == "Version 2 is live.\n"
    client.rename_class(name, "class 01", "owl")
    assert client.promote_version(name, 1) == 4
    assert client.list_classes(name)[1].name == "owl"
    with refused("live"):
        client.delete_version(name, 4)
    assert "--yes" in zsl.failure("prune", name, "--keep=1")
    assert zsl.json("delete-version", name, 3, "--yes") == {"deleted": 3}
    assert zsl.json("prune", name, "--keep=1", "--yes") == {"deleted_count": 2}
    assert [version.number for version in client.list_versions(name)] == [4]


def test_mistakes_are_those_of_classify(zsl, client, trained, world):
    found = client.evaluate(trained, with_mistakes=True).metrics.classes
    worst = min(found, key=lambda entry: entry.accuracy)
    rows = [row for row in world.test if world.class_names[world.labels[row]] == worst.name]
    guesses = client.classify(trained, world.features[rows]).labels[:, 0].tolist()
    assert worst.mistakes == {guess: guesses.count(guess) for guess in guesses if guess != worst.name} != {}
    taker = max(worst.mistakes, key=worst.mistakes.get)
    assert f"{taker} ({worst.mistakes[taker]})" in zsl.text("evaluate", trained, "--mistakes")


def test_hardness_by_a_pool_counts_its_rows(zsl, client, trained, world):
    guesses = client.classify(trained, world.features[world.test_unseen], scope="unseen").labels[:, 0].tolist()
    ranking = zsl.json("hardness", trained, "--metric=cf", "--pool=test-unseen")
    assert {entry["class"]: entry["score"] for entry in ranking} == {name: guesses.count(name) for name in guesses}
    assert all(entry["metric"] == "cf" and entry["class"] not in entry["confusers"] for entry in ranking)
    assert all(entry.confusers for entry in client.get_hardness(trained).ranking.classes)
    assert "add --metric" in zsl.failure("hardness", trained, "--pool=test")
    assert "without them" in zsl.failure("hardness", trained, "--round=1", "--metric=cf")
