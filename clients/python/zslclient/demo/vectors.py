"""The demo's second part: vectors are imported and trained on, and the model gains a class and is exported."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zslclient.client import Client
from zslclient.demo.glyphs import NEW_LETTER, write_example
from zslclient.demo.narration import Narrator
from zslclient.results import Version
from zslclient.terminal import accuracy
from zslclient.terminal.progress import follow
from zslclient.workflows.importing.pipeline import import_dataset

_NAME = "glyphs"
_BRIEF_GAN = {"epochs": 5, "critic_steps": 2, "learning_rate": 2e-3, "averaging": 0.98}
_RECIPES: dict[str, dict[str, Any]] = {"gaussian": {}, "f-clswgan+hars": _BRIEF_GAN}


def show(client: Client, folder: Path, narrator: Narrator) -> dict[str, Any]:
    narrator.step("Train on vectors: letters in 15 fonts as 16x16 pixels, each described by one 8x8 picture.")
    files = write_example(folder)
    done = import_dataset(client, _NAME, files.pack)
    narrator.tell(f"{done.seen_classes} seen classes have {done.train_rows} rows; {done.unseen_classes} have none.")
    versions = _train(client, narrator)

    narrator.step(f"Add {NEW_LETTER} from its one picture, export ONNX, and run the file without the server.")
    rows = np.load(files.new_rows)
    recognised = _register(client, json.loads(files.new_class.read_bytes()), rows, narrator)
    difference = _export(client, rows, folder / "glyphs.onnx", narrator)
    return {"versions": versions, "new_class_accuracy": recognised, "export_difference": difference}


def _train(client: Client, narrator: Narrator) -> list[Version]:
    versions = [
        follow(client, _NAME, client.submit_job(_NAME, method, settings=settings).id)
        for method, settings in _RECIPES.items()
    ]
    rows = [accuracy.Row([version.recipe.method], version, version.metrics) for version in versions]
    narrator.tell(*accuracy.versions_table(["method"], rows))
    return versions


def _register(client: Client, prototypes: dict[str, Any], rows: NDArray[np.float32], narrator: Narrator) -> float:
    (outlook,) = client.register_classes(_NAME, prototypes).outlooks
    verdict = "hard" if outlook.hard else "easy"
    narrator.tell(f"It ranks as {verdict}, and is likeliest to be confused with {', '.join(outlook.confusers)}.")
    among_unseen, among_all = (
        int((client.classify(_NAME, rows, scope=scope).labels == NEW_LETTER).sum()) for scope in ("unseen", "all")
    )
    narrator.tell(
        f"Of its {len(rows)} samples, {among_unseen} are recognised among unseen classes, and {among_all} among all."
    )
    return 100 * among_unseen / len(rows)


def _export(client: Client, rows: NDArray[np.float32], path: Path, narrator: Narrator) -> float:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, as the library loads
    import onnxruntime

    client.export_onnx(_NAME, path)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    names = json.loads(session.get_modelmeta().custom_metadata_map["class_names"])
    served = client.classify(_NAME, rows)
    columns = [names.index(label) for label in served.labels[:, 0]]
    local = session.run(["probabilities"], {"features": rows})[0][np.arange(len(rows)), columns]
    difference = float(np.abs(local - served.probabilities[:, 0]).max())
    size = path.stat().st_size // 1024
    narrator.tell(
        f"The file has {size} KiB, and its probabilities differ from the server's by {difference:.1g} at most."
    )
    return difference
