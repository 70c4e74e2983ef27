"""Chores that repeat until the process stops."""

import logging
import threading
from collections.abc import Callable

from zslserver.errors import CorruptDataError
from zslserver.outages import cause_of, trouble_of

log = logging.getLogger(__name__)


def repeat(chore: Callable[[], object], seconds: float, stopping: threading.Event, name: str) -> threading.Thread:
    """A chore that fails is tried again next time; a run of failures is logged once."""

    def run() -> None:
        failing = False
        while not stopping.wait(seconds):
            try:
                chore()
            except Exception as error:
                if not failing:
                    unforeseen = not (trouble_of(error) or isinstance(error, CorruptDataError))
                    log.error("%s failed, and will be tried again: %s", name, cause_of(error), exc_info=unforeseen)
                failing = True
            else:
                if failing:
                    log.info("%s works again", name)
                failing = False

    thread = threading.Thread(target=run, name=name, daemon=True)
    thread.start()
    return thread
