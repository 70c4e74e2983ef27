"""Reads the manual's pages, and follows their examples as a reader would."""

import io
import re
import shlex
import subprocess
from contextlib import redirect_stdout
from pathlib import Path

from tests.client.command import Zsl
from tests.programs import program_path

ROOT = Path(__file__).parents[2]
PAGES = {path.relative_to(ROOT).as_posix(): path.read_text("utf-8") for path in ROOT.glob("docs/**/*.md")}
PAGES["README.md"] = (ROOT / "README.md").read_text("utf-8")


def code_blocks(page):
    """Return each block's language, the name of the file that it is saved as (if any), and its text."""
    return re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE)


def follow(pages, address, http_address=""):
    """Save the pages' files and run their console sessions and Python, in order. Return what the Python printed."""
    variables, printed = {}, ""
    for language, file_name, text in (block for page in pages for block in code_blocks(page)):
        if file_name:
            Path(file_name).write_text(text, "utf-8")
        elif language == "console":
            _replay_session(text.replace("127.0.0.1:8080", http_address), address)
        elif language == "python":
            printed += _run_program(text.replace("127.0.0.1:50051", address), variables)
    return printed


def _replay_session(session, address):
    steps = re.findall(r"^\$ (zsl|curl) (.*)\n((?:[^$].*\n)*)", session, re.MULTILINE)
    assert len(steps) == session.count("$ ") > 0
    for program, command, shown in steps:
        if program == "curl":
            arguments = [program_path("curl"), "--noproxy", "*", *shlex.split(command)]
            _assert_matches(shown, subprocess.run(arguments, capture_output=True, text=True, check=True).stdout + "\n")
            continue
        status, output, errors = Zsl(address, Path.cwd()).run(*shlex.split(command))
        fails = re.search("^error: ", shown, re.MULTILINE) is not None
        assert (status != 0, errors != "") == (fails, fails), f"{command}: {errors}"
        _assert_matches(shown, output + errors)


def _run_program(program, variables):
    """A comment after a `print` is what that line must print."""
    with redirect_stdout(io.StringIO()) as output:
        exec(program, variables)
    comments = re.findall(r"^ *print\(.*?(?:  # (.*))?$", program, re.MULTILINE)
    for comment, line in zip(comments, output.getvalue().splitlines(), strict=True):
        _assert_matches(comment or "...", line)
    return output.getvalue()


def _assert_matches(shown, printed):
    """In what a page shows, `...` stands for anything."""
    pattern = ".*".join(map(re.escape, re.split(r"\.\.\.\n?", shown)))
    assert re.fullmatch(pattern, printed, re.DOTALL), f"the page shows:\n{shown}\nbut the output is:\n{printed}"
