"""A test that lacks a program or a model is skipped. Under `.ci/run`, which installs them all, it fails."""

import os
import shutil

import pytest


def needs(found, what):
    if not found:
        give_up = pytest.fail if os.environ.get("ZSL_TEST_REQUIRE_TOOLS") == "1" else pytest.skip
        give_up(f"needs {what}")
    return found


def program_path(*names):
    """The first of these that is installed."""
    return needs(next(filter(None, map(shutil.which, names)), None), f"{' or '.join(names)} on PATH")
