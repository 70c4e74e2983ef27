"""All that a caller can read from a server, as plain JSON values."""

import json
import struct
import tempfile
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from tests.server import data
from zslclient import ZslError

NAME = "Vögel"
KEYS = ("a-key-in-force", "a-revoked-key")  # from release 0.3.0 on; each is its own name
TEXTS = ["a red thing", "blue " * 100]
PICTURES = [b"BM" + struct.pack("<IIIIHHHH", 30, 0, 26, 12, 1, 1, 1, 24) + bytes([30, 40, 200, 0])]  # one red pixel


def facts_of(client, names):
    facts = {name: _classifier(client, client.get_classifier(name)) for name in names}
    return json.loads(json.dumps(facts, default=_plain))


def _classifier(client, classifier):
    name, width = classifier.name, classifier.feature_width
    rows = np.sin(np.arange(3 * width, dtype=np.float32)).reshape(3, width)
    classes, jobs = client.list_classes(name, with_prototypes=True), client.list_jobs(name)
    facts = {
        "classifier": classifier,
        "classes": classes,
        "samples": client.list_samples(name, with_content=True),
        "jobs": [replace(job, waiting_reason="") for job in jobs],  # wording, which may change
        "progress": [next(client.watch_job(name, job.id))[1] for job in jobs],
        "versions": [_version(client, classifier, version.number, rows) for version in client.list_versions(name)],
    }
    if classifier.guarded:
        facts |= {"former names": client.list_former_names(name), "routing": client.get_routing(name)}
    if classifier.live_version and not client.get_version(name).tuned:
        facts["served"] = data.probabilities(client, name, rows, [listed.name for listed in classes])
    if classifier.sample_encoder_digest:
        is_text = classifier.encoder.startswith("text:")
        classify, inputs = (client.classify_texts, TEXTS) if is_text else (client.classify_images, PICTURES)
        facts["raw"] = [classify(name, inputs, top_k=3, labels=labels) for labels in (None, ["red", "a blue thing"])]
    return facts


def _version(client, classifier, number, rows):
    name = classifier.name
    facts = {"version": client.get_version(name, number), "hardness": client.get_hardness(name, number)}
    facts["classes"] = client.list_classes(name, version=number, with_prototypes=True)
    if classifier.test_count:
        facts["evaluation"] = client.evaluate(name, number)
    if facts["version"].tuned:
        return facts | {"pinned": client.classify_texts(name, TEXTS, version=number).probabilities}
    facts["pinned"] = client.classify(name, rows, version=number).probabilities
    with suppress(ZslError):  # not every model is calibrated for it
        facts["rejected"] = client.classify(name, rows, version=number, false_reject_rate=0.2).rejected
    with tempfile.TemporaryDirectory() as folder:
        for scope in ("all", "unseen"):
            client.export_onnx(name, path := Path(folder, "model.onnx"), scope=scope, version=number)
            facts[scope] = data.run_export(path.read_bytes(), rows)
    return facts


def _plain(value):
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, bytes):
        return value.hex()
    return value.isoformat() if hasattr(value, "isoformat") else asdict(value)
