"""The Python client of a zslengine server. Only the names in `__all__` are public (docs/client.md)."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from zslclient.results import (
    Class,
    ClassAccuracy,
    Classification,
    Classifier,
    Evaluation,
    Hardness,
    ImportSummary,
    Job,
    Metrics,
    Progress,
    RankedClass,
    Ranking,
    Recipe,
    Registration,
    Version,
)

if TYPE_CHECKING:
    from zslclient.client import Client
    from zslclient.errors import ZslError
    from zslclient.importing import import_dataset

__all__ = [
    "Class",
    "ClassAccuracy",
    "Classification",
    "Classifier",
    "Client",
    "Evaluation",
    "Hardness",
    "ImportSummary",
    "Job",
    "Metrics",
    "Progress",
    "RankedClass",
    "Ranking",
    "Recipe",
    "Registration",
    "Version",
    "ZslError",
    "import_dataset",
]

# gRPC and NumPy load on first use, so that `zsl --help` is quick.
_LAZY = {"Client": "client", "ZslError": "errors", "import_dataset": "importing"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'zslclient' has no attribute {name!r}")
    return getattr(import_module(f"zslclient.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return __all__
