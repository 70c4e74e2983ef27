"""POST /v1/classifiers/NAME/classify."""

import base64
import json
import signal
from contextlib import ExitStack, closing
from urllib.parse import quote, urlencode

import numpy as np
import pytest

from tests.server import data, raw
from tests.server.http.web import FLOAT32, classify_path, labels_of
from zslapi.limits import LONGEST_TEXT, MOST_LABELS_A_CALL, MOST_RESULTS_A_MESSAGE, MOST_TEXTS_A_MESSAGE
from zslclient import ZslError

ROWS = data.ROWS[::7].astype("<f4")
ROW = ROWS[0].tolist()
SOME_CLASSES = list(data.WORLD.class_names[:3])


def assert_same(reply, expected):
    tops = [result["top"] for result in reply["results"]]
    assert reply["version"] == expected.version
    assert [[entry["label"] for entry in top] for top in tops] == expected.labels.tolist()
    assert [[entry["probability"] for entry in top] for top in tops] == expected.probabilities.tolist()
    assert [{key: result[key] for key in ("label", "probability")} for result in reply["results"]] == [
        top[0] for top in tops
    ]
    rejected = [False] * len(tops) if expected.rejected is None else expected.rejected.tolist()
    assert [result["rejected"] for result in reply["results"]] == rejected


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"top_k": 3},
        {"scope": "unseen", "top_k": 1000},
        {"scope": SOME_CLASSES, "top_k": 2},
        {"scope": SOME_CLASSES[:1]},
        {"unseen_bias": -2.5, "version": 1},
        {"false_reject_rate": 0.4, "min_version": 1},
    ],
    ids=str,
)
def test_json_and_float32_answer_as_grpc_does(web, client, trained, options):
    for rows in (ROWS, ROWS[:1]):
        expected = client.classify(trained(), rows, **options)
        assert_same(web.classify(trained(), {"features": rows.tolist()} | options).ok, expected)
        assert_same(web.classify(trained(), rows.tobytes(), FLOAT32, "?" + urlencode(options, True)).ok, expected)


def test_a_large_batch_is_read_and_written_in_steps(web, client, trained):
    rows = np.random.default_rng(0).standard_normal((3000, data.WIDTH), np.float32)
    table, expected = rows.tolist(), client.classify(trained(), rows, top_k=3)
    for indent in (None, 1):
        body = json.dumps({"features": table, "top_k": 3}, indent=indent).encode()
        assert len(body) > 1 << 20
        assert_same(web.classify(trained(), body).ok, expected)
    for fault, words in [([0.5], "row 2900 has 1 values"), (None, "row 2900 is not"), ([1, "2"], "row 2900, column 1")]:
        body = {"features": [*table[:2900], fault, *table[2900:]]}
        web.classify(trained(), body).refused(400, "invalid_argument", words)


def test_texts_and_labels(web, client, text_classifier):
    texts = list(raw.TEXTS.values())
    reply = web.classify(text_classifier, {"texts": texts, "top_k": 2}).ok
    assert (labels_of(reply), reply["warnings"]) == (list(raw.TEXTS), [])
    assert_same(reply, client.classify_texts(text_classifier, texts, top_k=2))
    chosen = web.classify(text_classifier, {"texts": ["It is pouring outside"], "labels": ["football", "weather"]})
    assert labels_of(chosen.ok) == ["weather"]
    thai = ["พัสดุของฉันยังมาไม่ถึง"]
    warnings = web.classify(text_classifier, {"texts": thai}).ok["warnings"]
    assert warnings == list(client.classify_texts(text_classifier, thai).warnings) != []
    assert web.classify(text_classifier, {"texts": []}).ok["results"] == []


def test_images_in_base64_or_as_the_body(web, image_classifier):
    file = raw.picture("blue")
    spellings = [
        base64.b64encode(raw.picture("red")).decode(),
        base64.urlsafe_b64encode(raw.picture("green")).decode().rstrip("="),
        base64.encodebytes(raw.picture("yellow")).decode(),
        "data:image/png;base64," + base64.b64encode(file).decode(),
    ]
    assert labels_of(web.classify(image_classifier, {"images": spellings}).ok) == ["red", "green", "yellow", "blue"]
    reply = web.classify(image_classifier, file, {"Content-Type": "image/png"}, "?top_k=9&labels=red&labels=blue").ok
    assert [entry["label"] for entry in reply["results"][0]["top"]] == ["blue", "red"]


def test_a_bad_item_is_named(web, text_classifier, image_classifier, tmp_path):
    good, path = base64.b64encode(raw.picture("red")).decode(), tmp_path / "red.png"
    path.write_bytes(raw.picture("red"))
    for place in (f"{web.url}/health", str(path), path.as_uri()):
        web.classify(image_classifier, {"images": [good, place]}).refused(
            400, "invalid_argument", "images[1]", "no URL"
        )
    web.classify(image_classifier, {"images": [good, good, "AAAA"]}).refused(400, "invalid_argument", "images[2]")
    web.classify(text_classifier, {"texts": ["fine", " "]}).refused(400, "invalid_argument", "texts[1]")
    web.classify(text_classifier, {"images": [good]}).refused(400, "failed_precondition", "texts")


def test_input_past_a_limit_gets_413_and_no_hint_to_retry(web, text_classifier):
    for body, words in [
        ({"texts": ["fine", "a" * (LONGEST_TEXT + 1)]}, "texts[1]"),
        ({"texts": ["a"] * (MOST_TEXTS_A_MESSAGE + 1)}, "texts has"),
        ({"texts": ["a"], "labels": [str(number) for number in range(MOST_LABELS_A_CALL + 1)]}, "labels has"),
        (b'{"texts": [' + b'"",' * 1_000_000 + b'""]}', "commas"),
        (b'{"features": [' + b"[]," * MOST_RESULTS_A_MESSAGE + b"[]]}", "rows"),
    ]:
        answer = web.classify(text_classifier, body)
        answer.refused(413, "resource_exhausted", words)
        assert "retry-after" not in answer.headers


@pytest.mark.parametrize(
    ("status", "rows", "options"),
    [
        (400, ROWS[:, :3], {}),
        (400, ROWS, {"false_reject_rate": 0.9}),
        (400, ROWS, {"min_version": 7}),
        (404, ROWS, {"version": 7}),
        (404, ROWS, {"scope": ["no such class"]}),
    ],
)
def test_errors_have_the_words_of_grpc(web, client, trained, status, rows, options):
    with pytest.raises(ZslError) as caught:
        client.classify(trained(), rows, **options)
    answer = web.classify(trained(), {"features": rows.tolist()} | options)
    assert answer.refused(status, caught.value.code.name.lower()) == str(caught.value)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"text": "hello"}, "unknown key 'text'; did you mean 'texts'?"),
        ({"features": [ROW], "a\nb": 1}, "unknown key 'a\\nb'; use top_k, scope"),
        ({}, "one of texts, images and features"),
        ({"texts": ["a"], "features": [ROW]}, "one of texts, images and features"),
        ({"texts": "hello"}, "texts is a string; give a list"),
        ({"texts": ["a", 3]}, "texts[1] is a whole number; give a string"),
        ({"features": ROW}, "features row 0 is not a list"),
        ({"features": []}, "features is empty"),
        ({"features": [ROW, [1e300, *ROW[1:]]]}, "features row 1, column 0 is inf"),
        ({"features": [[0] * 300_000]}, "a row of over 8192 values"),
        ({"features": [ROW], "top_k": "3"}, "top_k is a string; give a whole number"),
        ({"features": [ROW], "version": 10**30}, "version is out of range"),
        ({"features": [ROW], "scope": "seen"}, "scope is 'seen'"),
        (b"[]", "the body is a list; give an object"),
        (b'{"features": [[NaN]]}', "not JSON"),
        (b'{"texts": ["\\ud800"]}', "not JSON"),
        (b'{"texts": ["caf\xe9"]}', "UTF-8"),
        (b'{"features": ' + b"[" * 100_000 + b"]" * 100_000 + b"}", "nested too deeply"),
        (raw.picture("red"), "Content-Type: image/jpeg"),
        (b"", "not JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_body_of_the_wrong_shape_is_refused_with_its_cure(web, trained, body, words):
    web.classify(trained(), body).refused(400, "invalid_argument", words)


def test_null_counts_as_left_out(web, trained):
    nulls = dict.fromkeys(["texts", "images", "scope", "labels"])
    assert web.classify(trained(), {"features": [ROW]} | nulls).ok == web.classify(trained(), {"features": [ROW]}).ok


def test_a_bad_query_or_type_is_refused(web, trained):
    name, body = trained(), ROWS.tobytes()
    for query, words in [
        ("?topk=3", "did you mean 'top_k'"),
        ("?top_k=three", "top_k is a string"),
        ("?top_k=1&top_k=2", "more than once"),
        ("?unseen_bias=nan", "unseen_bias"),
        ("?labels=%ff", "UTF-8"),
    ]:
        web.classify(name, body, FLOAT32, query).refused(400, "invalid_argument", words)
    web.classify(name, body[:-4], FLOAT32).refused(400, "invalid_argument", f"takes {4 * data.WIDTH}")
    web.classify(name, {"features": [ROW]}, query="?top_k=3").refused(400, "invalid_argument", "in the body")
    web.classify(name, body, {"Content-Type": "multipart/form-data; boundary=x"}).refused(415, "invalid_argument")
    web.classify(name, body, FLOAT32 | {"Content-Encoding": "gzip"}).refused(415, "unimplemented", "uncompressed")


def test_any_name_can_be_put_in_the_path(web, server, client):
    name = f"{data.new_name()}/a b+%2F?#鳥/classify"
    client.create_classifier(name, 2, 2, shared_space=True)
    client.register_classes(name, {'say "left"': [1, 0], "</up>": [0, 1]})
    server.train(name, method="auto")
    for path in (quote(name), quote(name, safe="")):
        reply = web.post(f"/v1/classifiers/{path}/classify", {"features": [[1, 0], [0, 1]]}).ok
        assert labels_of(reply) == ['say "left"', "</up>"]
    web.classify("no such thing", ROWS.tobytes(), FLOAT32).refused(404, "not_found", "'no such thing'")
    web.post("/v1/classifiers/%ff/classify").refused(400, "invalid_argument", "UTF-8")


def test_mistakes_in_labels_are_refused(web, image_classifier):
    path, picture = classify_path(image_classifier), raw.picture("red")
    answer = web.request("POST", f"{path}?labels=red,blue", picture, {"Content-Type": "image/png"})
    answer.refused(400, "invalid_argument", "labels=cat&labels=dog")
    answer = web.request("POST", path, {"images": [base64.b64encode(picture).decode()], "labels": []})
    answer.refused(400, "invalid_argument", "labels is an empty list")


def test_rows_that_arrive_together_each_get_their_own_answer(server, web, client, trained):
    name, rows = trained(), data.ROWS[:80].astype("<f4")
    expected, path = client.classify(name, rows), classify_path(name)
    rows[5, 0] = np.nan
    with ExitStack() as stack:
        connections = [stack.enter_context(closing(web.connect())) for _ in rows]
        for connection in connections:
            connection.request("POST", path, rows[0].tobytes(), FLOAT32)
            connection.getresponse().read()
        server.process.send_signal(signal.SIGSTOP)  # so that it finds them all waiting
        try:
            for connection, row in zip(connections, rows, strict=True):
                connection.request("POST", path, row.tobytes(), FLOAT32)
        finally:
            server.process.send_signal(signal.SIGCONT)
        replies = [json.loads(connection.getresponse().read()) for connection in connections]
    assert "NaN" in replies.pop(5)["message"]
    results = [reply["results"][0] for reply in replies]
    assert [result["label"] for result in results] == np.delete(expected.labels, 5).tolist()
    found = [result["probability"] for result in results]
    np.testing.assert_allclose(found, np.delete(expected.probabilities, 5), atol=1e-4)
