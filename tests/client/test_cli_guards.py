"""What `zsl` says of a worse model, of changed data, and of routing."""

import csv

import numpy as np

from tests import topics


def test_a_worse_model_fails_the_command_unless_it_is_forced(zsl, client):
    name = topics.create(client, tests=30)
    zsl.text("train", name)
    topics.add_wrong_rows(client, name)
    status, output, errors = zsl.run("train", name)
    assert status == 1 and "Version 2 is held back" in output and "lost most to" in output
    assert errors.startswith("error: version 2 is held back") and "'topic 0'" in errors
    assert "held back" in zsl.text("versions", name)
    compared = zsl.text("compare", name, 1, 2)
    assert "Version 2 is clearly worse" in compared and "500 added, 600 unchanged" in compared
    status, output, errors = zsl.run("train", name, "--force")
    assert status == 0 and "Version 3 is live" in output and "clearly worse" in errors


def test_without_the_guards_it_goes_live_and_says_so(zsl, client):
    name = topics.create(client, guarded=False)
    zsl.text("train", name)
    topics.add_wrong_rows(client, name)
    status, output, errors = zsl.run("train", name)
    assert status == 0 and "Version 2 is live" in output and "clearly worse than version 1" in output
    assert "zsl promote" in errors
    assert "each training held out" in zsl.text("compare", name, 1)
    client.upload_samples(name, *topics.draw(60, 1), split="test")
    assert "was trained on 600 of its 600 test rows" in zsl.text("evaluate", name)
    assert "version 1 was trained on 600 of its 600 test rows" in zsl.text("compare", name, 1)


def test_route(zsl, client, tmp_path):
    name = topics.create(client)
    zsl.text("train", name)
    assert "Routing is off" in zsl.text("route", name)
    assert "0.95" in zsl.failure("route", name, "--precision", 95)
    assert "600 training rows that were held out" in zsl.text("route", name, "--precision", 0.95)
    assert zsl.json("route", name)["routing"]["precision"] == 0.95
    np.save(tmp_path / "rows.npy", topics.draw(5, 9)[0])
    rows = csv.DictReader(zsl.text("classify", name, "rows.npy", "--format", "csv").splitlines())
    assert len({row["rejected"] for row in rows}) == 2
    table = zsl.text("classify", name, "rows.npy")
    assert "(unsure)" in table and "none of these" not in table
    assert "(unsure)" not in zsl.text("classify", name, "rows.npy", "--min-probability", 0)
    assert "Routing for 95% precision" in zsl.text("train", name)
    assert "Routing is off" in zsl.text("route", name, "--off")
    client.upload_samples(name, *topics.draw(5, 9), split="test")
    zsl.text("train", name)
    headings, tested, untested, *_ = zsl.text("versions", name).splitlines()
    at = headings.index("test accuracy"), headings.index("held-out accuracy")
    assert [[line[start] == "-" for start in at] for line in (tested, untested)] == [[False, False], [True, False]]
