"""The demo, which goes from an import to an export through a real server."""

import json
import os
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zslclient.client import Client
from zslclient.demo.glyphs import NEW_LETTER, ExampleFiles, write_example
from zslclient.demo.local_server import local_server
from zslclient.results import Version
from zslclient.terminal import display
from zslclient.terminal.progress import follow
from zslclient.workflows.importing.pipeline import import_dataset

_NAME = "glyphs"
_BRIEF_GAN = {"epochs": 5, "critic_steps": 2, "learning_rate": 2e-3, "averaging": 0.98}
_RECIPES: dict[str, dict[str, Any]] = {"gaussian": {}, "f-clswgan+hars": _BRIEF_GAN}
_SHOWN_AT_EACH_END = 4
_NEXT_STEPS = """
The server and its files are gone. To do the same by hand, run `./run serve`, and in a second terminal:
   source .venv/bin/activate
   zsl example example
   zsl import glyphs example/glyphs.npz
   zsl train glyphs
   zsl register glyphs example/new-class.json
   zsl report glyphs report.html
   zsl classify glyphs example/new-rows.npy
For your own data, see docs/getting-started.md."""

Say = Callable[[str], None]


def walk_through(say: Say) -> dict[str, Any]:
    """Describe each step as it happens, and return the figures."""
    # The example is too small to gain from threads, and on a busy machine they wait on each other for minutes.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    say("1. Start a server and its worker on a temporary SQLite database.")
    with (
        tempfile.TemporaryDirectory(prefix="zsl-demo-") as folder,
        local_server(Path(folder)) as server,
        Client(server.address, tls=False) as client,
    ):
        files = _import(client, Path(folder), say)
        versions = _train(client, say)
        _show_hardness(client, versions[-1], say)
        new_class_accuracy = _register(client, files, say)
        difference = _export(client, np.load(files.new_rows), Path(folder, "glyphs.onnx"), say)
    say(_NEXT_STEPS)
    return {"versions": versions, "new_class_accuracy": new_class_accuracy, "export_difference": difference}


def _import(client: Client, folder: Path, say: Say) -> ExampleFiles:
    say("\n2. Import the example: letters in 15 fonts as 16x16 pixels, each described by one 8x8 picture.")
    files = write_example(folder)
    done = import_dataset(client, _NAME, files.pack)
    say(f"   {done.seen_classes} seen classes have {done.train_rows} training rows; {done.unseen_classes} have none.")
    return files


def _train(client: Client, say: Say) -> list[Version]:
    say("\n3. Train the closed-form baseline, then a generator with HarS.")
    versions, rows = [], []
    for method, settings in _RECIPES.items():
        started = time.monotonic()
        versions.append(follow(client, _NAME, client.submit_job(_NAME, method, settings=settings).id))
        rows.append((method, *display.figures(versions[-1].metrics), time.monotonic() - started))
    _indent(display.table(("method", *display.FIGURES, "seconds"), rows), say)
    say("   T1: accuracy among the unseen classes. U, S: unseen and seen among all. H: their harmonic mean.")
    return versions


def _show_hardness(client: Client, version: Version, say: Say) -> None:
    say("\n4. The hardness ranking, made from prototypes alone, beside the accuracy that followed.")
    assert version.metrics is not None
    accuracy = {entry.name: entry.unseen_accuracy for entry in version.metrics.classes}
    ranked = client.get_hardness(_NAME).ranking.classes
    rows = [(entry.name, f"{entry.score: .3f}", entry.hard, accuracy[entry.name]) for entry in ranked]
    shown = [*rows[:_SHOWN_AT_EACH_END], ("...", "", "", ""), *rows[-_SHOWN_AT_EACH_END:]]
    _indent(display.table(("class", "score", "hard", "accuracy"), shown), say)


def _register(client: Client, files: ExampleFiles, say: Say) -> float:
    say(f"\n5. Register {NEW_LETTER}, which training never met, from its one picture.")
    prototypes, rows = json.loads(files.new_class.read_bytes()), np.load(files.new_rows)
    started = time.monotonic()
    done = client.register_classes(_NAME, prototypes)
    say(f"   Version {done.version} was live after {1000 * (time.monotonic() - started):.0f} ms.")
    (outlook,) = done.outlooks
    verdict = "hard" if outlook.hard else "easy"
    say(f"   It ranks as {verdict}, and is likeliest to be confused with {', '.join(outlook.confusers)}.")
    among_unseen, among_all = (
        int((client.classify(_NAME, rows, scope=scope).labels == NEW_LETTER).sum()) for scope in ("unseen", "all")
    )
    say(
        f"   Of its {len(rows)} samples, {among_unseen} are recognised among unseen classes, and {among_all} among all."
    )
    return 100 * among_unseen / len(rows)


def _export(client: Client, rows: NDArray[np.float32], path: Path, say: Say) -> float:
    say("\n6. Export ONNX, and run the file without the server.")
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
    say(f"   {size} KiB; its probabilities differ from the server's by at most {difference:.0e}.")
    return difference


def _indent(lines: Iterable[str], say: Say) -> None:
    for line in lines:
        say(f"   {line}")
