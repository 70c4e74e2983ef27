"""The limits that the server enforces, with their values from the code."""

from tools.reference.markdown import table
from zslapi import limits
from zslapi.names import LONGEST_NAME

_COUNTS = {
    "MOST_RESULTS_A_MESSAGE": "Rows × `top_k` in a message",
    "MOST_CLASSES": "Classes in a classifier",
    "MOST_SAMPLES": "Samples in a classifier",
    "MOST_CLASSES_A_CALL": "Classes in one `RegisterClasses` or `ChangeClasses`",
    "MOST_SAMPLES_A_CALL": "Examples in one `ChangeClasses`, or samples in one `ChangeSamples`",
    "MOST_SUGGESTIONS": "Samples from one `SuggestSamples`",
    "MOST_OPEN_JOBS": "Queued and running jobs in a database",
    "MOST_OPEN_CALLS": "Open calls [of each kind](#overload) on a server",
}


def blocks() -> list[str]:
    # A new limit has no description above, so it stops the generator until it is given one.
    counts = {_COUNTS[name]: f"{value:,}" for name, value in vars(limits).items() if name.startswith("MOST_")}
    exhausted = {"A message": f"{limits.MESSAGE_BYTES >> 20} MiB", **counts}
    invalid = {
        "Values in a feature row or a prototype": f"{limits.WIDEST_ROW:,}",
        "A value's magnitude": f"{limits.LARGEST_VALUE:g}",
        "Characters in a name or an id": f"{LONGEST_NAME:,}",
    }
    by_status = {"`RESOURCE_EXHAUSTED`": exhausted, "`INVALID_ARGUMENT`": invalid}
    rows = [(what, most, status) for status, group in by_status.items() for what, most in group.items()]
    return ["## Fixed limits", table(["what", "at most", "status beyond it"], rows)]
