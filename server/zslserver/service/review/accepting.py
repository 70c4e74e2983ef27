"""Making a class of some stored samples, in one step."""

from collections.abc import Callable, Sequence

from zslengine.checks import check_names
from zslserver.service.backend import Backend
from zslserver.service.classes.changing import ClassUpdate, change_classes
from zslserver.service.classes.editing import ClassChange
from zslserver.service.samples.changing import SampleChange, change_samples
from zslserver.values import NO_KEY, RequestKey


def accept_group(
    backend: Backend,
    name: str,
    class_name: str,
    descriptions: Sequence[str],
    ids: Sequence[str],
    key: RequestKey,
    is_wanted: Callable[[], bool],
) -> ClassUpdate:
    check_names(ids, "ids")
    change = ClassChange("group", class_name, create=True, descriptions=descriptions)
    done = change_classes(backend, name, [change], key, is_wanted)
    change_samples(backend, name, [SampleChange(sample_id, class_name) for sample_id in ids], NO_KEY)
    return done
