import json
import os

import pytest


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("frobnicate", "see `zsl --help`"),
        ("import trained", "or a pack; see `zsl import --help`"),
        ("import other absent.npz --json", "absent.npz: No such file"),
        ("classes traned", "did you mean 'trained'?"),
        ("train trained --set epochs", "KEY=VALUE"),
        ("train trained --method gaussian --set ridge=-1", "ridge"),
        ("train trained --method magic", "'magic'"),
        ("show trained --version 9 --json", "9"),
        ("watch trained 99999999999999999999", "not a whole number"),
        ("export trained m.onnx --scope owl", "'owl'"),
        ("list --server unix:none", "no server answers at unix:none"),
    ],
)
def test_a_failure_is_one_line_and_leaves_nothing(zsl, client, trained, tmp_path, arguments, message):
    assert message in zsl.failure(*arguments.split())
    assert not any(tmp_path.iterdir())
    assert len(client.list_jobs(trained)) == 1


def test_a_line_break_in_a_path_does_not_break_the_line(zsl, name):
    assert "No such file" in zsl.failure("import", name, "two\nlines.npz")


def test_a_name_that_is_not_text(spawned_zsl):
    assert "UTF-8" in spawned_zsl.failure("classes", os.fsdecode(b"caf\xe9"))


def test_the_flag_beats_the_environment_before_or_after_the_command(zsl, address, trained):
    zsl.environment["ZSL_SERVER"] = "unix:none"
    assert json.loads(zsl.text("--server", address, "--json", "show", trained))["number"] == 1
    assert zsl.json("show", trained, "--server", address)["number"] == 1


def test_no_arguments_give_the_help(zsl):
    assert "Commands:" in zsl.text()
