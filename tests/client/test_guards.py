"""The guards of an import, and `zsl undo`, as the owner of a ticket router meets them."""

import numpy as np
import pytest

from tests.client.files import refused
from zslapi.names import NONE_OF_THESE
from zslclient import import_dataset, import_files

TICKETS = {
    "card arrival": "my new card has not come yet",
    "lost card": "I have lost my card",
    "stolen card": "someone stole my card",
    "top up": "how do I add money",
    "refund": "I want my money back",
    "exchange rate": "what is the rate for euros",
}
FOUR_ROWS = """id,text,label
1,where is the card that I ordered,card arrival
2,my card was taken from my bag,Stolen card
3,please put 20 on my account,top up
4,give me back what I paid,refnud
"""


def make_router(zsl, name, *creation):
    """Three of its classes have had another name."""
    (zsl.folder / "classes.txt").write_text("\n".join(TICKETS))
    (zsl.folder / "four.csv").write_text(FOUR_ROWS)
    zsl.text(*creation, name, "--classes", "classes.txt")
    zsl.text("rename", name, "card arrival", "card delivery")
    zsl.text("remove", name, "stolen card", "--merge-into", "lost card")
    zsl.text("rename", name, "top up", "deposit")
    zsl.text("rename", name, "deposit", "add money")


def state(client, name):
    answers = client.classify_texts(name, TICKETS.values(), top_k=20)
    return client.list_samples(name, with_content=True), answers.labels.tolist(), answers.probabilities.tolist()


def test_four_rows_with_a_typo_and_three_former_names_add_no_junk(zsl, client, name, text_model):
    make_router(zsl, name, "create")
    client.upload_texts(name, ["the first text"], ["refund"], ids=["1"])
    before, command = state(client, name), ("import", name, "--samples", "four.csv")
    for flags in ((), ("--dry-run",)):
        error = zsl.failure(*command, *flags)
        assert "row 5, column 'label', has the label 'refnud', which is not a class (did you mean 'refund'?)" in error
        assert "--new-classes" in error

    plan = zsl.json(*command, "--new-classes", "--dry-run")
    resolved = {"card arrival": "card delivery", "stolen card": "lost card", "top up": "add money"}
    expected = {"resolved_names": resolved, "added_classes": ["refnud"], "added_rows": 3, "relabeled_rows": 1}
    assert {key: plan[key] for key in expected} == expected
    assert "Of those, relabelled: 1, such as '1' from 'refund' to 'card delivery'." in plan["notes"]
    assert state(client, name) == before

    assert zsl.json(*command, "--new-classes") | {"notes": []} == plan | {"notes": []}
    assert state(client, name) != before
    said = zsl.text("undo", name).splitlines()
    assert said[1:4] == ["Rows removed: 3.", "Replaced rows restored: 1.", "Classes removed: refnud"]
    assert state(client, name) == before

    (zsl.folder / "four.csv").write_text(FOUR_ROWS.replace("refnud", "refund") + "5,nice weather,None of these\n")
    assert "Former name: 'top up' is read as 'add money'." in zsl.text(*command, "--classes", "classes.txt")
    assert [sample.label for sample in client.list_samples(name)] == [*resolved.values(), "refund", NONE_OF_THESE]
    assert zsl.json("register", name, "classes.txt")["registered"] == []
    assert client.get_classifier(name).class_count == 5

    (zsl.folder / "sheet.csv").write_text("id,label\n1,deposit\n2,none of these\n")
    before = state(client, name)
    assert "'deposit' is a former name, and was read as 'add money'" in zsl.text("label", name, "sheet.csv")
    assert [row[2:5] for row in zsl.table("samples", name)[1:3]] == [["add", "money", "where"], NONE_OF_THESE.split()]
    assert client.classify_texts(name, ["my card was taken from my bag"]).rejected.all()
    assert "Labels put back: 2." in zsl.text("undo", name)
    assert not client.classify_texts(name, ["my card was taken from my bag"]).rejected.any()
    client.correct_texts(name, [TICKETS["refund"]], ["top up"])
    assert client.classify_texts(name, [TICKETS["refund"]]).labels[0, 0] == "add money"
    assert "Rows removed: 1." in zsl.text("undo", name)
    assert state(client, name) == before

    zsl.text("remove", name, "refund", "--none-of-these")
    assert zsl.json(*command)["none_of_these_rows"] == 2
    zsl.text("remove", name, "exchange rate")
    assert "'exchange rate', which was removed" in zsl.failure(*command, "--classes", "classes.txt")
    assert zsl.json("register", name, "--name", "exchange rate")["registered"] == ["exchange rate"]
    assert zsl.json("register", name, "--name", "top up", "--reuse-names")["registered"] == ["top up"]


def test_without_the_guards_the_same_rows_add_four_classes_loudly(zsl, client, name, text_model):
    make_router(zsl, name, "import", "--encoder", "text")
    assert "Guards: off." in zsl.text("configure", name)
    said = zsl.text("import", name, "--samples", "four.csv")
    assert "Warning: new classes (4): 'Stolen card' (a former name of 'lost card'), " in said
    assert "'refnud' (did you mean 'refund'?)" in said
    assert len(zsl.json("undo", name)["removed_classes"]) == 4
    assert "Guards: on." in zsl.text("configure", name, "--guards")
    with refused("refnud"):
        import_files(client, name, samples=zsl.folder / "four.csv")


@pytest.mark.parametrize("target", ["class 02", NONE_OF_THESE])
def test_a_pack_may_have_former_names(client, imported, pack, target):
    client.update_classifier(imported, guarded=True)
    client.remove_classes(imported, ["class 00"], merge_into=target)
    client.rename_class(imported, "class 01", "renamed")
    before = {sample.id: sample for sample in client.list_samples(imported)}
    done = import_dataset(client, imported, pack)
    assert done.resolved_names == {"class 00": target, "class 01": "renamed"}
    assert (done.added_classes, done.added_rows, done.replaced_rows, done.relabeled_rows) == ([], 0, len(before), 0)
    assert {sample.id: sample for sample in client.list_samples(imported)} == before


def test_an_import_that_is_interrupted_leaves_no_class(client, imported, world, tmp_path):
    def interrupt(_done, _total):
        raise OSError("the disk has gone")

    with np.load(world.save(tmp_path / "world.npz")) as arrays:
        np.savez(tmp_path / "other.npz", **dict(arrays) | {"class_names": [f"new {n}" for n in world.class_names]})
    before = client.get_classifier(imported)
    with pytest.raises(OSError, match="the disk has gone"):
        import_dataset(client, imported, tmp_path / "other.npz", on_progress=interrupt)
    assert client.get_classifier(imported) == before


def test_a_rollback_says_which_classes_are_back_without_their_samples(zsl, client, name, text_model):
    make_router(zsl, name, "create")
    client.remove_classes(name, ["refund"], merge_into=NONE_OF_THESE)
    client.remove_classes(name, ["exchange rate"])
    said = zsl.text("rollback", name, "1")
    assert "of 'refund' are still labelled (none of these)" in said
    assert "of 'stolen card' stay in the class" in said
    assert not client.roll_back_version(name, 1).warnings
