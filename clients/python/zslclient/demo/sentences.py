"""The demo's first part: sentences are classified from class names alone, and a class is added while it serves."""

import json
import os
import shlex
import time
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection
from typing import Any

import grpc

from zslclient.client import Client
from zslclient.demo.narration import Narrator
from zslclient.errors import ZslError
from zslclient.terminal import display
from zslclient.terminal.progress import bar
from zslclient.workflows.creating import create_from_names
from zslencoders.choice import DEFAULT_MODELS

_NAME = "inbox"
_CLASSES = ["billing", "delivery", "login", "damaged goods"]
_SENTENCES = [
    "I was charged twice this month.",
    "My parcel still has not arrived.",
    "I forgot my password and cannot get in.",
    "The teapot came out of the box cracked.",
]
_NEW_CLASS, _NEW_DESCRIPTION = "careers", "asking about jobs, vacancies or working for us"
_NEW_SENTENCE = "Are you hiring drivers this summer?"
_ROUTE, _BODY = f"/v1/classifiers/{_NAME}/classify", json.dumps({"texts": ["Can I pay by invoice?"]})
_HUB_SECONDS = 5


def go_offline_unless_the_hub_answers() -> None:
    """Behind a firewall that drops packets, the worker would wait for minutes. Offline, it still uses its cache."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import HfApi

    try:
        HfApi().model_info(DEFAULT_MODELS["text"], timeout=_HUB_SECONDS)
    except Exception:  # the hub's errors and its HTTP client's share no base class
        os.environ["HF_HUB_OFFLINE"] = "1"


def show(client: Client, http_address: str, narrator: Narrator) -> dict[str, Any] | None:
    """Return the answers, or None if there is no model."""
    narrator.step(f"Make a classifier from names alone, with no examples: {', '.join(_CLASSES)}.")
    try:
        with bar("preparing the text model, which the first run downloads"):
            client.prepare_encoder("text")
    except ZslError as error:
        if error.code != grpc.StatusCode.FAILED_PRECONDITION:
            raise
        narrator.tell("Skipped: classifying sentences, adding a class by its description, and the call over HTTP.")
        narrator.tell(f"The server {error}.")
        return None
    create_from_names(client, _NAME, _CLASSES)
    answers = _classify(client, _SENTENCES)
    narrator.tell(*display.table(("sentence", "class", "probability"), [_row(answer) for answer in answers]))

    narrator.step(f'Add the class {_NEW_CLASS} while it serves, described as "{_NEW_DESCRIPTION}".')
    (before,) = _classify(client, [_NEW_SENTENCE])
    started = time.monotonic()
    version = client.register_classes(_NAME, {_NEW_CLASS: _NEW_DESCRIPTION}).version
    narrator.tell(f"Version {version} was live after {1000 * (time.monotonic() - started):.0f} ms, with no training.")
    (after,) = _classify(client, [_NEW_SENTENCE])
    rows = [("before", *_row(before)), ("after", *_row(after))]
    narrator.tell(*display.table(("when", "sentence", "class", "probability"), rows))

    narrator.step("Call it over HTTP, as any language can.")
    narrator.tell(f"$ {_curl(http_address)}", reply := _post(http_address))
    return {"answers": answers, "before": before, "after": after, "http": json.loads(reply)}


def commands(http_address: str) -> list[str]:
    return [
        f"echo {shlex.quote(json.dumps(_CLASSES))} > {_NAME}.json",
        f"zsl create {_NAME} --classes {_NAME}.json --encoder text",
        _curl(http_address),
    ]


def _classify(client: Client, texts: list[str]) -> list[dict[str, Any]]:
    result = client.classify_texts(_NAME, texts)
    best = zip(texts, result.labels[:, 0].tolist(), result.probabilities[:, 0].tolist(), strict=True)
    return [{"text": text, "label": label, "probability": probability} for text, label, probability in best]


def _row(answer: dict[str, Any]) -> tuple[str, str, str]:
    return answer["text"], answer["label"], f"{answer['probability']:.2f}"


def _curl(http_address: str) -> str:
    return shlex.join(["curl", f"http://{http_address}{_ROUTE}", "-H", "Content-Type: application/json", "-d", _BODY])


def _post(http_address: str) -> str:
    """Send what `_curl` sends, since curl may not be installed."""
    with closing(HTTPConnection(http_address)) as connection:
        connection.request("POST", _ROUTE, _BODY, {"Content-Type": "application/json"})
        response = connection.getresponse()
        reply = response.read().decode().strip()
    if response.status != HTTPStatus.OK:
        raise ZslError(f"the call over HTTP got the status {response.status}: {reply}", grpc.StatusCode.INTERNAL)
    return reply
