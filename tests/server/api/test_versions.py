import numpy as np
import pytest

from tests.server import data
from tests.server.calls import Calls
from tests.server.data import ROWS, WORLD
from tests.server.harness import refused
from zslapi.v1 import versions_pb2 as pb
from zslengine.evaluation.hardness import rank_by_similarity

# A database holds every model as opaque bytes, so one recipe is enough on PostgreSQL.
RECIPES = ["gaussian", *(pytest.param(recipe, marks=pytest.mark.sqlite_only) for recipe in ("hars", "paper"))]


@pytest.mark.parametrize("recipe", RECIPES)
def test_metrics_are_those_of_the_served_answers(client, trained, recipe):
    name = trained(recipe)
    metrics = client.get_version(name).metrics
    right = client.classify(name, ROWS).labels[:, 0] == WORLD.names(WORLD.test)
    s, u = (100 * part.mean() for part in np.split(right, [len(WORLD.test_seen)]))  # the classes are of equal size
    expected = (data.unseen_accuracy(client, name), u, s, 2 * u * s / (u + s))
    assert (metrics.t1, metrics.u, metrics.s, metrics.h) == pytest.approx(expected)
    assert metrics.t1 > 35  # chance is 12.5
    assert [(score.name, score.seen, score.rows) for score in metrics.classes] == [
        (class_name, seen, 5 if seen else 25) for class_name, seen in zip(WORLD.class_names, WORLD.seen, strict=True)
    ]
    evaluation = client.evaluate(name)
    assert (evaluation.version, evaluation.metrics) == (1, metrics)
    assert client.list_versions(name)[0].metrics.classes == []


def test_each_reply_names_its_version_and_an_old_one_never_changes(server, client, tmp_path):
    name = data.fill(client, WORLD.seen)
    server.train(name)

    def facts(version):
        assert client.export_onnx(name, tmp_path / "model.onnx", version=version) == (version or 2)
        evaluation, hardness = client.evaluate(name, version), client.get_hardness(name, version)
        assert evaluation.version == hardness.version == client.get_version(name, version).number == (version or 2)
        return evaluation, hardness, client.list_classes(name, version=version), (tmp_path / "model.onnx").read_bytes()

    before = facts(1)
    client.register_classes(name, WORLD.classes(~WORLD.seen))
    client.upload_samples(name, WORLD.features[WORLD.test_unseen], WORLD.names(WORLD.test_unseen), split="test")
    assert facts(1) == before
    live = facts(0)
    assert live == facts(2)
    assert live[0].metrics.t1 == pytest.approx(data.unseen_accuracy(client, name))


@pytest.mark.parametrize("number", [2, -1, 2**63 - 1])
def test_an_unknown_version_is_not_found(server, client, trained, number):
    for call in (client.get_version, client.evaluate, client.get_hardness, client.list_classes):
        with refused("NOT_FOUND", f"version is {number}"):
            call(trained(), version=number)
    with refused("NOT_FOUND", f"version is {number}"):
        list(Calls(server, trained()).ask("ExportVersion", version=number))
    with refused("NOT_FOUND", f"version is {number}"):
        Calls(server, trained()).classify(ROWS, version=number)


def test_hardness_is_the_same_before_training_and_after(client, trained):
    ranked = rank_by_similarity(WORLD.class_names, WORLD.prototypes, WORLD.seen).classes
    expected = [vars(entry) | {"confusers": list(entry.confusers)} for entry in ranked]
    before, after = client.get_hardness(data.fill(client)), client.get_hardness(trained("hars"))
    assert (before.version, before.training_rankings, after.version) == (0, [], 1)
    for ranking in (before.ranking, after.ranking):
        assert (ranking.metric, [vars(entry) for entry in ranking.classes]) == ("ss", expected)
    (stored,) = after.training_rankings
    assert [vars(entry) for entry in stored.classes] == [entry | {"confusers": []} for entry in expected]
    assert client.get_hardness(client.create_classifier(data.new_name(), 3, 2).name).ranking.classes == []


@pytest.mark.parametrize("scope", ["all", "unseen", WORLD.class_names[5::-1]], ids=["all", "unseen", "names"])
@pytest.mark.parametrize("recipe", RECIPES)
def test_the_export_equals_the_server(client, trained, tmp_path, recipe, scope):
    name, path = trained(recipe), tmp_path / "model.onnx"
    client.export_onnx(name, path, scope=scope)
    metadata, class_names, exported = data.run_export(path.read_bytes(), ROWS)
    assert metadata.items() >= {"classifier": name, "version": "1", "encoder": "an encoder"}.items()
    np.testing.assert_allclose(exported, data.probabilities(client, name, ROWS, class_names, scope), atol=1e-4)


@pytest.mark.sqlite_only
def test_a_large_export_comes_in_pieces(server):
    client, width = server.client, 512
    name, rows = client.create_classifier(data.new_name(), width, 4).name, data.noise(40, width)
    client.register_classes(name, {f"seen {index}": row for index, row in enumerate(data.noise(4, 4))})
    client.upload_samples(name, rows, [f"seen {index % 4}" for index in range(40)])
    server.train(name)
    client.register_classes(name, {f"new {index}": row for index, row in enumerate(data.noise(8200, 4))})

    pieces = list(server.versions.ExportVersion(pb.ExportVersionRequest(classifier=name)))
    content = b"".join(piece.data for piece in pieces)
    assert len(content) > 16 << 20  # large enough to be built in a child process
    assert max(piece.ByteSize() for piece in pieces) < 4 << 20  # gRPC's default limit
    assert {(piece.version, piece.size) for piece in pieces} == {(2, len(content))}
    _, class_names, exported = data.run_export(content, rows[:3])
    np.testing.assert_allclose(exported, data.probabilities(client, name, rows[:3], class_names), atol=1e-4)

    server.damage("SELECT core_blob_id FROM models WHERE classifier_id = :id", id=server.id_of(name))
    with refused("DATA_LOSS", "damaged"):
        list(server.versions.ExportVersion(pb.ExportVersionRequest(classifier=name)))
