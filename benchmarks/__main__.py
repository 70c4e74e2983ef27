"""Each benchmark is imported only when it runs, so that the engine's need no server packages."""

import sys
from collections.abc import Callable
from pathlib import Path

if sys.argv[1:2] == ["gpu"]:  # it runs on borrowed machines, which may lack even click
    from benchmarks import gpu

    sys.exit(gpu.main(sys.argv[2:]))

import click

_TABLES = ("main", "pool", "outside", "ablations", "sweeps", "diagnostics", "oracles")
_BOOSTS = ("splits", "scarce", "oracle")
_AMOUNTS = ("labels", "pools", "some", "newcomers")
_WITH_DATA = ("text", "photos", "processes", "saturated")
_UNDER_LOAD = ("text", "photos", "vectors", "processes", "saturated")
_SERVING = (*_UNDER_LOAD, "stream", "import", "recovery", "restarts", "held")
_GUARDS = ("worse", "routing", "retiring")
_TUNING = ("examples", "packs", "setfit", "mpnet")
_CORRECTIONS = ("texts", "photos", "cost")
_REVIEW = ("labels", "discovery", "weights")
_INTENTS = ("banking77", "clinc150")
_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
def main() -> None:
    """Measure zslengine on this machine. Besides the commands below, `gpu` tests and times a GPU."""


@main.command()
@click.option("--device", default="cpu", help="cpu, or a GPU such as cuda:0.")
@click.option("--rounds", type=click.IntRange(1), default=9, help="Timed rounds, in which the rivals take turns.")
def training(device: str, rounds: int) -> None:
    """One iteration of each base at the papers' size, against plain autograd."""
    from benchmarks.training import run
    from zslengine import InvalidInputError

    try:
        run(device, rounds)
    except InvalidInputError as error:
        raise click.ClickException(str(error)) from None


@main.command()
@click.argument("pack", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--method", "methods", multiple=True, default=("gaussian", "f-clswgan+hars"), help="May be repeated.")
@click.option("--seed", type=click.IntRange(0), default=0)
def service(pack: Path, methods: tuple[str, ...], seed: int) -> None:
    """Accuracy, time, agreement and memory on a pack, through a real server."""
    from benchmarks.service import run

    run(pack, methods, seed)


@main.command()
@click.argument("packs", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--table", "tables", multiple=True, type=click.Choice(_TABLES), default=_TABLES, help="May be repeated.")
@click.option("--method", "methods", multiple=True, metavar="METHOD[@POOL]", help="The main table's rows, if not all.")
@click.option("--preset", default="quick")
@click.option("--seeds", type=click.IntRange(1), default=3, help="For the papers' own rows; the others take one.")
@click.option("--device", default="cpu", help="cpu, or a GPU such as cuda:0.")
@click.option(
    "--results", type=click.Path(file_okay=False, path_type=Path), default="bench-results", help="Keeps each run."
)
def accuracy(
    packs: tuple[Path, ...],
    tables: tuple[str, ...],
    methods: tuple[str, ...],
    preset: str,
    seeds: int,
    device: str,
    results: Path,
) -> None:
    """The papers' tables, for packs or xlsa17 folders. Run again, it carries on where it stopped."""
    from benchmarks.accuracy import comparisons, diagnostics
    from benchmarks.accuracy.study import Study
    from zslclient import ZslError
    from zslengine import InvalidInputError
    from zslengine.methods.devices import check_device

    printers: dict[str, Callable[[Study], None]] = {
        "pool": lambda study: comparisons.pool_table(study, seeds),
        "outside": comparisons.outside_table,
        "ablations": lambda study: comparisons.ablation_table(study, seeds),
        "sweeps": comparisons.sweep_table,
        "diagnostics": diagnostics.diagnostic_tables,
        "oracles": diagnostics.oracle_table,
    }
    try:
        check_device(device)
        studies = [Study(pack, preset, device, results) for pack in packs]
        if "main" in tables:
            comparisons.main_table(studies, seeds, methods)
        for study in studies:
            for table in (table for table in printers if table in tables):
                printers[table](study)
    except (InvalidInputError, ZslError) as error:
        raise click.ClickException(str(error)) from None


@main.command()
@click.argument("packs", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--table", "tables", multiple=True, type=click.Choice(_BOOSTS), default=_BOOSTS, help="May be repeated.")
@click.option("--base", type=click.Choice(("f-clswgan", "f-vaegan-d2", "tf-vaegan")), default="f-vaegan-d2")
@click.option("--splits", type=click.IntRange(1), default=5, help="The first is the pack's own, and the rest random.")
def boosts(packs: tuple[Path, ...], tables: tuple[str, ...], base: str, splits: int) -> None:
    """What HarS and LSA add: over several splits, with scarce data, and with the best epoch on the test rows."""
    from benchmarks.boosts.tables import oracle_table, scarce_table, splits_table

    for table in tables:
        {"splits": splits_table, "scarce": scarce_table, "oracle": oracle_table}[table](packs, base, splits)


@main.command()
@click.argument("packs", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--random-splits", type=click.IntRange(0), default=5, help="Besides each pack's own split.")
def auto(packs: tuple[Path, ...], random_splits: int) -> None:
    """The default method: accuracy, calibration, rejection, pools, examples and suggestions."""
    from benchmarks.auto.tables import run

    run(packs, random_splits)


@main.command()
@click.argument("data", type=_FOLDER)
@click.option(
    "--table", "tables", multiple=True, type=click.Choice(_AMOUNTS), default=_AMOUNTS, help="May be repeated."
)
@click.option("--seeds", type=click.IntRange(1), default=3)
def amounts(data: Path, tables: tuple[str, ...], seeds: int) -> None:
    """The default method from names alone to all the labels, with pools, and with classes added later."""
    from benchmarks.amounts.tables import run

    try:
        run(data, tables, seeds)
    except FileNotFoundError as error:
        raise click.ClickException(f"{error.filename} is missing; see docs/benchmarks.md for the data") from None


@main.command()
@click.argument("data", type=_FOLDER)
@click.option(
    "--table", "tables", multiple=True, type=click.Choice(_REVIEW), default=_REVIEW[:2], help="May be repeated."
)
@click.option("--seeds", type=click.IntRange(1), default=2)
def review(data: Path, tables: tuple[str, ...], seeds: int) -> None:
    """Finding wrong labels and hidden classes in BANKING77. `weights` fits those of discovery again."""
    from benchmarks.review.tables import run

    try:
        run(data, tables, seeds)
    except FileNotFoundError as error:
        raise click.ClickException(f"{error.filename} is missing; see docs/benchmarks.md for the data") from None


@main.command()
@click.option("--method", "methods", multiple=True, default=("auto", "gaussian", "dem", "f-clswgan"))
@click.option("--classes", "class_counts", multiple=True, type=click.IntRange(10), default=(1000, 10_000))
def live(methods: tuple[str, ...], class_counts: tuple[int, ...]) -> None:
    """Registering classes beside classifying callers, through a real server."""
    from benchmarks.live import run

    for class_count in class_counts:
        for method in methods:
            run(method, class_count)


@main.command()
@click.option("--classes", "class_counts", multiple=True, type=click.IntRange(300), default=(10_000, 50_000))
def hardness(class_counts: tuple[int, ...]) -> None:
    """Ranking many classes by hardness, through a real server."""
    from benchmarks.hardness import run

    run(class_counts)


@main.command()
@click.option("--only", multiple=True, help="Run only the jobs whose description has these words. May be repeated.")
def memory(only: tuple[str, ...]) -> None:
    """Jobs' estimated memory against their peaks, through a real server. It fails if an estimate is too low."""
    from benchmarks.memory import run

    if not run(only):
        raise click.ClickException("a job took more memory than its estimate")


@main.command()
def console() -> None:
    """The console's pages with 10,000 classes and 100,000 texts. It needs `chromium` on PATH."""
    from benchmarks.console import run

    run()


@main.command()
def space() -> None:
    """The database's size as samples are replaced and deleted. It takes about twelve minutes."""
    from benchmarks.space import run

    run()


@main.command()
@click.argument("data", type=_FOLDER)
@click.option("--table", "tables", multiple=True, type=click.Choice(_CORRECTIONS), default=_CORRECTIONS)
@click.option("--seeds", type=click.IntRange(1), default=3, help="Splits of the texts, and rounds of timing.")
def corrections(data: Path, tables: tuple[str, ...], seeds: int) -> None:
    """Corrections and their near copies, and the cost of those and of a sample of traffic, through a real server."""
    from tempfile import TemporaryDirectory

    from benchmarks.corrections import cost, effect
    from zslclient import Client
    from zslclient.demo.local_server import local_server

    with TemporaryDirectory() as folder, local_server(Path(folder)) as server, Client(server.address) as client:
        if "texts" in tables:
            effect.on_texts(client, data, seeds)
        if "photos" in tables:
            effect.on_photos(client, data)
        if "cost" in tables:
            cost.run(client, data, seeds)


@main.command()
@click.argument("data", type=_FOLDER)
@click.option("--rows", type=click.IntRange(1), help="How many test rows of each set to use, if not all.")
def encoders(data: Path, rows: int | None) -> None:
    """Accuracy from class names alone, through a real server. DATA is a folder with banking77 and grocery."""
    from benchmarks.encoders import run

    try:
        run(data, rows)
    except FileNotFoundError as error:
        raise click.ClickException(f"{error.filename} is missing; see docs/benchmarks.md for the data") from None


@main.command()
@click.argument("data", type=_FOLDER)
@click.option("--table", "tables", multiple=True, type=click.Choice(_GUARDS), default=_GUARDS, help="May be repeated.")
@click.option("--seeds", type=click.IntRange(1), default=3)
@click.option("--budget", type=click.FloatRange(1), default=60, help="The setting of each training.")
def guards(data: Path, tables: tuple[str, ...], seeds: int, budget: float) -> None:
    """Holding back a worse model, routing, and retiring a class. DATA is a folder with banking77.npz."""
    from benchmarks.guards.tables import run

    try:
        run(data, tables, seeds, budget)
    except FileNotFoundError as error:
        raise click.ClickException(f"{error.filename} is missing; see docs/benchmarks.md for the data") from None


@main.command()
@click.argument("data", type=_FOLDER)
@click.option("--table", "tables", multiple=True, type=click.Choice(_TUNING), default=_TUNING, help="May be repeated.")
@click.option("--set", "sets", multiple=True, type=click.Choice(_INTENTS), default=_INTENTS, help="May be repeated.")
@click.option("--seeds", type=click.IntRange(1), default=3)
@click.option("--device", default="cpu", help="cpu, or a GPU such as cuda:0.")
def tuning(data: Path, tables: tuple[str, ...], sets: tuple[str, ...], seeds: int, device: str) -> None:
    """`auto+tune` beside `auto` and SetFit. DATA is a folder with banking77 and clinc150, as texts and as packs."""
    from benchmarks.serving.programs import BenchmarkError
    from benchmarks.tuning.tables import run

    try:
        run(data, tables, sets, seeds, device)
    except BenchmarkError as error:
        raise click.ClickException(str(error)) from None
    except FileNotFoundError as error:
        raise click.ClickException(f"{error.filename} is missing; see docs/benchmarks.md for the data") from None


@main.command()
@click.option(
    "--table",
    "tables",
    multiple=True,
    type=click.Choice((*_SERVING, "speed")),
    help="May be repeated; all by default. `speed` is the first five.",
)
@click.option("--data", type=_FOLDER, help=f"A folder with banking77 and grocery, for {', '.join(_WITH_DATA)}.")
@click.option("--method", default="gaussian", help="Trains the model that is served vectors.")
@click.option("--rounds", type=click.IntRange(1), default=5, help="Timed rounds, in which the rivals take turns.")
@click.option("--quick", is_flag=True, help="One short round, which shows only that everything runs.")
@click.option("--peers/--no-peers", default=True, help="The other servers, each installed on first use.")
@click.option("--database-url", help="For the table `recovery`: an empty database, in place of SQLite.")
def serving(
    tables: tuple[str, ...],
    data: Path | None,
    method: str,
    rounds: int,
    quick: bool,
    peers: bool,
    database_url: str | None,
) -> None:
    """Latency and throughput against other servers; memory at scale; and the time that recovery takes."""
    from benchmarks.serving import held, photos, recovery, restarts, saturated, scale, text, vectors
    from benchmarks.serving.programs import BenchmarkError, check_machine
    from benchmarks.serving.rounds import Effort

    effort = Effort(1, 0.5, peers) if quick else Effort(rounds, 1.5, peers)
    printers: dict[str, Callable[[], None]] = {
        "vectors": lambda: vectors.run(method, effort),
        "stream": scale.stream,
        "import": scale.imports,
        "recovery": lambda: recovery.run(database_url, effort.rounds),
        "restarts": lambda: restarts.run(4 * effort.rounds),
        "held": held.run,
    }
    if data:
        printers |= {
            "text": lambda: text.against_peers(data, effort),
            "photos": lambda: photos.run(data, effort),
            "processes": lambda: text.with_two_processes(data, effort),
            "saturated": lambda: saturated.run(data, method, effort),
        }
    chosen = [part for table in tables or _SERVING for part in (_UNDER_LOAD if table == "speed" else [table])]
    try:
        if set(chosen) & set(_UNDER_LOAD):
            check_machine()
        for table in chosen:
            if table in printers:
                printers[table]()
            else:
                print(f"\nThe table `{table}` was skipped, since it needs --data.", flush=True)
    except BenchmarkError as error:
        raise click.ClickException(str(error)) from None
    except FileNotFoundError as error:
        raise click.ClickException(f"{error.filename} is missing; see docs/benchmarks.md for the data") from None


@main.command()
@click.option("--minutes", type=click.FloatRange(0, min_open=True), default=10, help="How long it writes.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Decides the writes and faults, but not their timing.")
@click.option("--stale-seconds", type=click.FloatRange(0), default=1, help="How far behind a server may answer.")
def soak(minutes: float, seed: int, stale_seconds: float) -> None:
    """Writes, calls, trainings, kills and restarts on PostgreSQL with two servers, checked against a model."""
    from benchmarks.serving.programs import BenchmarkError
    from benchmarks.soak.running import run

    try:
        run(60 * minutes, seed, stale_seconds)
    except BenchmarkError as error:
        raise click.ClickException(str(error)) from None


main(prog_name="./run bench")
