import signal
import subprocess
import sys

import pytest

SWALLOWING = """
import signal, sys
try:
    signal.raise_signal(int(sys.argv[1]))
except BaseException:  # as a module compiled by Cython does
    pass
"""
COMMAND = """
import time, click
from zslclient.cli.main import main, zsl

@zsl.command()
def load():
    import swallowing
    time.sleep(30)

main(["load"])
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_that_comes_during_an_import_still_stops_the_command(tmp_path, number):
    (tmp_path / "swallowing.py").write_text(SWALLOWING)
    done = subprocess.run([sys.executable, "-c", COMMAND, str(number.value)], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr) == (130, b"error: interrupted\n")
