"""How two versions differ, in the samples that they learned from and in accuracy."""

from dataclasses import dataclass

from zslengine.evaluation.head_to_head import HeadToHead
from zslserver.service.backend import Backend
from zslserver.service.judging.head_to_head import head_to_head
from zslserver.service.judging.learned import DataChange, data_change, learned_rows
from zslserver.service.judging.scored import Scored
from zslserver.service.versions.reading import load_version


@dataclass(frozen=True)
class Comparison:
    data_change: DataChange
    head_to_head: HeadToHead | None


def compare_versions(backend: Backend, name: str, old_number: int, new_number: int) -> Comparison:
    database, sides = backend.database, []
    for number in (old_number, new_number):
        _, version, loaded = load_version(backend, name, number)
        with database.read() as session:
            sides.append((version.number, Scored.of(session, backend.registry.tuned, loaded, version.sample_revision)))
    (old_number, old), (_, new) = sides
    change = data_change(*(learned_rows(database, side.loaded, side.sample_revision) for side in (old, new)))
    return Comparison(change, head_to_head(database, old_number, old, new))
