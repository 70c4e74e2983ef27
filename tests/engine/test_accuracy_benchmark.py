import json
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.accuracy import comparisons, diagnostics, formulas, study
from benchmarks.accuracy.runs import Run
from tests.engine.recipes import BRIEF_NETWORK, WORLD, shortcuts
from zslengine import TrainingCancelledError
from zslengine.methods.catalogue import BASES

CONFUSION = np.array([[5, 4, 1], [0, 10, 0], [3, 1, 4]])


def test_mnrg_is_the_median_gain_over_the_sets_where_the_reference_is_beaten():
    scores = [{"reference": 50, "it": score, "best": best} for score, best in ((55, 60), (52, 70), (59, 60), (40, 45))]
    assert formulas.median_normalised_gain(scores, "it", "reference") == 0.5
    assert formulas.median_normalised_gain(scores[3:], "it", "reference") is None


def test_accuracy_precision_and_the_worst_half():
    assert formulas.accuracies(CONFUSION).tolist() == [50, 100, 50]
    assert formulas.precisions(CONFUSION) == pytest.approx([62.5, 200 / 3, 80])
    assert formulas.worst_half(CONFUSION).tolist() == [True, False, True]


def open_study(folder, world=WORLD):
    return study.Study(world.save(folder / "world.npz"), "quick", "cpu", folder / "results")


def test_every_table_prints_and_a_second_call_trains_nothing(tmp_path, monkeypatch, capsys):
    tiny = {
        "epochs": 1,
        "iterations": 1,
        "hidden": 8,
        "critic_steps": 1,
        "classifier_epochs": 1,
        "synthetic_rows": 5,
        "harst.rounds": 2,
    }
    for name, base in BASES.items():
        monkeypatch.setitem(BASES, name, replace(base, presets={"quick": tiny}))

    @shortcuts(folds=1)
    def tables():
        opened = open_study(tmp_path)
        comparisons.main_table([opened], 2, ())
        comparisons.pool_table(opened, 1)
        comparisons.outside_table(opened)
        comparisons.ablation_table(opened, 1)
        comparisons.sweep_table(opened)
        diagnostics.diagnostic_tables(opened)
        diagnostics.oracle_table(opened)
        return capsys.readouterr()

    first, second = tables(), tables()
    assert first.out.count("###") == 10
    assert "training" in first.err
    assert (second.out, second.err) == (first.out, "")


def test_a_variant_is_the_model_that_a_whole_run_gives(tmp_path, monkeypatch):
    monkeypatch.setitem(BASES, "dem", replace(BASES["dem"], presets={"quick": BRIEF_NETWORK}))
    opened, run = open_study(tmp_path), Run("dem+harst", {"harst.rounds": 2}, pool="test")
    assert opened.variant(run) | {"seconds": 0} == opened.figures(run) | {"seconds": 0}


def test_an_interrupted_run_resumes(tmp_path, monkeypatch):
    run, write_whole = Run("dem", BRIEF_NETWORK), study._write_whole
    whole = open_study(tmp_path).figures(run)
    (result,) = (tmp_path / "results").iterdir()
    result.unlink()

    def stop_after(path, write):
        write_whole(path, write)
        raise TrainingCancelledError

    with monkeypatch.context() as patched, pytest.raises(TrainingCancelledError):
        patched.setattr(study, "_write_whole", stop_after)
        open_study(tmp_path).figures(run)
    assert open_study(tmp_path).figures(run) == whole | {"seconds": None}
    assert json.loads(result.read_text())["t1"] == whole["t1"]
