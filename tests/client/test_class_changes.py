import json

import numpy as np
import pytest
from grpc import StatusCode

from tests.client.files import refused
from zslclient import ClassChange, compare_versions


def answers(client, name, world, label, **options):
    return client.classify(name, world.features[world.labels == label], **options).labels[:, 0].tolist()


def test_several_changes_make_one_version_which_compare_tells_apart(client, live, world):
    before = client.get_version(live).number
    changes = [
        ClassChange("owl", create=True, prototype=world.prototypes[1], examples=world.features[1], example_ids=["007"]),
        ClassChange("class 01", remove=True),
        ClassChange("class 05", new_name="wren", prototype=world.prototypes[5] + 0.1),
    ]
    done = client.change_classes(live, changes)
    assert (done.version, [outlook.name for outlook in done.outlooks]) == (before + 1, ["owl", "wren"])
    assert answers(client, live, world, 1, scope="unseen").count("owl") > 20
    assert answers(client, live, world, 1, scope="unseen", version=before).count("class 01") > 20
    assert [(sample.id, sample.split) for sample in client.list_samples(live, label="owl")] == [("007", "train")]
    assert [sample.class_removed for sample in client.list_samples(live, label="class 01")] == [True] * 25

    found = compare_versions(client, live, before)
    assert (found.old.number, found.new.number, found.changed_settings) == (before, done.version, {})
    assert (found.added_classes, found.removed_classes) == (["owl"], ["class 01"])
    assert (found.renamed_classes, found.changed_prototypes) == ({"class 05": "wren"}, ["wren"])
    assert (len(found.old_metrics.classes), len(found.new_metrics.classes)) == (32, 31)

    back = client.roll_back_version(live, before)
    assert (back.version, back.dropped_classes, back.restored_classes) == (before + 2, ["owl"], ["class 01"])


def test_replacing_prototypes_swaps_two_classes(client, live, world):
    client.replace_prototypes(live, {"class 01": world.prototypes[5], "class 05": world.prototypes[1]})
    assert answers(client, live, world, 1, scope="unseen").count("class 05") > 20


def test_examples_rescue_a_wrong_prototype_and_a_merge_moves_them(client, live, world):
    client.remove_classes(live, ["class 01"])
    client.register_classes(live, {"owl": -world.prototypes[1]})
    assert "owl" not in answers(client, live, world, 1, scope="unseen")
    client.add_examples(live, "owl", world.features[world.labels == 1][:20])
    assert answers(client, live, world, 1, scope="unseen")[20:].count("owl") >= 4
    client.remove_classes(live, ["owl"], merge_into="class 05")
    assert len(client.list_samples(live, split="train", label="class 05")) == 20


def test_a_refused_change_changes_nothing(client, trained):
    with refused("'class 02'") as caught:
        client.change_classes(
            trained, [ClassChange("class 00", remove=True), ClassChange("class 01", new_name="class 02")]
        )
    assert caught.value.code == StatusCode.ALREADY_EXISTS
    assert client.get_version(trained).number == 1


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("remove_classes", {"class_names": "class 00"}, "class_names is one string"),
        ("remove_classes", {"class_names": ["class 00"], "merge_into": ""}, "merge_into is ''"),
        ("rename_class", {"class_name": "class 00", "new_name": 7}, "new_name is 7"),
        ("replace_prototypes", {"prototypes": {"class 00": []}}, "give one vector"),
        ("change_classes", {"changes": {"class 00": None}}, "give a list of ClassChange"),
        ("label_samples", {"labels": {"a": None}}, "labels row 0 is None"),
        ("label_samples", {"labels": ["class 00"]}, "give a mapping"),
        ("delete_samples", {"ids": "abc"}, "ids is one string"),
        ("list_samples", {"split": "validation"}, "train, test, unlabeled"),
        ("suggest_samples", {"count": 0}, "count is 0"),
        ("classify", {"features": np.ones(24), "unseen_bias": "1"}, "unseen_bias is '1'"),
    ],
)
def test_what_cannot_be_sent(client, trained, method, arguments, message):
    with refused(message):
        getattr(client, method)(trained, **arguments)


def test_register_gives_an_outlook_warns_of_a_duplicate_and_replaces_on_request(zsl, client, live, world, tmp_path):
    (tmp_path / "twin.json").write_text(json.dumps({"egret": (2 * world.prototypes[1]).tolist()}))
    lines = zsl.text("register", live, "twin.json").splitlines()
    summary, header, row = lines[:3]
    assert summary == f"Classes registered: 1. Version {client.get_version(live).number} is live."
    assert header.split() == ["class", "score", "hard", "confusers"]
    assert row.split()[2:5] == ["yes", "class", "01,"]
    assert any(line.startswith("Warning: 'class 01' and 'egret' have the same prototype") for line in lines)

    prototypes = {"egret": [1, 2, 3, 4, 5, 6], "wren": [6, 5, 4, 3, 2, 1], "class 00": world.prototypes[0].tolist()}
    (tmp_path / "new.json").write_text(json.dumps(prototypes))
    assert "--replace" in zsl.failure("register", live, "new.json")
    done = zsl.json("register", live, "new.json", "--replace")
    assert (done["registered"], done["replaced"], done["skipped"]) == (["wren"], ["egret"], ["class 00"])
    assert {outlook["name"]: outlook["duplicate_of"] for outlook in done["outlooks"]} == {"egret": "", "wren": ""}
    assert client.list_classes(live, with_prototypes=True)[32].prototype == prototypes["egret"]


def test_register_says_what_the_newcomer_takes(zsl, client, live, world, tmp_path):
    (tmp_path / "c.json").write_text(json.dumps({"egret": (0.9 * world.prototypes[1] + 0.1).tolist()}))
    client.replace_prototypes(live, {"class 01": world.prototypes[1] + 0.5})
    lines = zsl.text("register", live, "c.json").splitlines()
    taken = client.classify(live, world.features).labels[:, 0] == "egret"
    lost = taken[world.labels == 1].sum()
    assert lines[3] == f"Rows taken from other classes: {taken.sum()} of the 800 checked, in 32 nearby classes."
    assert lines[5].split() == ["class", "01", f"{lost / 25:.0%}", str(lost), "of", "25", "egret"]
    assert lines[-1].startswith(f"Warning: 'egret' takes rows of other classes: {lost / 25:.0%} from 'class 01'")


def test_register_is_brief_about_a_thousand(zsl, client, name, tmp_path):
    client.create_classifier(name, 1, 16)
    prototypes = np.random.default_rng(0).normal(size=(500, 16)).repeat(2, axis=0)
    np.savez(tmp_path / "many.npz", class_names=[f"c{number}" for number in range(1000)], prototypes=prototypes)
    lines = zsl.text("register", name, "many.npz").splitlines()
    assert (len(lines), lines[-1]) == (19, "Warning: 500 such pairs in all.")


def test_rename_remove_compare_and_roll_back_by_command(zsl, client, live):
    first = client.get_version(live).number
    assert zsl.text("rename", live, "class 01", "owl") == f"Renamed class 01 to owl. Version {first + 1} is live.\n"
    assert zsl.json("remove", live, "class 05", "class 09")["version"] == first + 2
    comparison = zsl.text("compare", live, first)
    assert [line.endswith("test rows") for line in comparison.splitlines()[:3]] == [False, True, True]
    assert "test rows, which neither was trained on" in comparison
    assert "Classes removed: class 05, class 09\nClasses renamed: class 01 to owl\n" in comparison
    assert zsl.text("rollback", live, first).endswith("Classes restored: class 05, class 09\n")
    client.register_classes(live, {"wren": np.ones(6)})
    assert zsl.text("remove", live, "wren", "--merge-into=class 01").startswith("Classes merged into class 01: 1.")
