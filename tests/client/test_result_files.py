import csv
import io
import json

import numpy as np
import pyarrow.parquet
import pytest

from tests.client.tables import sample_rows, write_table
from zslclient import Classification
from zslclient.files.writers.results import write_results

READERS = {
    "csv": lambda data: list(csv.DictReader(io.StringIO(data.decode("utf-8-sig")))),
    "jsonl": lambda data: list(map(json.loads, data.splitlines())),
    "parquet": lambda data: pyarrow.parquet.read_table(io.BytesIO(data)).to_pylist(),
}


@pytest.mark.parametrize("form", READERS)
def test_results_keep_ids_and_order(zsl, client, trained, world, tmp_path, form):
    headings, *rows = sample_rows(world)
    table = write_table(tmp_path / "rows.csv", [headings, *rows[::-1]])
    zsl.text("classify", trained, table, "--top-k", 2, "--out", f"out.{form}")
    found = READERS[form]((tmp_path / f"out.{form}").read_bytes())
    expected = client.classify(trained, world.features[::-1], 2)
    assert [row["id"] for row in found] == [row[0] for row in rows[::-1]]
    assert [[row["label"], row["label_2"]] for row in found] == expected.labels.tolist()
    assert [float(row["probability"]) for row in found] == pytest.approx(expected.probabilities[:, 0])

    piped = zsl.start("classify", trained, table, "--top-k", 2, "--format", form)
    assert READERS[form](piped.stdout.buffer.read()) == found
    assert piped.wait() == 0


def test_a_reader_of_csv_that_leaves_early_causes_no_noise(zsl, trained, world, tmp_path):
    np.save(tmp_path / "rows.npy", np.tile(world.features, (20, 1)))
    process = zsl.start("classify", trained, "rows.npy", "--format", "csv")
    assert process.stdout.readline() == "id,label,probability,version\n"
    process.stdout.close()
    assert process.stderr.read() == ""
    process.wait()


@pytest.mark.parametrize("file", ["rows.csv", "rows.jsonl"])
def test_a_table_may_come_through_a_pipe(zsl, client, trained, world, tmp_path, file):
    table = write_table(tmp_path / file, sample_rows(world)[:4])
    process = zsl.start("classify", trained, "/dev/stdin", "--json", stdin=-1)
    output, _ = process.communicate(table.read_text())
    assert json.loads(output)["labels"] == client.classify(trained, world.features[:3]).labels.tolist()


def test_ids_to_classify_may_repeat(zsl, trained, world, tmp_path):
    np.savez(tmp_path / "rows.npz", features=world.features[:2], ids=["a", "a"])
    assert zsl.json("classify", trained, "rows.npz")["ids"] == ["a", "a"]


def test_the_input_is_never_overwritten(zsl, trained, world, tmp_path):
    table = write_table(tmp_path / "rows.csv", sample_rows(world)[:4])
    assert "--out is the file" in zsl.failure("classify", trained, table, "--out", "rows.csv")


@pytest.mark.parametrize("form", READERS)
def test_only_a_spreadsheet_needs_names_escaped(form):
    names = ["=1+1", "@a", "007", "MAR1", "a;=1", "17", "028.Brown_Creeper", "Сова"]
    file = io.BytesIO()
    result = Classification(labels=np.array([names]).T, probabilities=np.ones((8, 1)), version=1, rejected=np.zeros(8))
    write_results(file, form, result, names, rejecting=False)
    expected = [f"'{label}" for label in names[:4]] + names[4:] if form == "csv" else names
    assert [(row["id"], row["label"]) for row in READERS[form](file.getvalue())] == list(
        zip(expected, expected, strict=True)
    )
