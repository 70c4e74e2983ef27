"""Logs go to standard error, as text or as one JSON object a line. Children inherit the choice."""

import logging
import os

FORMAT_VARIABLE = "ZSL_LOG_FORMAT"


def configure_logging() -> None:
    handler = logging.StreamHandler()
    if os.environ.get(FORMAT_VARIABLE) == "json":
        from pythonjsonlogger.json import JsonFormatter

        fields = ["levelname", "name", "process", "message"]
        names = {"levelname": "level", "name": "logger"}
        handler.setFormatter(JsonFormatter(fields, rename_fields=names, timestamp="time"))
    else:
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.captureWarnings(True)
    logging.getLogger("zslserver").setLevel(logging.INFO)
    queue_log = logging.getLogger("dbos")  # finding no handler, it would add one with a format of its own
    queue_log.handlers, queue_log.propagate = [handler], False
    queue_log.setLevel(logging.WARNING)
