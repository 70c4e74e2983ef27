"""Corrections and the sample of traffic, with texts and images."""

import base64
import io

import pytest
from PIL import Image

from tests.client.command import Zsl
from tests.encoders.tiny_models import COLOURS
from tests.server import raw
from tests.server.harness import until
from tests.server.http.web import Web, labels_of

TEXT, OTHERS = "I was charged twice for my order", ["I was charged twice", raw.TEXTS["delivery"]]
COPIES = [TEXT, TEXT.upper() + "!", "I was chraged twice for my order", f"Hello, {TEXT} please"]


def unlabelled(client, name):
    return client.list_samples(name, split="unlabeled", with_content=True)


def test_a_text_is_corrected_by_the_command_and_over_http(server, client, tmp_path):
    name, zsl, web = (
        raw.live(server, raw.text_encoder(server), raw.TOPICS),
        Zsl(server.address, tmp_path),
        Web.of(server),
    )
    client.upload_texts(name, ["a stored text"])
    assert "up to 10 rows" in zsl.text("configure", name, "--sample-traffic", 10)
    assert labels_of(web.classify(name, {"texts": [TEXT, "a stored text"]}).ok)[0] == "billing"
    _, picked = until(lambda: (found := unlabelled(client, name))[1:] and found)
    assert picked.text == TEXT

    assert zsl.json("correct", name, "--text", TEXT, "--label", "login")["ids"] == [picked.id]
    assert labels_of(web.classify(name, {"texts": COPIES}).ok) == ["login"] * 4
    assert client.classify_texts(name, COPIES + OTHERS).corrected.tolist() == [True] * 4 + [False] * 2
    assert web.rpc("InferenceService/Correct", classifier=name, texts=[TEXT], labels=["none of these"]).ok
    assert web.classify(name, {"texts": [TEXT]}).ok["results"][0]["rejected"]
    assert not client.classify_texts(name, [TEXT], labels=["billing", "something new"]).rejected.any()

    (tmp_path / "fixes.csv").write_text(f"text,label\n{TEXT},delivery\nanother text,\n")
    assert "row 3 has no label" in zsl.failure("correct", name, "fixes.csv")
    (tmp_path / "fixes.csv").write_text(f"text,label\n{TEXT},delivery\n")
    zsl.text("correct", name, "fixes.csv")
    assert client.classify_texts(name, COPIES).labels.tolist() == [["delivery"]] * 4
    assert [sample["text"] for sample in zsl.json("samples", name, "--corrections")] == [TEXT]

    (tmp_path / "fixes.csv").write_text(f"text,label\n{TEXT},login\n")
    zsl.text("configure", name, "--guards")
    assert "are corrections" in zsl.text("import", name, "--samples", "fixes.csv")
    assert client.classify_texts(name, COPIES).labels.tolist() == [["login"]] * 4


@pytest.mark.sqlite_only
def test_a_classifier_that_keeps_no_texts_corrects_and_samples_by_vectors(server, client):
    name = raw.live(server, raw.text_encoder(server), raw.TOPICS, discard_content=True)
    secrets = ["the owl flies at midnight", "the heron wades at dawn"]
    client.update_classifier(name, traffic_sample_size=10)
    client.classify_texts(name, secrets[:1])
    client.correct_texts(name, secrets[1:], "login")
    assert [sample.text for sample in until(lambda: unlabelled(client, name))] == [""]
    assert client.classify_texts(name, [secrets[1].upper(), OTHERS[1]]).corrected.tolist() == [True, False]
    assert not {text.encode() for text in secrets} & set(server.query("SELECT data FROM sample_contents"))


@pytest.mark.sqlite_only
def test_a_photograph_is_corrected_with_its_copy_in_another_format(server, client, image_classifier):
    name, (colour, other, *_) = raw.live(server, client.get_classifier(image_classifier).encoder, [*COLOURS]), COLOURS
    client.update_classifier(name, traffic_sample_size=10)
    Image.open(io.BytesIO(photo := raw.picture(colour))).save(copy := io.BytesIO(), "JPEG", quality=95)
    assert client.classify_images(name, [photo]).labels[0, 0] == colour
    (picked,) = until(lambda: unlabelled(client, name))
    assert Image.open(io.BytesIO(picked.image)).size == (48, 40)
    fields = {"classifier": name, "images": [base64.b64encode(photo).decode()], "labels": [other]}
    assert Web.of(server).rpc("InferenceService/Correct", **fields).ok["ids"] == [picked.id]
    assert client.classify_images(name, [photo, copy.getvalue()]).labels.tolist() == [[other]] * 2
