"""Training lengths that validation chooses, and the note on a classifier that has not converged."""

import numpy as np
import pytest

from tests.engine.recipes import ONE_STEP, WORLD, same_model, training_data
from zslengine import InvalidInputError, Monitor, TrainingData, train
from zslengine.methods.catalogue import resolve
from zslengine.methods.neural import lengths
from zslengine.monitor import Checkpoints

SMALL = {"hidden": 32, "iterations": 5, "critic_steps": 1, "learning_rate": 0.01, "averaging": 0.5, "most_epochs": 12}
SMALL |= {"synthetic_rows": 20, "classifier_rate": 0.1}


@pytest.fixture(autouse=True)
def few_doublings(monkeypatch):
    monkeypatch.setattr(lengths, "_CLASSIFIER_EPOCHS", (1, 2, 4, 8, 16))


def validated(data=None, method="f-clswgan", monitor=None, **changes):
    return train(data or training_data(), method, preset="validated", settings=SMALL | changes, monitor=monitor)


def test_the_preset_keeps_the_papers_networks():
    shape = ("space", "hidden", "noise_width", "classifier", "critic_steps", "penalty_weight")
    for base in ("f-clswgan", "f-vaegan-d2", "tf-vaegan"):
        ours, papers = (resolve(base, preset).settings for preset in ("validated", "paper-cub"))
        assert [ours[key] for key in shape] == [papers[key] for key in shape]


def test_training_stops_after_the_best_epoch_and_validation_keeps_that_epochs_network(monkeypatch):
    scores = iter([10, 20, 50, 40, 50, 30, 20, 90])
    monkeypatch.setattr(lengths, "_FEWEST_STEPS_WITHOUT_GAIN", 4 * SMALL["iterations"])
    monkeypatch.setattr(lengths.HeldOut, "nearest_mean_t1", lambda *_: next(scores))
    result = validated()
    assert result.settings["epochs"] == 3
    assert list(scores) == [90]
    # Equal calibrations show that validation's model was also that of the third epoch.
    given = validated(epochs=3, classifier_epochs=result.settings["classifier_epochs"])
    assert same_model(result.model, given.model)


def test_validation_chooses_lengths_that_beat_the_shortest():
    result, shortest = validated(iterations=20), validated(iterations=20, epochs=1, classifier_epochs=1)
    assert result.settings["epochs"] > 1 and result.settings["classifier_epochs"] > 1
    assert result.expected.h > shortest.expected.h + 10


def test_the_softmax_that_validation_judged_answers_in_every_scope():
    assert validated().model.core.heads == ("gzsl",)
    assert validated(zsl_synthetic_rows=20).model.core.heads == ("gzsl", "zsl")


def test_it_says_when_the_limit_cut_training_short():
    assert "most_epochs" in " ".join(validated(most_epochs=1).notes)


def test_every_checkpoint_resumes_to_the_same_model():
    written = []
    whole = validated(monitor=Monitor(checkpoints=Checkpoints(write=written.append, interval_seconds=0)), most_epochs=6)
    for saved in (written[0], written[len(written) // 2], written[-1]):
        resumed = validated(monitor=Monitor(checkpoints=Checkpoints(saved)), most_epochs=6)
        assert resumed.settings == whole.settings
        assert same_model(resumed.model, whole.model)


def test_later_rounds_of_harst_keep_the_first_rounds_lengths():
    stages = set()
    data = training_data(pool=WORLD.features[WORLD.test])
    monitor = Monitor(on_progress=lambda step: stages.add(step.stage))
    validated(data, "f-clswgan+harst", monitor, most_epochs=2, **{"harst.rounds": 1})
    assert {stage.split(" rehearsal")[0] for stage in stages if "rehearsal" in stage} == {"round 0"}


def test_with_too_few_classes_the_lengths_are_safe_values():
    rows = WORLD.trainval[np.isin(WORLD.labels[WORLD.trainval], np.flatnonzero(WORLD.seen)[:3])]
    result = validated(TrainingData(WORLD.features[rows], WORLD.labels[rows], WORLD.class_names, WORLD.prototypes))
    assert (result.settings["epochs"], result.settings["classifier_epochs"]) == (12, 32)
    assert "safe values" in result.notes[0]


def test_cadas_epochs_cannot_be_left_open():
    with pytest.raises(InvalidInputError, match="setting epochs is None"):
        resolve("cada-vae", "validated", {"epochs": None})


@pytest.mark.parametrize(("rate", "epochs", "warned"), [(1e-3, 10, True), (0.3, 60, False)])
def test_a_run_says_when_its_classifier_has_not_converged(rate, epochs, warned):
    settings = SMALL | ONE_STEP | {"iterations": 60, "classifier_rate": rate, "classifier_epochs": epochs}
    notes = train(training_data(), "f-clswgan", preset="paper-cub", settings=settings).notes
    assert any("not converged" in note for note in notes) == warned
