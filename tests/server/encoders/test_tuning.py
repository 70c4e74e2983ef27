"""A tuned version reads everything with its own encoder. What it must answer is worked out here with the library."""

import shutil
import tempfile
from collections import Counter
from pathlib import Path
from unittest.mock import patch
from urllib.parse import quote

import numpy as np
import pytest
import tritonclient.grpc as triton

from tests.client.command import Zsl
from tests.encoders.text_models import WIDTH, make_network, make_onnx_copy, make_sentence_model
from tests.server import data, letters
from tests.server.calls import Calls
from tests.server.harness import refused, until
from tests.server.http.web import Web
from tests.server.letters import SEEN, TEST, TUNING
from zslapi.names import NONE_OF_THESE
from zslclient import ClassChange, compare_versions, encode_samples
from zslencoders.encoder import Encoder, prototype_of
from zslengine import TrainingCancelledError, rank_by_similarity
from zslengine.evaluation.pools import rank_by_frequency
from zslengine.evaluation.suggestions import suggest
from zslserver.serving.budget import Budget
from zslserver.serving.registry import Registry
from zslserver.store import classifiers
from zslserver.store.models import loading, tunings, versions
from zslserver.store.training import jobs

TEXTS = TEST[0][::2]
VECTOR = np.ones((1, WIDTH), np.float32)


class Tuned:
    """A version's exported encoder, and its stored model."""

    def __init__(self, server, name, number):
        self.name, self.number = name, number
        with tempfile.TemporaryDirectory() as folder:
            server.client.export_onnx(name, Path(folder, "export.zip"), version=number, with_encoder=True)
            shutil.unpack_archive(Path(folder, "export.zip"), folder)
            self.encoder, self.graph = Encoder(Path(folder, "encoder")), Path(folder, "classifier.onnx").read_bytes()
        with server.database.read() as session:
            self.model = loading.load(session, versions.get(session, classifiers.named(session, name), number)).model

    def vectors(self, texts):
        return self.encoder.encode_texts(texts).vectors

    def prototype(self, *descriptions):
        return prototype_of(self.encoder.encode_descriptions(descriptions).vectors)

    def expected(self, model=None):
        model = model or self.model
        return dict(zip(model.classes.names, model.predict_proba(self.vectors(TEXTS)).T, strict=True))


def answers(client, name, **options):
    result = client.classify_texts(name, TEXTS, top_k=100, **options)
    return {label: result.probabilities[result.labels == label] for label in result.labels[0]}


def run_to_the_first_checkpoint(server, job):
    record_checkpoint = jobs.record_checkpoint

    def save_and_stop(session, *arguments):
        record_checkpoint(session, *arguments)
        session.commit()
        raise TrainingCancelledError

    with patch.object(jobs, "record_checkpoint", save_and_stop), pytest.raises(TrainingCancelledError):
        server.run_job(job.id)


@pytest.fixture(scope="module")
def model_folder(tmp_path_factory):
    return make_sentence_model(tmp_path_factory.mktemp("letters"))


@pytest.fixture(scope="module")
def encoder(shared_server, model_folder):
    with shared_server.preparing():
        return f"text:{shared_server.client.prepare_encoder('text', model_folder).model}"


@pytest.fixture
def name(client, encoder):
    return letters.fill(client, encoder)


@pytest.fixture(scope="module")
def shared(shared_server, encoder):
    """Version 1 is plain, and version 2 is tuned."""
    name = letters.fill(shared_server.client, encoder)
    shared_server.train(name)
    shared_server.train(name, **TUNING)
    return Tuned(shared_server, name, 2)


@pytest.fixture
def tuned(client, shared):
    """A test may change its classes and add samples, since it is put back."""
    before = {sample.id for sample in client.list_samples(shared.name)}
    yield shared
    if added := [sample.id for sample in client.list_samples(shared.name) if sample.id not in before]:
        client.delete_samples(shared.name, added)
    client.roll_back_version(shared.name, 2)


@pytest.mark.sqlite_only
def test_a_tuned_version_takes_corrections_and_stores_traffic_as_its_classifier_encodes_it(server, client, tuned):
    name, text = tuned.name, "abc cab bca abc"
    client.update_classifier(name, traffic_sample_size=10)
    assert client.classify_texts(name, [text]).labels[0, 0] != "def"
    query = "SELECT position FROM traffic_rows JOIN sample_batches ON id = batch_id WHERE classifier_id = :id"
    until(lambda: server.query(query, id=server.id_of(name)))
    client.update_classifier(name, traffic_sample_size=0)
    picked = Calls(server, name).samples(with_features=True, with_content=True)[-1]
    assert picked.text == text
    np.testing.assert_allclose(
        np.frombuffer(picked.features, "<f4"), encode_samples(client.get_classifier(name), [text])[0], atol=1e-3
    )
    client.label_samples(name, {picked.id: "def"})
    assert client.classify_texts(name, [text, "ABC cab bac abc!"]).labels.tolist() == [["def"]] * 2


def test_a_tuned_version_answers_with_its_own_encoder(client, tuned):
    assert [client.get_version(tuned.name, number).tuned for number in (1, 2)] == [False, True]
    assert [version.tuned for version in client.list_versions(tuned.name)[-2:]] == [True, False]
    assert tuned.encoder.digest != client.get_classifier(tuned.name).sample_encoder_digest
    stored = encode_samples(client.get_classifier(tuned.name), TEST[0])
    assert np.abs(stored - tuned.vectors(TEST[0])).max() > 0.01  # or these tests could not tell the encoders apart
    assert np.allclose(tuned.model.classes.prototypes[0], tuned.prototype("abc", "cab"), atol=1e-4)
    assert np.allclose(tuned.model.classes.prototypes[-1], tuned.prototype("vwx"), atol=1e-4)

    data.assert_same_answers(answers(client, tuned.name), tuned.expected())
    data.assert_same_answers(answers(client, tuned.name, on_progress=lambda *_: None), tuned.expected())  # a stream
    assert len(client.classify_texts(tuned.name, []).labels) == 0
    assert client.classify(tuned.name, stored, version=1).version == 1

    metadata, names, table = data.run_export(tuned.graph, tuned.vectors(TEXTS))
    assert metadata["encoder"].startswith("tuned from text:")
    data.assert_same_answers(dict(zip(names, table.T, strict=True)), tuned.expected())


@pytest.mark.sqlite_only
def test_so_does_every_other_route(server, tuned, monkeypatch):
    web, expected = Web.of(server), tuned.expected()
    best = max(column[0] for column in expected.values())
    for count in (1, 100):  # few texts are classified on the event loop, and many on a thread
        reply = web.classify(tuned.name, {"texts": [TEXTS[0]] * count}).ok
        assert reply["results"][0]["probability"] == pytest.approx(best, abs=2e-4)
    scores = web.post(f"/models/{quote(tuned.name, safe='')}", {"inputs": TEXTS[0]}).ok[0]
    assert {score["label"]: score["score"] for score in scores} == pytest.approx(
        {label: column[0] for label, column in expected.items()}, abs=2e-4
    )
    monkeypatch.setenv("no_grpc_proxy", "127.0.0.1")
    with triton.InferenceServerClient(server.address) as opened:
        assert [tensor.name for tensor in opened.get_model_metadata(tuned.name).inputs] == ["texts"]
        texts = triton.InferInput("texts", [len(TEXTS)], "BYTES").set_data_from_numpy(np.array(TEXTS, object))
        table = opened.infer(tuned.name, [texts]).as_numpy("probabilities")
    assert np.allclose(table.T, list(expected.values()), atol=2e-4)


@pytest.mark.sqlite_only
def test_vectors_are_refused(server, client, tuned, tmp_path):
    before = client.get_classifier(tuned.name)
    for options in ({}, {"labels": ["abc", "ABC"]}, {"on_progress": lambda *_: None}):
        with refused("FAILED_PRECONDITION", "tuned encoder", "send the texts"):
            client.classify(tuned.name, VECTOR, **options)
    Web.of(server).classify(tuned.name, {"features": VECTOR.tolist()}).refused(400, "failed_precondition", "tuned")
    with refused("FAILED_PRECONDITION", "class 'new' came as a prototype", "description"):
        client.register_classes(tuned.name, {"new": VECTOR[0]})
    with refused("FAILED_PRECONDITION", "examples of class 'stu' came as vectors"):
        client.change_classes(tuned.name, [ClassChange("stu", examples=VECTOR)])
    with refused("FAILED_PRECONDITION", "--with-encoder"):
        client.export_onnx(tuned.name, tmp_path / "alone.onnx")
    assert client.get_classifier(tuned.name) == before

    client.upload_samples(tuned.name, VECTOR, ["abc"], split="test")  # it is the classifier's, for any version
    with refused("FAILED_PRECONDITION", "came as vectors"):
        client.evaluate(tuned.name)
    assert client.evaluate(tuned.name, 1).metrics.rows == len(TEST[0]) + 1


def test_new_classes_and_examples_count_at_once(server, client, tuned):
    name, examples = tuned.name, letters.texts("ABC", 3)
    model = tuned.model.with_classes({"ABC": tuned.prototype("ABC")})
    for_one_call = answers(client, name, labels=model.classes.names)
    client.register_classes(name, ["ABC"])
    data.assert_same_answers(answers(client, name), tuned.expected(model))
    data.assert_same_answers(for_one_call, tuned.expected(model))

    client.change_classes(name, [ClassChange("ABC", example_texts=examples[:2])])
    client.upload_texts(name, examples[2:], ids=["late"])
    client.label_samples(name, {"late": "ABC"})
    data.assert_same_answers(
        answers(client, name), tuned.expected(model.with_examples({"ABC": tuned.vectors(examples)}))
    )

    client.change_classes(name, [ClassChange("def", descriptions=["fed"]), ClassChange("stu", new_name="renamed")])
    prototypes = Tuned(server, name, 0).model.classes.prototypes
    assert np.allclose(prototypes[[1, 6]], [tuned.prototype("fed"), tuned.prototype("stu")], atol=1e-4)


@pytest.mark.sqlite_only
def test_the_rows_that_a_new_class_takes_are_found_with_its_encoder(client, tuned):
    examples = letters.texts("stu", 3, seed=2) * 20  # the test samples of that class
    model = tuned.model.with_classes({"new": tuned.prototype("stu")}).with_examples({"new": tuned.vectors(examples)})
    answered = model.predict(tuned.vectors(letters.TRAIN[0] + TEST[0]))
    expected = Counter(label for label, best in zip(letters.TRAIN[1] + TEST[1], answered, strict=True) if best == "new")
    taken = client.change_classes(
        tuned.name, [ClassChange("new", create=True, descriptions=["stu"], example_texts=examples)]
    ).taken
    assert expected
    assert (taken.rows, {entry.name: entry.taken for entry in taken.shares}) == (len(answered), expected)


def test_promoting_and_rolling_back_take_along_what_changed_meanwhile(server, client, tuned):
    name, examples = tuned.name, letters.texts("stu", 4, seed=9)
    client.promote_version(name, 1)
    client.register_classes(name, {"ABC": [], "new": ["DEF", "FED"]})
    client.rename_class(name, "ABC", "still by its first name")
    client.change_classes(name, [ClassChange("stu", example_texts=examples)])
    plain = answers(client, name)
    assert not client.get_version(name).tuned

    promoted = client.promote_version(name, 2)
    added = {"still by its first name": tuned.prototype("ABC"), "new": tuned.prototype("DEF", "FED")}
    model = tuned.model.with_classes(added).with_examples({"stu": tuned.vectors(examples)})
    data.assert_same_answers(answers(client, name), tuned.expected(model))
    client.promote_version(name, 1)
    data.assert_same_answers(answers(client, name), plain)
    data.assert_same_answers(answers(client, name, version=promoted), tuned.expected(model))

    client.register_classes(name, {"a vector": VECTOR[0]})
    with refused("FAILED_PRECONDITION", "class 'a vector' came as a prototype"):
        client.promote_version(name, 2)
    client.roll_back_version(name, promoted)
    data.assert_same_answers(answers(client, name), tuned.expected(model))
    assert np.allclose(Tuned(server, name, 0).model.classes.prototypes, model.classes.prototypes, atol=1e-4)


@pytest.mark.sqlite_only
def test_stored_samples_are_measured_with_its_encoder(client, tuned):
    name, model, later = tuned.name, tuned.model, letters.labelled(SEEN, 4, seed=7)
    right = np.array(model.predict(tuned.vectors(TEST[0] + later[0]))) == TEST[1] + later[1]
    assert client.get_version(name, 2).metrics.accuracy == pytest.approx(100 * right[: len(TEST[0])].mean())
    client.upload_texts(name, *later, split="test")
    assert client.evaluate(name).metrics.accuracy == pytest.approx(100 * right.mean())

    pool = client.list_samples(name, split="unlabeled", with_content=True)
    rows = tuned.vectors([sample.text for sample in pool])
    rankings = {
        "ss": rank_by_similarity(model.classes.names, model.classes.prototypes, model.classes.seen),
        "cf": rank_by_frequency(model, rows, False, normalised=False),
    }
    for metric, expected in rankings.items():
        found = client.get_hardness(name, metric=metric).ranking.classes
        assert [entry.score for entry in found] == pytest.approx([entry.score for entry in expected.classes], abs=1e-4)
    picks = {pool[pick.row].id: pick.guesses[0][1] for pick in suggest(model, rows, False, 5)}
    found = {entry.id: entry.probability for entry in client.suggest_samples(name, 5).suggestions}
    assert found == pytest.approx(picks, abs=2e-4)
    assert len(client.list_mistakes(name)) == (~right).sum()
    assert set(client.discover_groups(name).groups[0].ids) <= {sample.id for sample in pool}


def vectors_of(server, job):
    with server.database.read() as session:
        return tunings.vectors(session, server.query("SELECT id FROM models WHERE job_id = :job", job=job.id)[0])


def test_a_job_follows_changes_and_its_encoder_goes_with_its_versions(server, client, name, caplog):
    server.train(name)
    job = client.submit_job(name, **TUNING, pool="unlabeled")
    run_to_the_first_checkpoint(server, job)
    client.delete_samples(name, ["train 0", client.list_samples(name, split="test")[0].id])  # their texts are erased
    client.register_classes(name, ["ABC"])
    server.run_job(job.id)
    version = client.wait_for_job(name, job.id)
    assert (version.tuned, version.metrics.rows) == (True, len(TEST[0]) - 1)
    assert "starts over" in caplog.text
    tuned = Tuned(server, name, version.number)
    assert np.allclose(tuned.model.classes.prototypes[-1], tuned.prototype("ABC"), atol=1e-4)

    of_job = "FROM tunings JOIN models ON id = model_id WHERE job_id = :job"
    blob_ids = [server.query(f"SELECT {kind}_blob_id {of_job}", job=job.id)[0] for kind in ("encoder", "vectors")]
    before = set(vectors_of(server, job))
    server.erase(name)
    assert set(vectors_of(server, job)) == before  # since it never read the deleted texts
    client.delete_samples(name, [client.list_samples(name, split="test")[0].id])
    server.erase(name)
    assert len(before - set(vectors_of(server, job))) == 1
    assert blob_ids[1] not in server.query("SELECT id FROM blobs")
    blob_ids[1:] = server.query(f"SELECT vectors_blob_id {of_job}", job=job.id)
    client.promote_version(name, 1)
    server.sweep()
    assert Registry(server.database, Budget(1 << 30)).get(name).tuned is None
    data.assert_same_answers(answers(client, name, version=version.number), tuned.expected())
    client.prune_versions(name, 1)
    server.sweep()
    assert set(blob_ids).isdisjoint(server.query("SELECT id FROM blobs"))


@pytest.mark.sqlite_only
def test_an_interrupted_job_resumes_to_the_same_encoder(server, client, tuned):
    job = client.submit_job(tuned.name, **TUNING, unpromoted=True)
    run_to_the_first_checkpoint(server, job)
    before = Counter((step.stage, step.step) for step in next(client.watch_job(tuned.name, job.id))[1])
    server.run_job(job.id)
    ended, steps = next(client.watch_job(tuned.name, job.id))
    assert (ended.attempts, steps[-1].fraction) == (2, 1)
    assert before and Counter((step.stage, step.step) for step in steps)[next(iter(before))] == 1
    assert Tuned(server, tuned.name, ended.version).encoder.digest == tuned.encoder.digest


@pytest.mark.sqlite_only
def test_a_damaged_encoder_is_never_served(server, client, name):
    server.train(name)
    number = server.train(name, **TUNING, seed=5).number
    server.damage("SELECT max(encoder_blob_id) FROM tunings")
    assert Registry(server.database, Budget(1 << 30)).get(name).number == number - 1
    client.delete_classifier(name)


@pytest.mark.sqlite_only
def test_the_command_tunes_and_says_so(server, client, name, tmp_path):
    zsl = Zsl(server.address, tmp_path)
    flags = [
        "--method=auto+tune",
        "--set=tune.folds=1",
        "--set=tune.epochs=1",
        "--set=tune.require_gain=false",
        "--detach",
    ]
    job_id = zsl.json("train", name, *flags)["id"]
    server.run_job(job_id)
    assert "takes no vectors" in zsl.text("watch", name, job_id)
    assert "auto+tune (tuned)" in zsl.text("versions", name)
    assert zsl.json("classify", name, "--text", TEXTS[0])["version"] == 1


@pytest.mark.sqlite_only
def test_a_job_that_keeps_no_encoder_makes_a_plain_version(server, client, encoder):
    client.create_classifier(name := data.new_name(), encoder=encoder)
    client.register_classes(name, SEEN)
    version = server.train(name, method="auto+tune")
    assert not version.tuned
    assert "left as it is" in version.notes[0]
    assert client.classify(name, VECTOR).version == 1


def test_tuning_is_refused_for_rows_or_classes_without_words(server, client, name):
    def check(*words, **recipe):
        with refused("FAILED_PRECONDITION", *words, "leave out +tune"):
            client.submit_job(name, "auto+tune", **recipe)

    client.register_classes(name, {"a vector": VECTOR[0]})
    check("only a prototype for 'a vector'")
    client.upload_samples(name, VECTOR)
    check("1 of the pool's samples came as vectors", pool="unlabeled")
    client.upload_samples(name, VECTOR, ["abc"], split="test")
    check("1 of the test samples")
    client.upload_samples(name, VECTOR, ["abc"], ids=["train 0"])
    check("1 of the training samples")
    assert client.list_jobs(name) == []


@pytest.mark.sqlite_only
def test_tuning_is_refused_for_other_kinds_of_classifier(server, client, encoder, image_classifier, tuned, tmp_path):
    def created(encoder, **options):
        client.create_classifier(name := data.new_name(), encoder=encoder, **options)
        client.register_classes(name, SEEN)
        return name

    make_onnx_copy(make_network(tmp_path / "source"), tmp_path / "copy")
    with server.preparing():
        copy = client.prepare_encoder("text", tmp_path / "copy").model
    causes = {
        data.fill(client): "are vectors",
        image_classifier: "are images",
        created(encoder, discard_content=True): "discards them",
        created(f"{encoder}; descriptions:{copy}"): "does not encode both alike",
        created(f"text:{copy}"): "cannot be tuned",
    }
    for name, cause in causes.items():
        with refused("FAILED_PRECONDITION", cause, "leave out +tune"):
            client.submit_job(name, "auto+tune")
    with refused("INVALID_ARGUMENT"):
        client.submit_job(tuned.name, from_version=2)


@pytest.mark.sqlite_only
def test_it_is_compared_routed_and_taught_none_of_these_with_its_encoder(server, client, tuned):
    name, texts = tuned.name, ["zzz qqq xxx", "xxx qqq zzz"]
    found = compare_versions(client, name, tuned.number)
    assert found.head_to_head.old_accuracy == pytest.approx(found.old_metrics.accuracy)
    assert client.get_routing(name).curve.rows
    client.upload_texts(name, texts[:1], [NONE_OF_THESE], ids=["none"])
    assert client.classify_texts(name, [texts[1], TEXTS[0]]).rejected.tolist() == [True, False]
    known = Registry(server.database, Budget(1 << 30)).get(name).none_of_these
    np.testing.assert_allclose(known.rows, tuned.vectors(texts[:1]), atol=1e-4)


@pytest.mark.sqlite_only
def test_an_undo_gives_a_tuned_class_its_replaced_examples_back(client, tuned):
    client.change_classes(
        tuned.name, [ClassChange("new", create=True, example_texts=TEXTS[:2], example_ids=["a", "b"])]
    )
    before = answers(client, tuned.name)
    client.change_classes(tuned.name, [ClassChange("new", example_texts=TEXTS[-2:], example_ids=["a", "b"])])
    client.delete_version(tuned.name, client.get_version(tuned.name).number - 1)  # so the record is built again
    assert client.undo(tuned.name).restored_count == 2
    data.assert_same_answers(answers(client, tuned.name), before)
