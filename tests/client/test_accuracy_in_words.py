"""What a user is told of a model's accuracy."""

import re
from dataclasses import replace

import numpy as np
import pytest

from tests.server.data import QUICK_GAUSSIAN
from zslclient import Metrics
from zslclient.terminal import accuracy
from zslengine import train

PAPERS_FIGURES = re.compile(r"\b(T1|U|S|H)\b")


def train_on_seen_classes(client, name, world, test_labels=None):
    client.create_classifier(name, 24, 6)
    client.register_classes(name, world.classes(world.seen))
    client.upload_samples(name, world.features[world.trainval], world.names(world.trainval))
    if test_labels is not None:
        client.upload_samples(name, world.features[world.test_seen], test_labels, split="test")
    return client.train(name, "gaussian", settings=QUICK_GAUSSIAN)


def test_without_unseen_classes_there_is_only_accuracy(zsl, client, name, world):
    labels = np.array(world.names(world.test_seen))
    version = train_on_seen_classes(client, name, world, labels)
    answers = client.classify(name, world.features[world.test_seen]).labels[:, 0]
    sentence = f"Accuracy: {100 * (answers == labels).mean():.1f}% of {len(labels)} test rows."
    assert version.metrics.beats_chance
    assert {entry.name: entry.precision for entry in version.metrics.classes} == pytest.approx(
        {label: 100 * (labels[answers == label] == label).mean() for label in labels}
    )
    assert zsl.text("watch", name, version.job_id).splitlines()[1] == sentence
    evaluated = zsl.text("evaluate", name)
    assert evaluated.startswith("class     rows  recall  precision\n")
    assert evaluated.endswith(f"Version 1. {sentence}\n")
    assert not PAPERS_FIGURES.search(evaluated + zsl.text("versions", name) + zsl.text("compare", name, 1))


def test_a_model_no_better_than_chance_says_so(zsl, client, name, world):
    shuffled = np.random.default_rng(0).permutation(world.names(world.test_seen))
    version = train_on_seen_classes(client, name, world, shuffled)
    assert (version.metrics.beats_chance, client.evaluate(name).metrics.beats_chance) == (False, False)
    assert version.metrics.chance == pytest.approx(100 / world.seen.sum(), abs=1)
    zsl.text("report", name, "r.html")
    outputs = [zsl.text(command, name) for command in ("show", "evaluate", "versions")]
    assert all("no better than chance" in text for text in outputs)
    assert '"beatsChance":false' in (zsl.folder / "r.html").read_text("utf-8")


def test_without_test_rows_the_estimate_is_given(zsl, client, name, world, monkeypatch):
    def train_poorly(*arguments, **options):
        result = train(*arguments, **options)
        return replace(result, expected=result.expected.with_answers(np.arange(100) // 90, np.zeros(100, int)))

    monkeypatch.setattr("zslserver.jobs.attempt.train", train_poorly)
    expected = train_on_seen_classes(client, name, world).expected_metrics
    assert (expected.accuracy, expected.rows, expected.chance, expected.beats_chance) == (90, 100, 90, False)
    _, estimate, warning, *_ = zsl.text("show", name).splitlines()
    assert estimate == "Estimated accuracy: 90.0%, on 100 training rows that were held out."
    assert warning.startswith("Warning: this is no better than chance, as far as 100 rows can show")
    assert "no test samples, only an estimated accuracy of 90.0%" in zsl.failure("evaluate", name)


def test_names_alone_say_how_to_get_a_figure(zsl, client, name):
    client.create_classifier(name, 2, 2, shared_space=True)
    client.register_classes(name, {"left": [1, 0], "right": [0, 1]})
    assert zsl.text("train", name).splitlines()[1] == accuracy.UNKNOWN
    client.upload_samples(name, [[1, 0], [0, 1]] * 2, ["left", "right"] * 2, split="test")
    assert zsl.text("evaluate", name).splitlines()[-3:] == [
        "Version 1. Accuracy: 100.0% of 4 test rows.",
        "Warning: 4 rows are too few to show that this beats chance; blind guesses get 50.0%. Label more.",
        "Unseen classes: 100.0% on average (T1 and U).",
    ]


def test_what_release_0_3_measured_is_still_told(client, trained):
    old = Metrics(t1=80.0, u=40.0, s=60.0, h=48.0, classes=[])
    version = replace(client.get_version(trained), metrics=None, expected_metrics=old, notes=[])
    assert list(accuracy.described(version))[1:] == [
        "Estimated accuracy: 60.0%, on training rows that were held out.",
        "Estimate for unseen classes, by hiding seen ones: 40.0% (U), or 80.0% when picking only among them (T1).",
        "Seen classes beside them: 60.0% (S). The harmonic mean of U and S: 48.0% (H).",
    ]
