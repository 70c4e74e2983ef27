"""A correction takes effect at once, for that row and its near copies, and follows the sample that holds it."""

import numpy as np
import pytest

from tests.server import data
from tests.server.harness import Server, refused, until
from tests.server.http.web import Web
from zslapi.limits import MOST_CORRECTIONS_A_CALL
from zslapi.names import NONE_OF_THESE

WORLD = data.WORLD
SEEN = [name for name, seen in zip(WORLD.class_names, WORLD.seen, strict=True) if seen]
ROW = WORLD.features[WORLD.test_seen[0]] * 1.01  # it is not stored
RIGHT = WORLD.names(WORLD.test_seen)[0]
OTHER, THIRD = [name for name in SEEN if name != RIGHT][:2]
NEAR = ROW * 1.02


def best(client, name, row=ROW, **options):
    result = client.classify(name, row, **options)
    return NONE_OF_THESE if result.rejected[0] else result.labels[0, 0]


def test_a_correction_holds_at_once_and_outlasts_training_a_rollback_and_the_server(server, client, live):
    name, before = live.name, client.classify(live.name, data.ROWS)
    assert best(client, name) == RIGHT
    with Server(server.url, workers=0) as second:
        assert client.correct(name, ROW, OTHER).version == 1
        assert best(client, name) == best(client, name, NEAR) == OTHER
        until(lambda: best(second.client, name) == OTHER)
        after = client.classify(name, data.ROWS)
        assert np.flatnonzero(after.corrected).tolist() == np.flatnonzero(after.labels != before.labels).tolist()
        assert after.corrected.sum() == 1  # the test row that it was made from
        assert client.evaluate(name).metrics == client.get_version(name).metrics

        live.train()
        assert best(client, name) == OTHER
        assert best(client, name, version=1) == RIGHT
        client.roll_back_version(name, 1)
        assert best(client, name) == best(second.client, name, min_version=3) == OTHER


@pytest.mark.sqlite_only
def test_a_correction_follows_its_sample(client, live):
    name = live.name
    (sample_id,) = client.correct(name, ROW, OTHER).ids
    assert client.correct(name, [ROW, ROW], THIRD).ids == [sample_id, sample_id]
    assert best(client, name) == THIRD
    client.undo(name)
    assert best(client, name) == OTHER
    assert [sample.id for sample in client.list_samples(name) if sample.is_correction] == [sample_id]
    client.undo(name)
    assert best(client, name) == RIGHT
    assert client.correct(name, ROW, THIRD).ids == [sample_id]
    client.remove_classes(name, [THIRD], merge_into=OTHER)
    client.rename_class(name, OTHER, "renamed")
    assert best(client, name) == "renamed"
    client.remove_classes(name, ["renamed"])
    assert best(client, name) == RIGHT
    client.label_samples(name, {sample_id: NONE_OF_THESE})
    assert best(client, name) == best(client, name, NEAR, top_k=3) == NONE_OF_THESE
    client.unlabel_samples(name, [sample_id])
    assert client.classify(name, ROW).corrected is None
    client.label_samples(name, {sample_id: SEEN[-1]})
    assert best(client, name) == SEEN[-1]
    client.delete_samples(name, [sample_id])
    assert best(client, name) == RIGHT


@pytest.mark.sqlite_only
def test_only_a_small_upload_to_a_guarded_classifier_corrects(client, live):
    name, many = live.name, MOST_CORRECTIONS_A_CALL + 1
    client.upload_samples(name, ROW, [OTHER])
    client.add_examples(name, THIRD, ROW)
    assert client.classify(name, ROW).corrected is None
    client.update_classifier(name, guarded=True)
    client.upload_samples(name, np.tile(ROW, (many, 1)), [OTHER] * many)
    client.upload_samples(name, ROW, [OTHER], split="test")
    assert best(client, name) == RIGHT
    client.upload_samples(name, ROW, [OTHER], ids=["a"])
    assert best(client, name) == OTHER
    client.add_examples(name, THIRD, ROW, ids=["b"])
    assert best(client, name) == THIRD  # the newer of two
    client.upload_samples(name, ROW, ids=["b"])
    assert best(client, name) == OTHER
    client.undo(name)
    assert best(client, name) == THIRD


def test_a_corrected_test_row_is_not_trained_on_and_not_counted_as_right(client, live):
    name, counts = live.name, client.get_classifier(live.name)
    row, before = WORLD.features[WORLD.test_seen[0]], client.evaluate(name).metrics
    client.correct(name, row, OTHER)
    assert best(client, name, row) == OTHER
    assert client.get_classifier(name) == counts
    assert client.evaluate(name).metrics.s < before.s


@pytest.mark.sqlite_only
def test_probabilities_scopes_and_thresholds_keep_their_meaning(client, live):
    name, rows = live.name, np.stack([ROW, NEAR * 1.02, data.ROWS[-1]])
    before = client.classify(name, rows, top_k=1000)
    client.correct(name, ROW, OTHER)
    after = client.classify(name, rows, top_k=1000)
    np.testing.assert_allclose(after.probabilities.sum(1), 1, atol=1e-5)
    np.testing.assert_allclose(after.probabilities[:2, 0], [0.99, 0.9], atol=1e-6)
    assert [*after.labels[0]] == [OTHER, *(label for label in before.labels[0] if label != OTHER)]
    assert np.array_equal(after.probabilities[2], before.probabilities[2])
    assert client.classify(name, rows, top_k=2).labels.tolist() == after.labels[:, :2].tolist()

    assert best(client, name, scope=[RIGHT, THIRD]) == best(client, name, labels=[RIGHT, THIRD]) == RIGHT
    assert best(client, name, scope=[RIGHT, OTHER]) == best(client, name, labels=[RIGHT, OTHER]) == OTHER
    assert client.classify(name, rows[:2], min_probability=0.95).rejected.tolist() == [False, True]


@pytest.mark.sqlite_only
def test_a_bad_correction_is_refused_whole_and_a_retry_takes_effect_once(client, live):
    name, before = live.name, live.state()
    with refused("NOT_FOUND", "labels[1]", "not a class"):
        client.correct(name, [ROW, NEAR], [OTHER, "nothing"])
    with refused("INVALID_ARGUMENT", "labels has 1 labels; give 2"):
        client.correct(name, [ROW, NEAR], [OTHER])
    with refused("INVALID_ARGUMENT", "rows 0 and 1 are the same"):
        client.correct(name, [ROW, ROW], [OTHER, THIRD])
    with refused("INVALID_ARGUMENT", "features"):
        client.correct(name, ROW * np.nan, OTHER)
    with refused("RESOURCE_EXHAUSTED", f"at most {MOST_CORRECTIONS_A_CALL}"):
        client.correct(name, data.noise(MOST_CORRECTIONS_A_CALL + 1), OTHER)
    assert live.state() == before

    request_id = data.new_name()
    first = client.correct(name, ROW, OTHER, request_id=request_id)
    client.correct(name, ROW, THIRD)
    assert client.correct(name, ROW, OTHER, request_id=request_id) == first
    assert best(client, name) == THIRD


@pytest.mark.sqlite_only
def test_http_marks_only_the_corrected_rows(server, client, live):
    client.correct(live.name, ROW, OTHER)
    marked, plain = Web.of(server).classify(live.name, {"features": [ROW.tolist(), (-ROW).tolist()]}).json["results"]
    assert (marked["label"], marked["corrected"]) == (OTHER, True)
    assert "corrected" not in plain
