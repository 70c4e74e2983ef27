"""The limits that the server enforces, with their values from the code."""

from tools.reference.markdown import table
from zslapi import limits
from zslapi.names import LONGEST_NAME
from zslserver.rpc.admission.limits import HELD_BYTES, SMALL_MESSAGE_BYTES

_COUNTS = {
    "MOST_RESULTS_A_MESSAGE": "Rows × `top_k` in a message",
    "MOST_CLASSES": "Classes in a classifier",
    "MOST_SAMPLES": "Samples in a classifier",
    "MOST_CLASSES_A_CALL": "Classes in one `RegisterClasses` or `ChangeClasses`",
    "MOST_SAMPLES_A_CALL": "Examples in one `ChangeClasses`, or samples in one `ChangeSamples`",
    "MOST_CORRECTIONS_A_CALL": "Rows in one `Correct`",
    "MOST_TRAFFIC_ROWS": "Rows in a sample of live traffic",
    "MOST_TEXTS_A_MESSAGE": "Texts in a message",
    "MOST_IMAGES_A_MESSAGE": "Images in a message",
    "MOST_PIXELS": "Pixels in an image",
    "MOST_LABELS_A_CALL": "`labels` in a call",
    "MOST_DESCRIPTIONS_A_CLASS": "Descriptions of a class",
    "MOST_SUGGESTIONS": "Samples from one `SuggestSamples` or `SuggestCorrections`",
    "MOST_GROUPS": "Groups from one `DiscoverGroups`",
    "MOST_OPEN_JOBS": "Queued and running jobs in a database",
    "MOST_OPEN_CALLS": "A caller's open calls [of each kind](#overload)",
    "MOST_ENCODING_CALLS": "Calls that wait for an encoder on a server",
}
_WARNED = {"MOST_TOKENS_A_TEXT": "Tokens that are read of a text"}
_SAMPLED = {
    "MOST_GROUPED_SAMPLES": "Samples that `DiscoverGroups` looks at",
    "MOST_CHECKED_LABELS": "Labels that `SuggestCorrections` checks",
}
_NEWEST = {
    "MOST_CORRECTIONS": "Corrections in effect in a classifier",
    "MOST_NONE_OF_THESE": 'Samples labelled "none of these" whose like is rejected',
}


def blocks() -> list[str]:
    # A new limit has no description above, so it stops the generator until it is given one.
    values = {name: f"{value:,}" for name, value in vars(limits).items() if name.startswith("MOST_")}
    exhausted = {
        "A message, or the body of an HTTP request": f"{limits.MESSAGE_BYTES >> 20} MiB",
        "A request for health, reflection or a job's watch": f"{SMALL_MESSAGE_BYTES >> 10} KiB",
        "A caller's messages in all its [open calls](#overload)": f"{HELD_BYTES >> 20} MiB",
        "Characters in a text or a description": f"{limits.LONGEST_TEXT:,}",
        "Pixels along an image's side": f"{limits.LONGEST_SIDE:,}",
        **{_COUNTS[name]: value for name, value in values.items() if name not in _WARNED | _NEWEST | _SAMPLED},
        "A model's folder that is uploaded": f"{limits.LARGEST_ENCODER_BYTES >> 30} GiB",
    }
    invalid = {
        "Values in a feature row or a prototype": f"{limits.WIDEST_ROW:,}",
        "A value's magnitude": f"{limits.LARGEST_VALUE:g}",
        "Characters in a name or an id": f"{LONGEST_NAME:,}",
    }
    by_status = {"`RESOURCE_EXHAUSTED`": exhausted, "`INVALID_ARGUMENT`": invalid}
    by_status["only a warning"] = {what: values[name] for name, what in _WARNED.items()}
    by_status["the oldest become plain samples"] = {what: values[name] for name, what in _NEWEST.items()}
    by_status["they are sampled"] = {what: values[name] for name, what in _SAMPLED.items()}
    by_status["cut short"] = {
        "Characters of a text that is shown for review": f"{limits.LONGEST_SHOWN_TEXT:,}",
        "Texts and images in one list for review": f"{limits.SHOWN_CONTENT_BYTES >> 20} MiB",
    }
    by_status["`FAILED_PRECONDITION`"] = {
        "Age of an import or a labelling to undo": f"{limits.UNDO_DAYS} days",
        "Samples replaced since an import to undo, if it replaced any": (
            f"fewer than the classifier holds, or than {limits.UNDO_REPLACED_SAMPLES:,}"
        ),
    }
    rows = [(what, most, status) for status, group in by_status.items() for what, most in group.items()]
    return ["## Fixed limits", table(["what", "at most", "status beyond it"], rows)]
