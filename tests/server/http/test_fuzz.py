"""Whatever is sent, the reply is JSON, and never a fault of the server's."""

import base64
import json
import random
from contextlib import suppress
from urllib.parse import quote, urlencode

from google.protobuf.descriptor import FieldDescriptor

from tests import fuzzing
from tests.fuzzing import scaled
from tests.server import data, raw
from tests.server.http.web import classify_path, head, outcome_of, read_answer, unary_methods

IMAGE = base64.b64encode(raw.picture("red")).decode()
NUMBERS = [0, 1, -1, 3, 0.2, 2**31, -(2**63), 10**25, 1e308, 1e-320]
TEXTS = ["", " ", "all", "unseen", "red", "a\nb", "\x00", "\ud800", "鳥", "{}", "NaN", "-Infinity", "x" * 300, IMAGE]
ODDITIES = [*NUMBERS, *TEXTS, None, True, [], {}, [[]], [None], [{}], {"": {"": []}}]
OPTIONS = ["top_k", "scope", "labels", "version", "min_version", "unseen_bias", "false_reject_rate", "min_probability"]
PARAMETERS = ["top_k", "candidate_labels", "hypothesis_template", "multi_label", "function_to_apply"]
TYPES = ["application/json", "application/octet-stream", "image/png", "application/proto", "text/plain", "", "ü"]


def odd(chance):
    return chance.choices(TEXTS, k=chance.randint(1, 3)) if chance.random() < 0.2 else chance.choice(ODDITIES)


def some(chance, keys):
    return {key: odd(chance) for key in chance.sample(keys, chance.choice([0, 0, 1, 1, 2]))}


def damaged(chance, body):
    body = bytearray(body)
    for _ in range(chance.choice([0, 0, 0, 0, 0, 1, 3])):
        at = chance.randrange(len(body) + 1)
        body[at : at + chance.randint(0, 3)] = chance.choices(b'[]{}",:\\\x00\xff1e-', k=chance.randint(0, 2))
    return bytes(body)


def test_the_routes_that_classify(web, trained, text_classifier, image_classifier):
    chance, statuses = random.Random(0), []
    good = {
        trained(): ("features", data.ROWS[0].tolist(), data.ROWS[:2].astype("<f4").tobytes()),
        text_classifier: ("texts", "hello", b"hello"),
        image_classifier: ("images", IMAGE, raw.picture("red")),
    }
    for _ in range(scaled(600)):
        name = chance.choice(list(good))
        key, item, file = good[name if chance.random() < 0.9 else chance.choice(list(good))]
        items = [item if chance.random() < 0.85 else odd(chance) for _ in range(chance.randint(1, 2))]
        name = name if chance.random() < 0.95 else chance.choice(TEXTS).replace("\ud800", "")
        path, body, media_type = chance.choice(
            [
                (classify_path(name), {key: items} | some(chance, OPTIONS), TYPES[0]),
                (f"/models/{quote(name)}", {"inputs": items, "parameters": some(chance, PARAMETERS)}, TYPES[0]),
                (f"{classify_path(name)}?{urlencode(some(chance, OPTIONS), errors='replace')}", file, None),
                (f"/models/{quote(name)}", file, None),
            ]
        )
        body = damaged(chance, body if isinstance(body, bytes) else json.dumps(body).encode())
        answer = web.post(path, body, {"Content-Type": media_type or chance.choice(TYPES)})
        statuses.append(outcome_of(answer, (path, body)))
    assert min(statuses.count(200), statuses.count(400)) > 50


def message_of(chance, descriptor, name, depth=0):
    def value_of(field):
        if chance.random() < 0.15 or depth > 2:
            return odd(chance)
        if field.message_type:
            return message_of(chance, field.message_type, name, depth + 1)
        return chance.choice(TEXTS if field.type in (FieldDescriptor.TYPE_STRING, field.TYPE_BYTES) else NUMBERS[:5])

    fields = chance.sample(list(descriptor.fields), min(len(descriptor.fields), chance.randint(0, 3)))
    message = {field.name: [value_of(field)] if field.is_repeated else value_of(field) for field in fields}
    takes_name = "classifier" in descriptor.fields_by_name and not descriptor.fields_by_name["classifier"].message_type
    return message | {"classifier": name} if takes_name else message


def test_the_rpcs(web, live):
    chance, statuses, methods = random.Random(0), [], unary_methods()
    for method in chance.choices(methods, k=scaled(500)):
        body = damaged(chance, json.dumps(message_of(chance, method.input_type, live.name)).encode())
        answer = web.post(f"/{method.containing_service.full_name}/{method.name}", body)
        statuses.append(outcome_of(answer, (method.name, body)))
    assert min(statuses.count(200), statuses.count(400)) > 50


def test_paths_queries_and_headers(web, trained):
    """A request that is not HTTP may get no answer, but the `server` fixture fails on any traceback."""
    chance, statuses = random.Random(0), []
    paths = ["/", "/health?service=a", "/openapi.json", "/console/main.js", f"/models/{quote(trained())}"]
    paths += [f"{classify_path(trained())}?top_k=2&scope=all", "/zsl.v1.JobService/WatchJob", "/console/%2e%2e/%00%ff"]
    lines = ["Authorization: Bearer a", "Origin: http://localhost", "If-None-Match: a", "Connect-Timeout-Ms: 900"]
    lines += ["Content-Encoding: gzip", "Expect: 100-continue", *(f"Content-Type: {kind}; a=b" for kind in TYPES)]
    for _ in range(scaled(200)):
        parts = [chance.choice(paths).encode(), *(line.encode() for line in chance.sample(lines, 2))]
        at = chance.randrange(len(parts))
        parts[at] = fuzzing.damaged(chance, parts[at]).translate(None, b"\r\n")
        start = head("{}", "{}", "{}", method=chance.choice(["GET", "POST", "POST", "OPTIONS"])).replace(b"{}", b"%b")
        with web.socket(start % tuple(parts)) as opened, suppress(ConnectionError):
            statuses.append(read_answer(opened).status)
    assert 200 in statuses and 500 not in statuses
