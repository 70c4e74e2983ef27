"""Compares two versions."""

from dataclasses import asdict
from typing import Any

import grpc

from zslclient.calls.checking import checked
from zslclient.client import Client
from zslclient.errors import ZslError
from zslclient.results import Comparison, DataChange, HeadToHead, Metrics, Recipe
from zslclient.transport.from_wire import decode


@checked
def compare_versions(client: Client, name: str, old: int, new: int = 0) -> Comparison:
    """Compare two versions' classes, settings and training samples, and score both on the current test samples."""
    first, second = client.get_version(name, old), client.get_version(name, new)
    before, after = (
        {entry.id: entry for entry in client.list_classes(name, version=version.number, with_prototypes=True)}
        for version in (first, second)
    )
    kept = [(before[key], entry) for key, entry in after.items() if key in before]
    settings, new_settings = _settings(first.recipe), _settings(second.recipe)
    pairs = {key: (settings.get(key), new_settings.get(key)) for key in settings | new_settings}
    data_change, head_to_head = _on_the_server(client, name, first.number, second.number)
    return Comparison(
        old=first,
        new=second,
        old_metrics=current_metrics(client, name, first.number),
        new_metrics=current_metrics(client, name, second.number),
        added_classes=[entry.name for key, entry in after.items() if key not in before],
        removed_classes=[entry.name for key, entry in before.items() if key not in after],
        renamed_classes={was.name: now.name for was, now in kept if was.name != now.name},
        changed_prototypes=[now.name for was, now in kept if was.prototype != now.prototype],
        changed_settings={key: (was, now) for key, (was, now) in pairs.items() if was != now},
        data_change=data_change,
        head_to_head=head_to_head,
    )


def current_metrics(client: Client, name: str, version: int, with_mistakes: bool = False) -> Metrics | None:
    """Score a version, or return None if it has no test samples."""
    try:
        return client.evaluate(name, version, with_mistakes=with_mistakes).metrics
    except ZslError as error:
        if error.code != grpc.StatusCode.FAILED_PRECONDITION:
            raise
        return None


def _on_the_server(client: Client, name: str, old: int, new: int) -> tuple[DataChange | None, HeadToHead | None]:
    try:
        reply = client._compare(name, old, new)
    except ZslError as error:
        if error.code != grpc.StatusCode.UNIMPLEMENTED:  # a server of an earlier release
            raise
        return None, None
    scores = decode(HeadToHead, reply.head_to_head) if reply.HasField("head_to_head") else None
    return decode(DataChange, reply.data_change), scores


def _settings(recipe: Recipe) -> dict[str, Any]:
    return {key: value for key, value in asdict(recipe).items() if key != "settings"} | recipe.settings
