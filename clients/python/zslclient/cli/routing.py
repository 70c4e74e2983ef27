"""The command that routes."""

import click

from zslclient.cli.common import Client, Output, command
from zslclient.terminal import display, routing


@command("route")
@click.option(
    "--precision", type=float, metavar="P", help="Keep only rows so sure that this share are right, such as 0.95."
)
@click.option("--off", is_flag=True, help="Stop rejecting the less sure rows.")
def route(client: Client, name: str, precision: float | None, off: bool) -> Output:
    """Reject the less sure rows, so that the rest reach a precision. With no option, show the choices."""
    if precision is not None and off:
        raise click.UsageError("both --precision and --off are set; keep one of them")
    if precision is not None and not 0 < precision < 1:
        raise click.UsageError(f"--precision is {precision:g}; give a share between 0 and 1, such as 0.95")
    if precision or off:
        report = client.set_routing(name, precision)
        return Output(report, [display.live_status(report.version), *routing.described(report)])
    report = client.get_routing(name)
    choices = routing.curve_table(report.curve) if report.curve else ["There are no held-out rows to choose on."]
    return Output(report, [*routing.described(report), "", *choices])
