"""The tables of `./run bench tuning`. Every figure is on test rows, but for the estimate."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.auto.figures import calibration_error
from benchmarks.printing import print_table, summary
from benchmarks.serving.programs import peer_commands
from benchmarks.tuning.sets import Division, five_examples, pack_split
from zslencoders.choice import DEFAULT_MODELS
from zslencoders.encoder import Encoder
from zslencoders.preparing import prepare
from zslengine import TrainingData, TrainingResult, evaluate, train
from zslengine.arrays import Floats
from zslengine.tuning import Corpus, train_tuned

Figures = dict[str, float | None]

_MINILM, _MPNET = DEFAULT_MODELS["text"], "sentence-transformers/all-mpnet-base-v2"
_FALSE_REJECT_RATE = 0.05
_SETFIT_ITERATIONS = 2  # each text is in this many pairs of one class, and as many of two; its paper has 20
_SHARED = ("calibration error", "rejected at 5%", "CPU seconds")
_OF_EXAMPLES, _OF_PACKS = ("accuracy", "estimate", *_SHARED), ("T1", "U", "S", "H", "estimate", *_SHARED)


def run(data: Path, tables: Sequence[str], sets: Sequence[str], seeds: int, device: str) -> None:
    def compare(title: str, divisions: Iterable[Division], model: str, columns: Sequence[str]) -> None:
        rows = (row for division in divisions for row in _compared(division, model, columns, seeds, device))
        print_table(title, ("set", "method", "kept", *columns), rows)

    examples = [five_examples(data, name) for name in sets]
    if "examples" in tables:
        compare("Five examples a class", examples, _MINILM, _OF_EXAMPLES)
    if "packs" in tables:
        compare("The packs' splits", (pack_split(data, name) for name in sets), _MINILM, _OF_PACKS)
    if "setfit" in tables:
        print_table("SetFit", ("set", "accuracy", "CPU seconds"), (_setfit(division, seeds) for division in examples))
    if "mpnet" in tables:
        compare("Five examples a class, with MPNet", examples, _MPNET, _OF_EXAMPLES)


def _compared(division: Division, model: str, columns: Sequence[str], seeds: int, device: str) -> Iterator[list[str]]:
    encoder = Encoder(folder := prepare("text", model))
    names = [encoder.name_as_text(name) for name in division.class_names]
    features, test = (encoder.encode_texts(texts).vectors for texts in (division.texts, division.test_texts))
    prototypes, corpus = (
        encoder.encode_descriptions(names).vectors,
        Corpus(folder, division.texts, [[name] for name in names]),
    )
    data = TrainingData(
        features, division.labels, division.class_names, prototypes, shared_space=True, encoder=f"text:{model}"
    )
    for method in ("auto", "auto+tune"):
        runs, kept = [], 0
        for seed in range(seeds):
            with tempfile.TemporaryDirectory() as target:
                started = time.process_time()
                if method == "auto":
                    result, is_tuned = train(data, seed=seed, device=device), False
                else:
                    result, is_tuned = train_tuned(data, corpus, Path(target), seed=seed, device=device)
                seconds, kept = time.process_time() - started, kept + is_tuned
                rows = Encoder(Path(target)).encode_texts(division.test_texts).vectors if is_tuned else test
            runs.append(_figures(result, rows, division.test_labels) | {"CPU seconds": seconds})
            print(f"{division.name}, {method}, seed {seed}: {result.notes[0]}", file=sys.stderr, flush=True)
        cells = (summary((run[name] for run in runs), ".0f" if name == "CPU seconds" else ".1f") for name in columns)
        yield [f"`{division.name}`", f"`{method}`", "" if method == "auto" else f"{kept} of {seeds}", *cells]


def _figures(result: TrainingResult, rows: Floats, labels: list[str]) -> Figures:
    model, expected = result.model, result.expected
    metrics, probabilities = evaluate(model, rows, labels), model.predict_proba(rows)
    hits = np.array(model.class_names())[probabilities.argmax(axis=1)] == labels
    return {
        "accuracy": metrics.accuracy,
        "T1": metrics.t1,
        "U": metrics.u,
        "S": metrics.s,
        "H": metrics.h,
        "estimate": None if expected is None else expected.accuracy if metrics.h is None else expected.h,
        "calibration error": 100 * calibration_error(probabilities.max(axis=1), hits),
        "rejected at 5%": 100 * float(model.rejects(rows, _FALSE_REJECT_RATE).mean()),
    }


def _setfit(division: Division, seeds: int) -> list[str]:
    command = [peer_commands("setfit") / "python", Path(__file__).with_name("for_setfit.py")]
    task = {"model": _MINILM, "texts": division.texts, "labels": division.labels, "questions": division.test_texts}
    accuracies, seconds = [], []
    for seed in range(seeds):
        given = json.dumps(task | {"iterations": _SETFIT_ITERATIONS, "seed": seed})
        with tempfile.TemporaryDirectory() as folder:
            done = subprocess.run(command, input=given, stdout=subprocess.PIPE, text=True, cwd=folder, check=True)
        answer = json.loads(done.stdout.splitlines()[-1])
        accuracies.append(100 * float(np.mean(np.array(answer["answers"]) == division.test_labels)))
        seconds.append(answer["seconds"])
    return [f"`{division.name}`", summary(accuracies), summary(seconds, ".0f")]
