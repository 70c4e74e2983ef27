"""Real clients: curl, Node's fetch, generated Connect code, the hub's InferenceClient, and OpenAPI tools."""

import base64
import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from urllib.parse import quote

import pytest
from huggingface_hub import InferenceClient
from huggingface_hub.errors import HfHubHTTPError
from jsonschema import ValidationError
from openapi_schema_validator import OAS31Validator
from openapi_spec_validator import validate

from tests.programs import needs, program_path
from tests.server import data, raw
from tests.server.http.web import classify_path, labels_of
from zslserver.http import limits

ROOT = Path(__file__).parents[3]
NODE = ROOT / "clients" / "node"


def curl(*arguments):
    command = [program_path("curl"), "--silent", "--show-error", "--noproxy", "*", *map(str, arguments)]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def node(web, *arguments, folder=NODE):
    environment = {"PATH": os.environ["PATH"], "ZSL_URL": web.url}
    return subprocess.run(
        [program_path("node"), *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )


def test_curl(web, text_classifier, image_classifier, tmp_path):
    url, body = web.url + classify_path(text_classifier), '{"texts": ["I was charged twice"]}'
    # --http2 offers an upgrade, as Java's client does.
    for flags in ([], ["--http2"], ["--http1.0"], ["-H", "Transfer-Encoding: chunked"], ["-H", "Expect: 100-continue"]):
        assert labels_of(curl(url, "-d", body, *flags)) == ["billing"]
    assert curl(f"{web.url}/zsl.v1.JobService/ListWorkers", "-X", "POST")["nextPageToken"] == ""

    url, file = web.url + classify_path(image_classifier), tmp_path / "photo.jpg"
    file.write_bytes(raw.picture("green", form="JPEG"))
    assert labels_of(curl(url, "--data-binary", f"@{file}", "-H", "Content-Type: image/jpeg")) == ["green"]
    assert "Content-Type: image/jpeg" in curl(url, "--data-binary", f"@{file}")["message"]
    assert "such as image/jpeg" in curl(url, "-F", f"image=@{file}")["message"]


def test_the_manuals_curl_lines_work_and_its_limits_are_true(server, web, image_classifier, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photo.jpg").write_bytes(raw.picture("red", form="JPEG"))
    page, guide = ((ROOT / "docs" / name).read_text() for name in ("reference/http.md", "guides/call-from-code.md"))
    bank, lines = raw.live(server, raw.text_encoder(server), raw.TOPICS), re.findall("^curl (.*)", page + guide, re.M)
    assert len(lines) > 5
    for line in lines:
        line = line.replace("127.0.0.1:8080", web.address).replace('"bank"', json.dumps(bank))
        line = line.replace("/bank", f"/{quote(bank)}").replace("/shelf", f"/{quote(image_classifier)}")
        assert curl("--fail", *shlex.split(line))
    stated = [
        f"| {limits.BODY_BYTES >> 20} MiB |",
        f"| about {limits.HEAD_BYTES >> 10} KiB |",
        f"| {limits.MOST_JSON_VALUES:,} |",
        f"| {limits.MOST_PIPELINED_CALLS} |",
        f"| {limits.IDLE_SECONDS} s |",
        f"{limits.STALL_BYTES >> 10} KiB in {limits.STALL_SECONDS:g} s",
    ]
    assert [limit for limit in stated if limit not in page] == []


def test_fetch(web, text_classifier):
    done = node(web, "fetch.js", text_classifier, *raw.TEXTS.values())
    assert [line.split("\t")[0] for line in done.stdout.splitlines()] == list(raw.TEXTS), done.stderr
    refusal = node(web, "fetch.js", text_classifier, "fine", "")
    assert (refusal.returncode, refusal.stderr[:15]) == (1, "error: texts[1]")


_MORE_CALLS = """
import { Code, createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-web";
import { ClassifierService } from "./gen/zslapi/v1/classifiers_pb.js";
import { JobService } from "./gen/zslapi/v1/jobs_pb.js";

const transport = createConnectTransport({ baseUrl: process.env.ZSL_URL });  // in JSON
const classifiers = createClient(ClassifierService, transport), classifier = process.argv[1];
const show = (error) => console.log(Code[error.code], error.rawMessage);
console.log((await classifiers.listClasses({ classifier })).classes.map(({ name }) => name).sort().join());
await classifiers.listClasses({ classifier: "nothing" }).catch(show);
await createClient(JobService, transport).watchJob({ classifier })[Symbol.asyncIterator]().next().catch(show);
"""


def test_a_generated_connect_client(server, web, tmp_path):
    needs((NODE / "node_modules" / ".bin" / "buf").exists(), "`npm ci` to have run in clients/node")
    folder = tmp_path / "clients" / "node"
    shutil.copytree(NODE, folder, ignore=shutil.ignore_patterns("node_modules", "gen"))
    shutil.copytree(ROOT / "protos", tmp_path / "protos", ignore=shutil.ignore_patterns("__pycache__"))
    (folder / "node_modules").symlink_to(NODE / "node_modules")
    subprocess.run([program_path("npm"), "run", "--silent", "--no-update-notifier", "generate"], cwd=folder, check=True)

    name = raw.live(server, raw.text_encoder(server), raw.TOPICS)
    done = node(web, "connect.js", name, "weather", "rain or sunshine", "It is pouring outside", folder=folder)
    assert done.stdout == "weather\n", done.stderr
    done = node(web, "--input-type=module", "--eval", _MORE_CALLS, name, folder=folder)
    classes, missing, stream = done.stdout.splitlines()
    assert classes == "billing,delivery,login,weather"
    assert missing.startswith("NotFound ") and "'nothing'" in missing
    assert stream.startswith("Unimplemented WatchJob streams")


@pytest.fixture
def hub_client(web, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    return lambda name: InferenceClient(f"{web.url}/models/{quote(name)}", token="unused")


def ranking(scores):
    assert [entry.score for entry in scores] == sorted((entry.score for entry in scores), reverse=True)
    return [entry.label for entry in scores]


def test_the_hub_client_with_texts(hub_client, client, text_classifier):
    hub, text = hub_client(text_classifier), raw.TEXTS["login"]
    scores, expected = hub.text_classification(text), client.classify_texts(text_classifier, [text], top_k=3)
    assert ranking(scores) == expected.labels[0].tolist()
    assert [entry.score for entry in scores] == expected.probabilities[0].tolist()
    assert ranking(hub.text_classification(text, top_k=1, function_to_apply="softmax")) == ["login"]

    text, labels = "It is pouring outside", ["football", "weather", "billing"]
    plain = hub.zero_shot_classification(text, labels)
    templated = hub.zero_shot_classification(text, labels, hypothesis_template="This is about {}.")
    for scores in (plain, templated):
        assert (ranking(scores)[0], sorted(ranking(scores))) == ("weather", sorted(labels))
        assert sum(entry.score for entry in scores) == pytest.approx(1, abs=1e-5)
    # A bare name is that class, which knows its description. In a template, it is only a word.
    text, labels = "Sending by courier and shipping", ["delivery", "postage"]
    filled = client.classify_texts(text_classifier, [text], 2, labels=[f"About {label}" for label in labels])
    scores = hub.zero_shot_classification(text, labels, hypothesis_template="About {}")
    assert [(f"About {entry.label}", entry.score) for entry in scores] == list(
        zip(filled.labels[0], filled.probabilities[0], strict=True)
    )
    assert scores != hub.zero_shot_classification(text, labels)
    with pytest.raises(HfHubHTTPError, match="multi_label is true"):
        hub.zero_shot_classification(text, labels, multi_label=True)
    with pytest.raises(HfHubHTTPError, match="this classifier encodes texts"):
        hub.image_classification(raw.picture("red"))


def test_the_hub_client_with_images(hub_client, image_classifier, tmp_path):
    hub, file = hub_client(image_classifier), tmp_path / "blue.png"
    file.write_bytes(raw.picture("blue"))
    for image in (file, file.read_bytes()):  # with a Content-Type, and with none
        found = ranking(hub.image_classification(image))
        assert (found[0], len(found)) == ("blue", 4)
    assert ranking(hub.image_classification(file, top_k=1)) == ["blue"]
    for template in (None, "a photo of {}"):
        scores = hub.zero_shot_image_classification(file, ["red", "blue"], hypothesis_template=template)
        assert ranking(scores) == ["blue", "red"]


def test_the_rest_of_the_hugging_face_format(web, text_classifier, image_classifier):
    path = f"/models/{quote(text_classifier)}"
    several = web.post(path, {"inputs": list(raw.TEXTS.values()), "options": {"wait_for_model": True}})
    assert [scores[0]["label"] for scores in several.ok] == list(raw.TEXTS)
    assert (several.headers["zsl-version"], "zsl-warnings" in several.headers) == ("1", False)
    listed = web.post(path, {"inputs": "Heavy rain", "parameters": {"candidate_labels": "football, weather"}})
    assert [score["label"] for score in listed.ok] == ["weather", "football"]
    thai = "พัสดุของฉันยังมาไม่ถึง"
    warnings = json.loads(web.post(path, {"inputs": thai}).headers["zsl-warnings"])
    (said,) = web.classify(text_classifier, {"texts": [thai]}).ok["warnings"]
    assert warnings == [said.replace("texts[0]", "inputs[0]")] != [said]
    for body, words in [
        ({"input": "a"}, "did you mean 'inputs'"),
        ({}, "no key 'inputs'"),
        ({"inputs": ["a", " "]}, "inputs[1] is blank"),
        ({"inputs": "a", "parameters": {"top_k": -1}}, "parameters.top_k is -1"),
        ({"inputs": "a", "parameters": {"candidate_labels": ["\u200b"]}}, "parameters.candidate_labels[0] is"),
        ({"inputs": "a", "parameters": {"topk": 1}}, "parameters has the unknown key 'topk'; did you mean 'top_k'"),
        ({"inputs": "a", "parameters": {"candidate_labels": ["a", ""]}}, "candidate_labels[1]"),
        ({"inputs": "a", "parameters": {"candidate_labels": ["a"], "hypothesis_template": "{0.x}"}}, "with one {}"),
        ({"inputs": "a", "parameters": {"function_to_apply": "none"}}, "not softmax"),
    ]:
        answer = web.post(path, body)
        assert answer.refused(400, "invalid_argument", words) == answer.json["error"]
    answer = web.post(f"/models/{quote(image_classifier)}", {"inputs": f"{web.url}/photo.jpg"})
    answer.refused(400, "invalid_argument", "opens no URL")


def test_the_openapi_description_is_valid_and_true(web, trained, image_classifier):
    description = web.get("/openapi.json").ok
    validate(description)

    def check(value, content):
        schema = content["content"]["application/json"]["schema"] | {"components": description["components"]}
        OAS31Validator(schema).validate(value)

    image = base64.b64encode(raw.picture("red")).decode()
    for path, name, request in [
        ("/v1/classifiers/{name}/classify", trained(), {"features": data.ROWS[:2].tolist(), "scope": "unseen"}),
        ("/v1/classifiers/{name}/classify", image_classifier, {"images": [image], "top_k": 2, "labels": ["red"]}),
        ("/v1/classifiers/{name}/classify", "nothing", {"texts": ["a"]}),
        ("/models/{name}", image_classifier, {"inputs": image, "parameters": {"top_k": 2}}),
        ("/models/{name}", image_classifier, {"inputs": [image]}),
    ]:
        operation, answer = description["paths"][path]["post"], web.post(path.format(name=quote(name)), request)
        assert answer.status == (404 if name == "nothing" else 200)
        check(request, operation["requestBody"])
        check(answer.json, operation["responses"]["200" if answer.status == 200 else "default"])
        with pytest.raises(ValidationError):
            check(request | {"unknown": 1}, operation["requestBody"])
    check(web.get("/health").ok, description["paths"]["/health"]["get"]["responses"]["200"])
    assert b"/openapi.json" in web.get("/").body


def test_an_image_is_not_read_as_a_text(hub_client, text_classifier):
    for form in ("JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF"):
        with pytest.raises(HfHubHTTPError, match="encodes texts"):
            hub_client(text_classifier).zero_shot_image_classification(raw.picture("red", form=form), ["pear", "milk"])
