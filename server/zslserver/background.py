"""Chores that repeat until the process stops."""

import logging
import threading
from collections.abc import Callable

log = logging.getLogger(__name__)


def repeat(chore: Callable[[], object], seconds: float, stopping: threading.Event, name: str) -> threading.Thread:
    """A chore that fails is tried again next time; a run of failures is logged once."""

    def run() -> None:
        failing = False
        while not stopping.wait(seconds):
            try:
                chore()
            except Exception:
                if not failing:
                    log.exception("%s failed, and will be tried again", name)
                failing = True
            else:
                failing = False

    thread = threading.Thread(target=run, name=name, daemon=True)
    thread.start()
    return thread


def configure_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s", level=logging.WARNING)
    logging.getLogger("zslserver").setLevel(logging.INFO)
