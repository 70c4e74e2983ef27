"""Commands on jobs."""

import json
import warnings
from contextlib import suppress
from typing import Any

import click

import zslclient
from zslclient.cli.common import Client, Interrupted, Output, command, command_line, parse_number
from zslclient.terminal import accuracy, display
from zslclient.terminal.progress import follow

_WORDS = {"true": True, "false": False, "null": None, "none": None}


def _parse_settings(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for pair in pairs:
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not (key and equals):
            raise click.BadParameter(f"{pair!r} is not KEY=VALUE, such as epochs=10")
        settings[key] = _WORDS.get(text.lower(), text)
        with suppress(ValueError):
            settings[key] = float(text)
        if text.startswith("{"):
            try:
                settings[key] = json.loads(text)
            except (ValueError, RecursionError):
                raise click.BadParameter(f'{key} is not JSON; write it as in {{"owl": 3, "duck": 1}}') from None
    return settings


@command("train")
@click.option(
    "--method",
    default="auto",
    help="Use auto, gaussian, dem, f-clswgan, f-vaegan-d2, tf-vaegan or cada-vae. Add a boost as in dem+harst. "
    "auto+tune also trains the text encoder.",
)
@click.option("--preset", default="quick", help="Use quick, validated, paper-awa2, paper-cub, paper-sun or paper-flo.")
@click.option(
    "--pool",
    metavar="POOL",
    help="Also learn from these rows without labels: unlabeled, unlabeled-unseen, test-unseen or test.",
)
@click.option(
    "--from-version", type=int, default=0, show_default=False, metavar="N", help="Fine-tune this version's generator."
)
@click.option("--seed", type=int, default=0, help="A seed repeats a result on the same data, machine and release.")
@click.option(
    "--set", "settings", multiple=True, metavar="KEY=VALUE", callback=_parse_settings, help="Change this setting."
)
@click.option("--unpromoted", is_flag=True, help="Leave the live version as it is.")
@click.option("--force", is_flag=True, help="Go live even if the new model is clearly worse than the live one.")
@click.option("--gpu", "needs_gpu", is_flag=True, help="Wait for a worker with a GPU.")
@click.option("--detach", is_flag=True, help="Queue the job and return at once.")
def train(client: Client, name: str, method: str, detach: bool, **recipe: Any) -> Output:
    """Train a new version, wait for it, and make it live. Repeat --set to change several settings.

    The guards hold back a model that is clearly worse than the live one, and the command then fails.
    """
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        job = client.submit_job(name, method, **recipe)
    for line in display.warnings(job.warnings):
        click.echo(line, err=True)
    if detach:
        return Output(job, [f"Job {job.id} is queued. Follow it with: {command_line('watch', name, job.id)}"])
    return _follow(client, name, job.id)


@command("watch")
@click.argument("job", type=parse_number)
def watch(client: Client, name: str, job: int) -> Output:
    """Wait for a job, and show its version."""
    return _follow(client, name, job)


@command("cancel")
@click.argument("job", type=parse_number)
def cancel(client: Client, name: str, job: int) -> Output:
    """Stop a job that is queued or running."""
    return Output(client.cancel_job(name, job), [f"Job {job} is cancelled."])


@command("jobs")
def jobs(client: Client, name: str) -> Output:
    """List a classifier's jobs, newest first."""
    found = client.list_jobs(name)
    rows = [
        (job.id, job.recipe.method, job.state, f"{job.fraction:.0%}", job.version or None, job.create_time, job.error)
        for job in found
    ]
    table = display.table(("job", "method", "state", "done", "version", "submitted", "error"), rows)
    reasons = [f"Job {job.id} waits: {job.waiting_reason}." for job in found if job.waiting_reason]
    return Output(found, [*table, *reasons])


@command("workers", on_classifier=False)
def workers(client: Client) -> Output:
    """List the training workers, and what each is doing."""
    found = client.list_workers()
    rows = [
        (
            worker.id,
            worker.host,
            worker.device,
            worker.alive,
            worker.job_id or None,
            worker.classifier,
            worker.memory >> 20 or None,
        )
        for worker in found
    ]
    table = display.table(("worker", "host", "device", "alive", "job", "classifier", "MiB"), rows)
    return Output(found, table if found else ["No worker is running. Start one with: zsl-server worker"])


def _follow(client: Client, name: str, job_id: int) -> Output:
    try:
        version = follow(client, name, job_id)
    except KeyboardInterrupt:
        raise Interrupted(f"job {job_id} goes on; stop it with: {command_line('cancel', name, job_id)}") from None
    except zslclient.HeldBackError as error:
        _shown(name, error.version).print()
        raise
    except zslclient.ZslError as error:
        if error.code.name != "UNAVAILABLE":
            raise
        # A job outlives its server, so training again would only queue a second one.
        raise click.ClickException(f"{error}; then go on with: {command_line('watch', name, job_id)}") from None
    verdict = version.against_live
    if version.live and verdict and verdict.clearly_worse:
        way_back = command_line("promote", name, verdict.old_version)
        click.echo(f"Warning: a clearly worse model has gone live. To bring the last one back: {way_back}", err=True)
    return _shown(name, version)


def _shown(name: str, version: zslclient.Version) -> Output:
    lines = list(accuracy.described(version))
    if version.against_live and version.against_live.clearly_worse:
        lines += ["", *accuracy.losses_table(version.against_live, version.number), ""]
    if not version.live:
        lines.append(f"To make it live: {command_line('promote', name, version.number)}")
    return Output(version, lines)
