"""The Python client of a zslengine server. Only the names in `__all__` are public."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from zslclient.results import (
    Acceptance,
    Candidate,
    Class,
    ClassAccuracy,
    Classification,
    Classifier,
    ClassLoss,
    ClassOutlook,
    ClassUpdate,
    Comparison,
    Corrected,
    CurvePoint,
    DataChange,
    Discovery,
    Encoder,
    Evaluation,
    FormerName,
    Group,
    Guess,
    Hardness,
    HeadToHead,
    ImportSummary,
    Job,
    Metrics,
    Mistake,
    PrecisionCurve,
    Progress,
    RankedClass,
    Ranking,
    Recipe,
    Registration,
    Rollback,
    Routing,
    RoutingReport,
    Sample,
    SampleUpdate,
    Shortlist,
    Suggestion,
    TakenRows,
    TakenShare,
    TrainingSet,
    Undone,
    UploadCount,
    Version,
    Worker,
    WrongLabels,
)

if TYPE_CHECKING:
    from zslclient.arguments import ClassChange
    from zslclient.async_client import AsyncClient
    from zslclient.client import Client
    from zslclient.embedding.vectors import encode_descriptions, encode_samples
    from zslclient.errors import HeldBackError, ZslError
    from zslclient.report.page import write_report
    from zslclient.workflows.comparing import compare_versions
    from zslclient.workflows.creating import create_from_names
    from zslclient.workflows.importing.pipeline import import_dataset, import_files

__all__ = [
    "Acceptance",
    "AsyncClient",
    "Candidate",
    "Class",
    "ClassAccuracy",
    "ClassChange",
    "ClassLoss",
    "ClassOutlook",
    "ClassUpdate",
    "Classification",
    "Classifier",
    "Client",
    "Comparison",
    "Corrected",
    "CurvePoint",
    "DataChange",
    "Discovery",
    "Encoder",
    "Evaluation",
    "FormerName",
    "Group",
    "Guess",
    "Hardness",
    "HeadToHead",
    "HeldBackError",
    "ImportSummary",
    "Job",
    "Metrics",
    "Mistake",
    "PrecisionCurve",
    "Progress",
    "RankedClass",
    "Ranking",
    "Recipe",
    "Registration",
    "Rollback",
    "Routing",
    "RoutingReport",
    "Sample",
    "SampleUpdate",
    "Shortlist",
    "Suggestion",
    "TakenRows",
    "TakenShare",
    "TrainingSet",
    "Undone",
    "UploadCount",
    "Version",
    "Worker",
    "WrongLabels",
    "ZslError",
    "compare_versions",
    "create_from_names",
    "encode_descriptions",
    "encode_samples",
    "import_dataset",
    "import_files",
    "write_report",
]

# gRPC and NumPy load on first use, so that `zsl --help` is quick.
_LAZY = {
    "AsyncClient": "async_client",
    "ClassChange": "arguments",
    "Client": "client",
    "HeldBackError": "errors",
    "ZslError": "errors",
    "compare_versions": "workflows.comparing",
    "create_from_names": "workflows.creating",
    "encode_samples": "embedding.vectors",
    "encode_descriptions": "embedding.vectors",
    "import_dataset": "workflows.importing.pipeline",
    "import_files": "workflows.importing.pipeline",
    "write_report": "report.page",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'zslclient' has no attribute {name!r}")
    return getattr(import_module(f"zslclient.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return __all__
