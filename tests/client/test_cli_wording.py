"""An error names the user's own flag, argument, file and row, and never a field of the request."""

import shlex

import numpy as np
import pytest

from zslapi.fields import reworded
from zslclient import create_from_names

# `trained` takes vectors, and `drinks` takes texts.
ERRORS = {
    "classes ' x'": "NAME is ' x'",
    "classes trained --version 99": "--version is 99",
    "create \u200b --classes names.txt": r"NAME is '\u200b'",
    "register drinks --name \u200b": r"--name is '\u200b'",
    "register drinks twice.txt": "class 'cafe\u0301' repeats 'cafe\u0301' from class 'caf\xe9'",
    "rename trained nope x": "CLASS is 'nope'",
    "rename trained '' x": "CLASS is ''",
    "rename trained 'class 00' 'class 01'": "NEW_NAME is 'class 01'",
    "remove trained a a": "CLASS (number 2) repeats 'a' from CLASS (number 1)",
    "remove trained 'class 00' --merge-into nope": "--merge-into, after this call, is 'nope'",
    "upload trained narrow.npy": "narrow.npy has rows of 5 values",
    "upload trained narrow.npy --label 'class 00'": "narrow.npy has rows of 5 values",
    "upload drinks rows.csv": "rows.csv: the id in row 3 is 'zsl:1'",
    "upload drinks rows.csv --label tea": "rows.csv: the id in row 3 is 'zsl:1'",
    "upload drinks texts.csv --label nope": "--label is 'nope'",
    "import drinks --samples splits.csv": "splits.csv: the id in row 2 is 'zsl:1'",
    "label drinks rows.csv": "rows.csv: the label in row 3 is 'nope'",
    "unlabel trained nope": "ID is 'nope'",
    "confirm trained a a": "ID (number 2) repeats 'a' from ID (number 1)",
    "correct drinks rows.csv": "rows.csv: the label in row 3 is 'nope'",
    "correct drinks --text hi --label nope": "--label is 'nope'",
    "suggest trained --count 5000": "--count is 5000",
    "mistakes trained --guess nope": "--guess is 'nope'",
    "train trained --from-version 99": "--from-version is 99",
    "train trained --from-version 99999999999999999999": "--from-version is 99999999999999999999",
    "cancel trained 99999": "JOB is 99999",
    "configure trained --sample-traffic -1": "--sample-traffic is -1",
    "classify trained nan.npy": "nan.npy: row 0, column 0 is NaN",
    "classify drinks --text hi --scope tea,nope": "--scope (number 2) is 'nope'",
    "classify drinks --text hi --text a\udc80": "--text (number 2) has half of a surrogate pair",
    "classify drinks --text hi --label tea --scope unseen": "both --scope and --label are given",
    "classify drinks --text hi --version 1 --min-version 2": "--min-version is 2 and --version is 1",
    "export trained out.onnx --unseen-bias inf": "--unseen-bias is inf",
    "hardness trained --metric x": "--metric is 'x'",
}


def test_every_kind_of_command(zsl, client, trained, text_model, tmp_path):
    create_from_names(client, "drinks", ["tea", "coffee"])
    np.save(tmp_path / "narrow.npy", np.ones((2, 5)))
    np.save(tmp_path / "nan.npy", np.full((2, 24), np.nan))
    files = {"names.txt": "a\nb", "twice.txt": "caf\xe9\ncafe\u0301", "texts.csv": "text\nhi"}
    files["splits.csv"] = "id,text,label,split\nzsl:1,hi,tea,test\na,ho,tea,train"
    for file, text in (files | {"rows.csv": "id,text,label\na,hi,tea\nzsl:1,ho,nope"}).items():
        (tmp_path / file).write_text(text, "utf-8")
    said = {line: zsl.failure(*shlex.split(line)).removeprefix("error: ") for line in ERRORS}
    assert {line: message[: len(ERRORS[line])] for line, message in said.items()} == ERRORS


def test_a_setting_that_the_method_ignores_is_warned_of(zsl, client, imported):
    said = "gaussian ignores the setting em_rounds here; it is read only with a pool"
    status, _, errors = zsl.run("train", imported, "--method=gaussian", "--set=em_rounds=3", "--detach")
    assert (status, errors) == (0, f"Warning: {said}.\n")
    for _ in ("first", "retry"):
        with pytest.warns(UserWarning, match=said):
            job = client.submit_job(imported, "gaussian", settings={"em_rounds": 3}, request_id="ignored setting")
        assert job.warnings == [said]


@pytest.mark.parametrize(
    "message",
    [
        "the class's name is 'top_k', so",
        "top_k.csv: no count is set",
        "data/top_k has 3",
        "run `zsl ids[0]`",
        "top_k=3",
    ],
)
def test_quoted_text_paths_and_prose_are_left_alone(message):
    assert reworded(message, {"top_k": "--top-k", "count": "--count", "ids[]": "ID"}) == message
