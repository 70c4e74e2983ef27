"""Latency and throughput. The servers take turns in each round, and each ratio is the median over the rounds."""

import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks.printing import print_table
from benchmarks.serving import contenders, world
from benchmarks.serving.contenders import Contender
from benchmarks.serving.load import Measurement, measure
from zslclient import Client
from zslclient.demo.local_server import local_server

_NAME = "served"
_SECONDS = 2.0
_ECHO_THREADS = (32, 2, 1)  # the first echo server has a thread for each caller
_LOADS = {"one": (1, 1), "many": (1, 32), "batches": (128, 4)}  # rows a call, and callers
_FIGURES = {
    "one row: median, ms": ("one", "median_ms"),
    "one row: p99, ms": ("one", "p99_ms"),
    "calls a second, 32 callers": ("many", "rows_a_second"),
    "rows a second, 4 callers of 128": ("batches", "rows_a_second"),
}

_Rounds = dict[tuple[str, str], list[Measurement]]  # by contender and load


def run(method: str, rounds: int, with_peers: bool) -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = stack.enter_context(local_server(folder / "data"))
        client = stack.enter_context(Client(server.address))
        world.fill(client, _NAME)
        client.train(_NAME, method)
        client.export_onnx(_NAME, model := folder / "model.onnx")
        ours = contenders.zslengine(server.address, _NAME)
        launchers = [contenders.echo(ours.encode, threads) for threads in _ECHO_THREADS]
        if with_peers:
            launchers += [contenders.mlserver(model, 0), contenders.mlserver(model, 2)]
            launchers += [contenders.bentoml(model, 1), contenders.bentoml(model, 2)]
        servers = [ours, *map(stack.enter_context, launchers)]
        _check_agreement(servers)
        _print(_compare(servers, rounds), [contender.name for contender in servers])
        _beside_training(client, ours, rounds)


def _check_agreement(servers: list[Contender]) -> None:
    rows = world.rows(64)
    answers = [server.best_classes(server.connect()(server.encode(rows))) for server in servers if server.best_classes]
    if any(answer != answers[0] for answer in answers):
        raise RuntimeError("the servers do not give the same answers")


def _compare(servers: list[Contender], rounds: int) -> _Rounds:
    results: _Rounds = {}
    for _ in range(rounds):
        for load, (row_count, callers) in _LOADS.items():
            for contender in servers:
                result = measure(contender, world.rows(row_count), callers, _SECONDS)
                results.setdefault((contender.name, load), []).append(result)
    return results


def _print(results: _Rounds, names: list[str]) -> None:
    def values(name: str, figure: str) -> list[float]:
        load, field = _FIGURES[figure]
        return [getattr(measurement, field) for measurement in results[name, load]]

    def ratio(figure: str, rivals: list[str]) -> str:
        best = (min if figure.endswith("ms") else max)(rivals, key=lambda name: median(values(name, figure)))
        ratios = [ours / theirs for ours, theirs in zip(values(names[0], figure), values(best, figure), strict=True)]
        return f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"

    def cell(name: str, figure: str) -> str:
        return format(median(values(name, figure)), ".3f" if figure.endswith("ms") else ",.0f")

    rows = [[name, *(cell(name, figure) for figure in _FIGURES)] for name in names]
    echoes, peers = names[1 : 1 + len(_ECHO_THREADS)], names[1 + len(_ECHO_THREADS) :]
    for title, rivals in ((echoes[0], echoes[:1]), ("the best echo", echoes), ("the best peer", peers)):
        if rivals:
            rows.append([f"{names[0]} over {title}", *(ratio(figure, rivals) for figure in _FIGURES)])
    print_table("latency and throughput", ["server", *_FIGURES], rows)


def _beside_training(client: Client, ours: Contender, rounds: int) -> None:
    def p99() -> float:
        return median(measure(ours, world.rows(1), 1, _SECONDS).p99_ms for _ in range(rounds))

    idle, job = p99(), client.submit_job(_NAME, "f-clswgan", preset="paper-cub", settings={"epochs": 10_000})
    while not client.get_job(_NAME, job.id).fraction:
        time.sleep(1)
    busy = p99()
    if client.cancel_job(_NAME, job.id).attempts != 1:
        raise RuntimeError("the job did not train throughout")
    cells = [f"{idle:.3f}", f"{busy:.3f}", f"{busy / idle:.2f}"]
    print_table("one row's p99 while a GAN trains on the same machine", ["idle, ms", "busy, ms", "ratio"], [cells])
