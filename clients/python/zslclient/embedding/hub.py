"""Loads the libraries and the models that both encoders need."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

import grpc

from zslclient.errors import ZslError


def check_extra(extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        message = f'the {extra} encoder needs its extra; in the project\'s folder, run: pip install ".[{extra}]"'
        raise ZslError(message, grpc.StatusCode.FAILED_PRECONDITION)


@contextmanager
def loading(model: str, needs: str) -> Iterator[None]:
    """Report any error as a failure to load the model, since the libraries raise many kinds for that."""
    for variable in ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY"):
        os.environ.setdefault(variable, "1")
    if not os.isatty(2):
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    try:
        import huggingface_hub  # noqa: F401  it sets its own logger's level as it loads

        logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
        yield
    except Exception as error:
        cause = " ".join(str(error).split())[:200]
        raise ZslError(
            f"cannot load the model {model!r} ({cause}); check the network, or give a model or folder with {needs}",
            grpc.StatusCode.FAILED_PRECONDITION,
        ) from None
