"""Runs the installed `zsl` command as a script or a person would."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tests.worlds import SMALL_GAN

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

    def text(self, *arguments):
        """The output of a command that must succeed, with nothing on standard error."""
        process = self.start(*arguments)
        output, errors = process.communicate()
        assert (process.returncode, errors) == (0, ""), errors
        return output

    def table(self, *arguments):
        return [line.split() for line in self.text(*arguments).splitlines()]

    def json(self, *arguments):
        return json.loads(self.text(*arguments, "--json"))

    def failure(self, *arguments):
        return failure_of(self.start(*arguments))

    def on_terminal(self, *arguments, typed=""):
        """With standard output alone in a pipe. Return the exit status, the output, and what the screen got."""
        ours, theirs = pty.openpty()
        process = self.start(*arguments, stdin=theirs, stderr=theirs)
        os.close(theirs)
        screen = b""
        with open(ours, "r+b", buffering=0) as terminal, suppress(OSError):  # Linux ends a terminal with an error
            terminal.write(typed.encode())
            while data := terminal.read(4096):
                screen += data
        output, _ = process.communicate()
        return process.returncode, output, screen.decode()


def failure_of(process):
    """The message of a command that must fail, with one line on standard error and no output."""
    output, errors = process.communicate()
    assert process.returncode > 0
    assert output == ""
    assert errors.startswith("error: ")
    assert errors.count("\n") == 1, errors
    return errors
