import numpy as np
import pytest
from grpc import StatusCode

from tests.client.files import changed, refused, write_pack, write_xlsa17
from tests.worlds import make_world
from zslclient import import_dataset
from zslclient.workflows import registering


def state(client, name):
    return client.get_classifier(name), client.list_classes(name, with_prototypes=True)


def names(client):
    return [classifier.name for classifier in client.list_classifiers()]


def test_a_pack_arrives_whole(client, imported, world):
    classifier, classes = state(client, imported)
    assert (classifier.train_count, classifier.test_count) == (480, 320)
    assert [entry.name for entry in classes] == world.class_names
    assert [entry.seen for entry in classes] == world.seen.tolist()
    assert [entry.prototype for entry in classes] == world.prototypes.tolist()


def test_importing_again_changes_nothing_in_either_format(client, trained, world, pack, tmp_path):
    before = state(client, trained), client.evaluate(trained)
    for path in (pack, write_xlsa17(tmp_path, world)):
        assert import_dataset(client, trained, path).notes == []
        assert (state(client, trained), client.evaluate(trained)) == before


def test_importing_a_new_split_moves_the_rows(client, imported, world, tmp_path):
    moved = world.save(tmp_path / "p.npz", trainval=np.concatenate([world.trainval, world.test_seen]), test_seen=[])
    import_dataset(client, imported, moved)
    classifier = client.get_classifier(imported)
    assert (classifier.train_count, classifier.test_count) == (600, 200)


def test_other_features_are_added_and_the_summary_says_so(client, imported, world, tmp_path):
    (note,) = import_dataset(client, imported, world.save(tmp_path / "p.npz", features=world.features + 1)).notes
    assert "earlier uploads that stay: 800" in note
    assert client.get_classifier(imported).train_count == 960


def test_a_doubtful_split_is_remarked_on(client, name, world, tmp_path):
    pack = world.save(tmp_path / "p.npz", test_seen=world.test_unseen[:1], test_unseen=world.test_seen[:2])
    left_out, leaked, untrained = import_dataset(client, name, pack).notes
    assert "none of the three lists: 317" in left_out
    assert "count as seen: 2, such as 'class 00'" in leaked
    assert "no training rows in this file: 1, such as 'class 01'" in untrained


def test_classes_without_rows_and_beyond_one_call(client, name, world, tmp_path, monkeypatch):
    monkeypatch.setattr(registering, "MOST_CLASSES_A_CALL", 10)
    pack = write_pack(tmp_path / "p.npz", world, trainval=[], test_seen=None, test_unseen=None)
    assert import_dataset(client, name, pack).unseen_classes == 32
    assert [entry.name for entry in client.list_classes(name)] == world.class_names


def test_a_bad_file_creates_nothing(client, name, world, tmp_path):
    with refused("row 799"):
        import_dataset(client, name, world.save(tmp_path / "p.npz", features=changed(world.features, 799, np.inf)))
    assert name not in names(client)


def test_a_refusal_by_the_server_removes_the_new_classifier(client, name, world, tmp_path):
    with refused("'class 31'"):
        import_dataset(client, name, world.save(tmp_path / "p.npz", prototypes=changed(world.prototypes, 31, 1e-30)))
    assert name not in names(client)


def break_off(*_):
    raise OSError("the disk is gone")


def test_a_broken_upload_removes_the_new_classifier(client, name, pack):
    with pytest.raises(OSError, match="disk"):
        import_dataset(client, name, pack, on_progress=break_off)
    assert name not in names(client)


def test_a_broken_upload_leaves_an_existing_classifier_as_it_was(client, imported, world, tmp_path):
    before, pack = state(client, imported), world.save(tmp_path / "p.npz", features=world.features + 1)
    with pytest.raises(OSError, match="disk"):
        import_dataset(client, imported, pack, on_progress=break_off)
    assert state(client, imported) == before


@pytest.mark.parametrize(
    ("other", "code", "message"),
    [
        (make_world(feature_width=9), StatusCode.INVALID_ARGUMENT, "feature_width 24, but the file has 9"),
        (make_world(seed=1, classes=40), StatusCode.ALREADY_EXISTS, "'class 00', with another prototype"),
    ],
)
def test_a_pack_that_contradicts_the_classifier_changes_nothing(client, trained, tmp_path, other, code, message):
    before = state(client, trained)
    with refused(message) as caught:
        import_dataset(client, trained, other.save(tmp_path / "p.npz"))
    assert caught.value.code == code
    assert state(client, trained) == before
