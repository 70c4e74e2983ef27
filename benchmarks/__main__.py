"""Each benchmark is imported only when it runs, so that the engine's need no server packages."""

from pathlib import Path

import click


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
def main() -> None:
    """Measure zslengine on this machine."""


@main.command()
@click.option("--device", default="cpu", help="cpu, or a GPU such as cuda:0.")
@click.option("--rounds", type=click.IntRange(1), default=9, help="Timed rounds, in which the rivals take turns.")
def training(device: str, rounds: int) -> None:
    """One GAN iteration at the papers' size, against plain autograd."""
    from benchmarks.training import run

    run(device, rounds)


@main.command()
@click.argument("pack", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--method", "methods", multiple=True, default=("gaussian", "f-clswgan+hars"), help="May be repeated.")
@click.option("--seed", type=click.IntRange(0), default=0)
def service(pack: Path, methods: tuple[str, ...], seed: int) -> None:
    """Accuracy, time, agreement and memory on a pack, through a real server."""
    from benchmarks.service import run

    run(pack, methods, seed)


main(prog_name="./run bench")
