"""Photographs over HTTP, with SigLIP, against transformers."""

import base64
import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.datasets import Sample, TestSet, grocery, in_words
from benchmarks.serving import contenders
from benchmarks.serving.contenders import JSON, Contender, as_json
from benchmarks.serving.programs import free_port
from benchmarks.serving.rounds import Comparison, Effort, Figure, print_results, take_turns_with_samples

_MODEL = "google/siglip-base-patch16-224"
_FIGURES = (
    Figure("one photograph: median, ms", "one", lambda turn: turn.median_ms),
    Figure("photographs a second", "one", lambda turn: turn.calls_a_second),
)

_Contender = Contender[Sample[bytes]]


def run(data: Path, effort: Effort) -> None:
    photos = grocery(data)
    with ExitStack() as stack:
        server = stack.enter_context(contenders.zslengine())
        photos.create_from_names(server.client)
        ours: _Contender = server.over_http("zslengine", photos.name, "image/jpeg", lambda sample: sample.content)
        peers, notes = contenders.start_peers(stack, [_transformers(photos)] if effort.with_peers else [])
        results = take_turns_with_samples([ours, *peers], photos, {"one": 1}, effort)
    comparisons = [Comparison(ours.name, peer.name, [peer.name]) for peer in peers]
    print_results("photographs", results, _FIGURES, comparisons, notes)


@contextmanager
def _transformers(photos: TestSet[bytes]) -> Iterator[list[_Contender]]:
    """The pipeline encodes its labels on every call. With two it does little of that, and the tower alone does none."""
    port, names = free_port(), photos.class_names

    def pipeline(title: str, labels: Callable[[str], list[str]]) -> _Contender:
        def request(sample: Sample[bytes]) -> bytes:
            image = base64.b64encode(sample.content).decode()
            return as_json({"image": image, "classes": labels(sample.label)})

        return Contender(f"the pipeline with {title} labels", port, "/pipeline", JSON, request, json.loads)

    tower: _Contender = Contender(
        "its image tower alone", port, "/tower", "image/jpeg", lambda sample: sample.content, json.loads
    )
    files = {"classes.json": as_json({name: in_words(name) for name in names})}
    command = contenders.uvicorn("for_transformers", port)
    with contenders.peer("transformers", command, files, BENCH_MODEL=_MODEL) as program:
        program.wait_until(lambda: tower.ask(photos.samples[0]))
        yield [
            pipeline(f"all {len(names)}", lambda _: names),
            pipeline("two", lambda label: [names[names.index(label) - 1], label]),
            tower,
        ]
