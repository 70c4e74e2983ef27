from dataclasses import replace

import numpy as np

from benchmarks.auto.splits import Split
from benchmarks.boosts import conditions, tables
from tests.engine.recipes import WORLD, shortcuts
from zslclient.files.readers.packs import read_pack
from zslengine.methods.catalogue import BASES


def test_each_condition_takes_away_what_it_says_and_keeps_the_unseen_classes(tmp_path):
    split = Split.of(read_pack(WORLD.save(tmp_path / "world.npz")), 1)
    whole, few_classes, few_rows, far = (conditions.problem_of(split, name).data for name in conditions.CONDITIONS)
    assert few_classes.seen.sum() == whole.seen.sum() // 4
    assert set(np.bincount(few_rows.labels)) == {0, 5}
    assert far.seen.sum() == whole.seen.sum() // 2
    assert {(~data.seen).sum() for data in (whole, few_classes, few_rows, far)} == {(~split.seen).sum()}


@shortcuts(folds=1)
def test_every_table_prints_and_the_oracle_never_loses_to_the_last_epoch(tmp_path, monkeypatch, capsys):
    tiny = {"epochs": 2, "iterations": 1, "hidden": 8, "critic_steps": 1, "synthetic_rows": 5, "classifier_epochs": 1}
    monkeypatch.setitem(BASES, "f-clswgan", replace(BASES["f-clswgan"], presets={"quick": tiny, "validated": tiny}))
    monkeypatch.setattr(tables, "_NARROW", tables._NARROW | tiny)
    monkeypatch.setattr("benchmarks.boosts.epochs._EPOCHS", 1)
    pack = WORLD.save(tmp_path / "world.npz")
    for table in (tables.splits_table, tables.scarce_table, tables.oracle_table):
        table([pack], "f-clswgan", 1)
    rows = [line.split(" | ") for line in capsys.readouterr().out.splitlines() if line.startswith("| world")]
    assert len(rows) == 2 + 3 + 3
    assert float(rows[-2][2]) >= float(rows[-3][2])
