import gc
import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("tests.server.harness")

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# A shell starts background jobs with Ctrl-C ignored, and their children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

LONG_GROUPS = [
    "tests/server/api/",
    "tests/engine/",
    "tests/client/test_demo.py",
    "tests/client/",
    "tests/server/console/",
]


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Imports leave many lasting objects, and the garbage collector would spend seconds scanning them."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share trained models or a server run in one process. Long groups start first, so no core idles."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(_group_of(item)))
    first = [*LONG_GROUPS, None]
    items.sort(key=lambda item: first.index(group if (group := _group_of(item)) in LONG_GROUPS else None))


def _group_of(item):
    return next((group for group in LONG_GROUPS if item.nodeid.startswith(group)), item.nodeid.partition("::")[0])


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets, which are not ours to ship."""
    folder = Path(os.environ.get("ZSL_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the public data sets; set ZSL_TEST_DATA to their folder")
    return folder
