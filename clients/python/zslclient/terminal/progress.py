"""Progress bars. They are drawn on standard error, and only on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from zslclient import results

if TYPE_CHECKING:
    from zslclient.client import Client

_SHOWN_LOSSES = 2


@contextmanager
def bar(title: str) -> Iterator[Callable[..., None]]:
    """Yield a function that takes how much is done, how much there is, and optionally a remark."""
    if not sys.stderr.isatty():  # Rich's test mistakes a pipe for a terminal under FORCE_COLOR
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    remark_column = TextColumn("{task.fields[remark]}", markup=False)
    columns = TextColumn(title, markup=False), BarColumn(20), TaskProgressColumn(), TimeElapsedColumn(), remark_column
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("", total=None, remark="")
        yield lambda done, total, remark="": progress.update(task, completed=done, total=total, remark=remark)


def follow(client: "Client", name: str, job_id: int) -> results.Version:
    with bar(f"job {job_id}") as update:

        def show(job: results.Job, steps: list[results.Progress]) -> None:
            remark = f"waiting: {job.waiting_reason}" if job.waiting_reason else job.state
            if steps:
                losses = [f"{loss} {value:.3g}" for loss, value in sorted(steps[-1].losses.items())[:_SHOWN_LOSSES]]
                remark = ", ".join([f"{steps[-1].stage} {steps[-1].step}/{steps[-1].steps}", *losses])
            update(job.fraction, 1, remark)

        return client.wait_for_job(name, job_id, on_update=show)
