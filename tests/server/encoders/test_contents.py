"""A sample keeps its text or image, until it is deleted."""

import io
import uuid
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image
from sqlalchemy import make_url

from tests.server import data, raw
from tests.server.calls import Calls
from tests.server.harness import refused, until
from zslapi.limits import STORED_IMAGE_SIDE
from zslapi.v1 import classifiers_pb2 as pb
from zslclient import ClassChange
from zslserver.service.samples.listing import SampleFilter, list_samples
from zslserver.store.samples import searching


@pytest.fixture
def name(server):
    name = data.new_name()
    server.client.create_classifier(name, encoder=raw.text_encoder(server))
    server.client.register_classes(name, raw.TOPICS)
    return name


def texts_of(client, name):
    return {sample.id: sample.text for sample in client.list_samples(name, with_content=True)}


def stored(server, name):
    query = "SELECT data FROM sample_contents JOIN sample_batches ON id = batch_id WHERE classifier_id = :id"
    return sorted(bytes(content).decode() for content in server.query(query, id=server.id_of(name)))


def test_texts_come_back_as_they_were_sent(client, name):
    texts = {"a": " two\r\nlines ", "b": "nul \0 and 🦉 '); --", "c": "word " * 30_000}
    client.upload_texts(name, texts.values(), ["login"] * 3, ids=texts)
    client.change_classes(name, [ClassChange("billing", example_texts=["an example"], example_ids=["d"])])
    client.label_samples(name, {"a": "delivery"})
    client.remove_classes(name, ["login"], merge_into="billing")
    assert texts_of(client, name) == texts | {"d": "an example"}
    assert [sample.text for sample in client.list_samples(name)] == [""] * 4


@pytest.mark.sqlite_only
def test_pages_of_long_texts_are_short(server, client, name):
    texts = [f"{number}" + " " * 190_000 for number in range(8)]
    client.upload_texts(name, texts)
    assert len(server.classifiers.ListSamples(pb.ListSamplesRequest(classifier=name, with_content=True)).samples) == 5
    assert list(texts_of(client, name).values()) == texts


def test_an_image_is_kept_at_a_bounded_size(server, client, image_classifier):
    name = data.new_name()
    client.create_classifier(name, encoder=client.get_classifier(image_classifier).encoder)
    client.upload_images(name, [raw.picture("red", size=(2 * STORED_IMAGE_SIDE, 100))])
    (sample,) = client.list_samples(name, with_content=True)
    assert Image.open(io.BytesIO(sample.image)).size == (STORED_IMAGE_SIDE, 50)
    assert client.classify_images(image_classifier, [sample.image]).labels[0, 0] == "red"


def test_a_search_finds_texts_and_ids_in_any_case_across_pages(server, client, name, monkeypatch):
    texts = ["an ÉCLAIR", "replaced éclair", "none", "two e\u0301clairs", "deleted éclair", "100% sure"]
    client.upload_texts(name, texts, ids=list("abcdef"))
    client.upload_texts(name, ["nothing", "nor here"], ids=["b", "my_éclair"])
    client.delete_samples(name, ["e"])
    for search, ids in {"Éclair": ["a", "d", "my_éclair"], "my é": ["my_éclair"], "%": ["f"], "\0": []}.items():
        assert [sample.id for sample in client.list_samples(name, search=search)] == ids
    assert [sample.text for sample in Calls(server, name).samples(search="no", page_size=1, with_content=True)] == [
        "none",
        "nothing",
        "nor here",
    ]
    monkeypatch.setattr(searching, "_MOST_ROWS", 2)
    backend, wanted = SimpleNamespace(database=server.database), SampleFilter(None, "", False, False, "here")
    pages = [list_samples(backend, name, wanted, 0, "")]
    while pages[-1].next_token:
        pages.append(list_samples(backend, name, wanted, 0, pages[-1].next_token))
    assert [len(page.items) for page in pages] == [0, 0, 1]


def test_deleted_replaced_and_refused_texts_are_erased(server, client, name):
    client.upload_texts(name, ["deleted", "replaced", "by a vector", "kept"], ids=["a", "b", "c", "d"])
    client.delete_samples(name, ["a"])
    assert "deleted" not in stored(server, name)
    client.upload_texts(name, ["new"], ids=["b"])
    client.upload_samples(name, data.noise(1, 384), ids=["c"])
    with refused("NOT_FOUND", "no such class"):
        client.upload_texts(name, ["refused"], ["no such class"])
    server.change("UPDATE undo_steps SET ended_at = '2000-01-01' WHERE classifier_id = :id", id=server.id_of(name))
    server.erase(name)
    assert stored(server, name) == ["kept", "new"]
    assert texts_of(client, name) == {"b": "new", "c": "", "d": "kept"}
    with refused("FAILED_PRECONDITION", "last 7 days"):
        client.undo(name)


def test_a_replaced_text_is_kept_for_an_undo_unless_its_sample_is_deleted(server, client, name):
    client.upload_texts(name, ["old", "old secret"], ids=["a", "b"])
    client.upload_texts(name, ["mistake", "new secret"], ids=["a", "b"])
    client.delete_samples(name, ["b"])
    assert stored(server, name) == ["mistake", "old"]
    server.erase(name)
    client.undo(name)
    server.erase(name)
    assert (texts_of(client, name), stored(server, name)) == ({"a": "old"}, ["old"])
    client.upload_texts(name, ["new"], ids=["a"])
    server.change("UPDATE undo_steps SET ended_at = '2000-01-01' WHERE classifier_id = :id", id=server.id_of(name))
    server.erase(name)
    assert stored(server, name) == ["new"]


@pytest.mark.sqlite_only
def test_what_is_deleted_is_in_none_of_the_files(server, client, name):
    def is_on_disk(secret):
        return any(
            secret.encode() in file.read_bytes() for file in Path(make_url(server.url).database).parent.iterdir()
        )

    first, second, description = (uuid.uuid4().hex for _ in range(3))
    client.upload_texts(name, [first, second], ids=["a", "b"])
    client.register_classes(name, {"secret": description})
    assert all(map(is_on_disk, (first, second, description)))
    client.delete_samples(name, ["a"])
    until(lambda: server.sweep() and not is_on_disk(first))
    assert is_on_disk(second)
    client.delete_classifier(name)
    until(lambda: server.sweep() and not (is_on_disk(second) or is_on_disk(description)))


def test_a_classifier_can_opt_out(server, client):
    name = raw.live(server, raw.text_encoder(server), raw.TOPICS, discard_content=True)
    client.upload_texts(name, ["private"])
    client.change_classes(name, [ClassChange("login", example_texts=["private too"])])
    assert (stored(server, name), [entry.descriptions for entry in client.list_classes(name)]) == ([], [[], [], []])
    assert client.classify_texts(name, raw.TEXTS.values()).labels[:, 0].tolist() == list(raw.TEXTS)
