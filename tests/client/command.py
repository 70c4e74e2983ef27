"""Runs the `zsl` command as a script or a person would."""

import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import chdir, suppress
from pathlib import Path

import click
from click.testing import CliRunner

from tests.worlds import SMALL_GAN
from zslclient.cli.main import main

EXECUTABLE = str(Path(sys.executable).with_name("zsl"))
ENDLESS_GAN = SMALL_GAN | {"epochs": 10_000}


def set_flags(settings):
    return [f"--set={key}={value}" for key, value in settings.items()]


class Zsl:
    def __init__(self, address, folder, executable=EXECUTABLE):
        self.folder, self._executable = folder, executable
        self.environment = os.environ | {"ZSL_SERVER": address, "TERM": "xterm", "COLUMNS": "120"}

    def start(self, *arguments, **options):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [self._executable, *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.folder, env=self.environment, encoding="utf-8", **streams | options)

    def run(self, *arguments):
        """Run a command in this process, which saves its imports. Return the exit status, the output and the errors."""
        entry_point = click.Command("zsl", callback=lambda: main(list(map(str, arguments))))
        handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            with chdir(self.folder):
                result = CliRunner().invoke(entry_point, env=self.environment, catch_exceptions=False)
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
        return result.exit_code, result.stdout, result.stderr

    def text(self, *arguments):
        """Return the output of a command that must succeed, with nothing on standard error."""
        status, output, errors = self.run(*arguments)
        assert (status, errors) == (0, ""), errors
        return output

    def table(self, *arguments):
        return [line.split() for line in self.text(*arguments).splitlines()]

    def json(self, *arguments):
        return json.loads(self.text(*arguments, "--json"))

    def failure(self, *arguments):
        return error_line(*self.run(*arguments))

    def on_terminal(self, *arguments, typed=""):
        """Run with only standard output in a pipe. Return the exit status, the output, and the terminal's text."""
        controller, terminal_end = pty.openpty()
        process = self.start(*arguments, stdin=terminal_end, stderr=terminal_end)
        os.close(terminal_end)
        screen = b""
        with open(controller, "r+b", buffering=0) as terminal, suppress(OSError):  # Linux ends a terminal with an error
            terminal.write(typed.encode())
            while data := terminal.read(4096):
                screen += data
        output, _ = process.communicate()
        return process.returncode, output, screen.decode()


class SpawnedZsl(Zsl):
    """Runs every command as a process, for tests of the locale, the installation, or what libraries print."""

    def run(self, *arguments):
        return outcome(self.start(*arguments))


def outcome(process):
    output, errors = process.communicate()
    return process.returncode, output, errors


def error_line(status, output, errors):
    """Return the message of a command that must have failed, with one line on standard error and no output."""
    assert status > 0
    assert output == ""
    assert errors.startswith("error: ")
    assert errors.count("\n") == 1, errors
    return errors
