"""A classifier keeps a bounded sample of what it classifies, as unlabelled rows."""

from types import SimpleNamespace

import numpy as np
import pytest

from tests.server import data
from tests.server.harness import Server, refused, until
from tests.server.http.web import Web
from zslapi.v1 import classifiers_pb2
from zslclient.workflows.labelling import apply_labels
from zslserver.serving import traffic as picking

LABEL = data.WORLD.names(data.WORLD.trainval)[0]


def kept(live):
    """The features of each unlabelled sample, by its id."""
    listed = live.samples(split=classifiers_pb2.SPLIT_UNLABELED, with_features=True)
    return {sample.id: sample.features for sample in listed}


def as_set(rows):
    return {row.tobytes() for row in rows}


def stored_bytes(server):
    return b"".join(server.query("SELECT data FROM chunks"))


@pytest.mark.sqlite_only
def test_every_way_to_classify_is_sampled_once_it_is_turned_on_and_repeats_are_not(server, client, live):
    name, rows = live.name, data.noise(7)
    client.classify(name, rows[0])
    assert client.update_classifier(name, traffic_sample_size=100).traffic_sample_size == 100
    client.classify(name, rows[1], labels=[LABEL])
    client.classify(name, rows[[2, 3, 2]], top_k=2)
    list(client.classify_stream(name, [rows[3], rows[4]]))
    assert Web.of(server).classify(name, {"features": rows[5:6].tolist()}).ok
    with refused("INVALID_ARGUMENT"):
        client.classify(name, rows[6] * np.inf)
    until(lambda: rows[5].tobytes() in kept(live).values())
    assert sorted(kept(live).values()) == sorted(as_set(rows[2:6]))

    # A correction labels the row that was kept, and traffic does not come between it and its undoing.
    before = kept(live)
    assert before[client.correct(name, rows[2], LABEL).ids[0]] == rows[2].tobytes()
    client.classify(name, rows[6])
    until(lambda: rows[6].tobytes() in kept(live).values())
    assert client.undo(name).relabeled_count == 1
    assert client.update_classifier(name, traffic_sample_size=0).unlabeled_count == 5
    request = classifiers_pb2.UpdateClassifierRequest(classifier=name, traffic_sample_size=-1)
    with refused("INVALID_ARGUMENT", "traffic_sample_size is -1"):
        server.classifiers.UpdateClassifier(request)


def test_two_servers_keep_one_bound_and_erase_what_they_evict_but_no_labelled_row(server, client, live):
    name, old, new = live.name, data.noise(40), data.noise(400)
    client.update_classifier(name, traffic_sample_size=40)
    client.classify(name, old)
    labelled, *_ = first = until(lambda: kept(live))
    client.label_samples(name, {labelled: LABEL})
    job = live.submit(method="gaussian+harst", pool="unlabeled", settings=data.QUICK_GAUSSIAN | {"harst.rounds": 1})
    # Months later, any new row outranks these.
    server.change("UPDATE traffic_rows SET priority = priority - 30")
    with Server(server.url, workers=0) as second:
        second.client.classify(name, new[:200])
        client.classify(name, new[200:])
        until(lambda: all(set(kept(live).values()) & as_set(half) for half in (new[:200], new[200:])))
    assert len(kept(live)) == client.get_classifier(name).unlabeled_count == 40
    assert set(kept(live).values()) < as_set(new)
    assert client.get_classifier(name).live_version == 1

    server.erase(name)
    live.finish(job)  # on the rows that were there at its submission
    shown = {suggestion.id for suggestion in client.suggest_samples(name, 5).suggestions}
    client.update_classifier(name, traffic_sample_size=5)
    assert kept(live).keys() == shown  # the rows that a person is reviewing go last
    server.erase(name)
    everything = stored_bytes(server)
    assert {row for row in as_set([*old, *new]) if row in everything} == {first[labelled], *kept(live).values()}
    batch = "SELECT id FROM sample_batches WHERE next_position IS NOT NULL AND classifier_id = :id"
    assert (
        len(server.query(f"SELECT position FROM traffic_rows WHERE batch_id = ({batch})", id=server.id_of(name))) == 6
    )

    deleted, features = kept(live).popitem()
    client.delete_samples(name, [deleted])
    server.erase(name)
    assert features not in stored_bytes(server)
    client.update_classifier(name, traffic_sample_size=4)
    assert len(kept(live)) == 4  # an erased row takes no place

    client.delete_classifier(name)
    server.sweep()
    assert first[labelled] not in stored_bytes(server)


@pytest.mark.sqlite_only
def test_a_sheet_labels_the_rows_that_are_still_there(client, live, tmp_path):
    name, sheet = live.name, tmp_path / "sheet.csv"
    client.update_classifier(name, traffic_sample_size=3)
    client.classify(name, data.noise(3))
    ids = list(until(lambda: kept(live)))
    client.update_classifier(name, traffic_sample_size=1)
    (stays,) = kept(live)
    gone = [sample_id for sample_id in ids if sample_id != stays]
    with refused("NOT_FOUND", "no longer holds"):
        client.label_samples(name, dict.fromkeys(gone, LABEL))
    with refused("NOT_FOUND", r"changes[2].id"):  # it was never there, so it is a slip
        client.label_samples(name, dict.fromkeys([gone[0], stays, stays + "99"], LABEL))

    sheet.write_text("id,label,current_label\n" + "".join(f"{sample_id},{LABEL},{LABEL}\n" for sample_id in ids))
    labels, _, done = apply_labels(client, name, sheet, None)
    assert (labels, done.skipped_ids, kept(live)) == ({stays: LABEL}, gone, {})
    assert gone[0] in done.warnings[0]
    assert client.undo(name).relabeled_count == 1


@pytest.mark.sqlite_only
def test_calls_do_not_wait_for_a_locked_database(server, client, live):
    rows = data.noise(3)
    client.update_classifier(live.name, traffic_sample_size=10)
    with server.database.write() as session:
        session.connection()  # takes SQLite's one lock
        for row in rows:
            client.with_timeout(20).classify(live.name, row)
        assert not kept(live)
    until(lambda: set(kept(live).values()) == as_set(rows))


def test_the_picker_favours_recent_rows_and_holds_only_so_many(monkeypatch):
    picker, rows = picking.TrafficPicker(), np.zeros((20_000, 1), np.float32)
    picker._random = np.random.default_rng(0)
    served = SimpleNamespace(classifier_id=1, tuned=None)
    for week in range(2):
        monkeypatch.setattr(picking.time, "time", lambda week=week: week * 7 * 24 * 3600)
        picker.offer(served, rows, rows)
    old, new = (piece.priorities for piece in picker.take()[1])
    least = np.sort([*old, *new])[-1000]
    assert (new >= least).sum() / (old >= least).sum() == pytest.approx(np.e, rel=0.2)
    for _ in range(10):
        picker.offer(served, rows, rows)
    assert len(rows) < sum(len(piece.priorities) for piece in picker.take()[1]) < 4 * len(rows)
