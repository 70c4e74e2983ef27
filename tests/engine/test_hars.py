import numpy as np
import pytest
import torch

from tests.engine.recipes import ONE_STEP, WORLD, seen_only, trained, training_data
from tests.worlds import SMALL_GAN
from zslengine import Monitor, TrainingData, train
from zslengine.methods.boosts import hars
from zslengine.methods.closed_form.means import regression_of_means
from zslengine.methods.neural.batches import Batches, mixed_cross_entropy
from zslengine.methods.settings import HarsSettings
from zslengine.methods.task import Fit, MixedRows, ShiftedRows, Task


def task_given_to_the_base(**settings):
    tasks = []

    def base(task, monitor):
        tasks.append(task)
        return Fit(trained("gaussian").model)

    fit = hars.train(HarsSettings(**settings), base, Task(training_data(), 0, "cpu"), Monitor())
    return tasks[0], [entry.name for entry in fit.rankings[0].classes if entry.hard]


def test_hss_mixes_the_two_nearest_seen_classes():
    labels = np.repeat([0, 1, 2], [10, 20, 40])
    prototypes = [[1, 0], [0, 1], [-1, 0], [0.2, 1]]
    mixed = hars.mix_nearest_seen(TrainingData(np.ones((70, 3)), labels, "abcx", prototypes), np.array([3]), 2.0, 0)
    assert labels[mixed.first].tolist() == [1] * 60
    assert labels[mixed.second].tolist() == [0] * 60
    assert 0 <= mixed.share.min() < 0.1 and 0.9 < mixed.share.max() < 1


def test_features_prototypes_and_labels_mix_alike():
    rows, prototypes = np.float32([[0, 0], [8, 4]]), np.float32([[4], [0]])
    mixed = MixedRows(np.array([0]), np.array([1]), np.float32([0.25]))
    task = Task(TrainingData(rows, [0, 1], "ab", [[1], [1]]), 0, "cpu", mixed_rows=mixed)
    batches = Batches(task, rows, np.arange(2), prototypes, 0.0)
    batch = batches.draw(1, 50, torch.Generator()).step(0)
    drawn = set(map(tuple, torch.cat([batch.rows, batch.prototypes], dim=1).tolist()))
    assert drawn == {(0, 0, 4), (8, 4, 0), (6, 3, 1)}
    first_share = batch.prototypes[:, 0] / 4
    expected = -(first_share * np.log(0.9) + (1 - first_share) * np.log(0.1)).mean()
    losses = mixed_cross_entropy(torch.tensor([[0.9, 0.1]] * 50).log(), batch.labels, batch.share)
    assert losses.mean().item() == pytest.approx(expected.item())


def test_our_hss_draws_evenly_from_the_two_nearest_seen_classes_of_every_unseen_one():
    labels = np.repeat([0, 1, 2], [10, 20, 40])
    prototypes = [[1, 0], [0, 1], [-1, 0], [0.2, 1], [-1, 0.1]]
    shifted = hars.shift_nearest_seen(TrainingData(np.ones((70, 3)), labels, "abcxy", prototypes), 2.0, 0)
    assert sorted(shifted.rows[shifted.labels == 3]) == sorted(2 * list(range(30)))
    assert sorted(shifted.rows[shifted.labels == 4]) == sorted(2 * list(range(10, 70)))


def test_unseen_means_are_regressed_and_seen_ones_measured():
    random = np.random.default_rng(0)
    prototypes = random.standard_normal((60, 4)).astype(np.float32)
    means = (prototypes / np.linalg.norm(prototypes, axis=1, keepdims=True)) @ random.standard_normal((4, 8))
    labels = np.arange(10, 60).repeat(2)
    rows = (means[labels] + np.tile([[1], [-1]], (50, 1))).astype(np.float32)
    found = regression_of_means(rows, labels, prototypes)[0]
    np.testing.assert_allclose(found[10:], means[10:], atol=1e-5)
    np.testing.assert_allclose(found[:10], means[:10], atol=0.1)


def drawn_with_shifts(labels, signed):
    """Rows 0 and 2 stand in for class 2, whose prototype is as near to class 0's as to class 1's."""
    rows, prototypes = np.float32([[0], [2], [3], [19], [50]])[: len(labels)], np.float32([[1, 0], [0, 1], [1, 1]])
    shifted = ShiftedRows(np.array([0, 2]), np.array([2, 2]))
    task = Task(TrainingData(rows[:4], labels[:4], "abx", prototypes), 0, "cpu", shifted_rows=shifted)
    batch = Batches(task, rows, np.array(labels), prototypes, 0.0, signed).draw(1, 200, torch.Generator()).step(0)
    np.testing.assert_array_equal(batch.prototypes, prototypes[batch.labels[:, 0]])
    return {
        (label, round(value, 3))
        for label, (value,) in zip(batch.labels[:, 0].tolist(), batch.rows.tolist(), strict=True)
    }


def test_a_shifted_row_keeps_its_distance_from_its_classs_mean():
    real = {(0, 0), (0, 2), (1, 3), (1, 19)}
    assert drawn_with_shifts([0, 0, 1, 1], signed=True) == real | {(2, 6 - 1), (2, 6 - 8)}
    assert drawn_with_shifts([0, 0, 1, 1], signed=False) == real | {(2, 6 - 1), (2, 0)}


def test_a_pseudo_labelled_class_gets_no_shifted_rows():
    assert {row for row in drawn_with_shifts([0, 0, 1, 1, 2], signed=True) if row[0] == 2} == {(2, 50)}


def test_f_clswgans_seen_classifier_does_not_judge_shifted_rows():
    losses = []
    monitor = Monitor(lambda progress: losses.append(progress.losses.get("classification", 0)))
    train(training_data(), "f-clswgan+hars", settings=SMALL_GAN | ONE_STEP, monitor=monitor)
    assert 0 < max(losses) < 1000


def test_hus_multiplies_the_rows_of_the_hard_classes_alone():
    task, hard = task_given_to_the_base(k=3, beta=5.0, hss=False)
    assert len(hard) == 3
    assert task.synthesis_factors.tolist() == [5 if name in hard else 1 for name in WORLD.class_names]
    assert task.mixed_rows is task.shifted_rows is None


def test_by_default_half_are_hard_and_as_published_each_brings_alpha_times_its_neighbours_rows():
    task, hard = task_given_to_the_base(hus=False, alpha=2.0, hss_rows="mixed")
    assert len(hard) == 4
    assert len(task.mixed_rows.share) == 4 * 2 * (20 + 20)
    assert task.synthesis_factors is None


@pytest.mark.parametrize("classifier", ["discriminant", "softmax"])
def test_hus_raises_the_probability_of_the_hard_classes(classifier):
    def hard_share(beta):
        settings = SMALL_GAN | {"classifier": classifier, "temperature": 1, "unseen_offset": 0, "classifier_epochs": 3}
        settings |= {"classifier_rate": 0.01, "epochs": 2}
        result = train(training_data(), "f-clswgan+hars", settings=settings | {"hars.hss": False, "hars.beta": beta})
        hard = [entry.name for entry in result.rankings[0].classes if entry.hard]
        probabilities = result.model.predict_proba(WORLD.features[WORLD.test_unseen], "unseen")
        return probabilities[:, np.isin(result.model.class_names("unseen"), hard)].sum(axis=1).mean()

    assert hard_share(8) > hard_share(1)


def test_with_no_unseen_class_it_does_nothing_and_says_so():
    settings = SMALL_GAN | ONE_STEP
    boosted, plain = (train(seen_only(), method, settings=settings) for method in ("f-clswgan+hars", "f-clswgan"))
    np.testing.assert_array_equal(boosted.model.classes.records, plain.model.classes.records)
    assert "HarS did nothing" in boosted.notes[0]
