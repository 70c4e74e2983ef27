"""Showing and setting a classifier's routing. A threshold is part of a version, so setting one makes a version."""

from dataclasses import asdict, dataclass

from sqlalchemy.orm import Session

from zslengine.errors import InvalidInputError
from zslengine.evaluation.precision import CurvePoint
from zslserver.service.backend import Backend
from zslserver.service.judging.scored import Scored
from zslserver.service.judging.thresholds import HeldOut, Routing, held_out, routing_for
from zslserver.service.versions.reading import load_version
from zslserver.service.writes import ClassifierWrite
from zslserver.store.models import versions
from zslserver.store.tables import Classifier, Json, Version
from zslserver.values import RequestKey


@dataclass(frozen=True)
class Curve:
    source: str
    rows: int
    points: list[CurvePoint]
    notes: list[str]


@dataclass(frozen=True)
class RoutingReport:
    version: int
    routing: Routing | None
    curve: Curve | None
    current: CurvePoint | None


def get_routing(backend: Backend, name: str, number: int) -> RoutingReport:
    version, held = _measured(backend, name, number)
    routing = Routing(**version.routing) if version.routing else None
    curve = Curve(held.source.value, held.rows, held.curve.points(), held.notes) if held else None
    return RoutingReport(version.number, routing, curve, held.curve.at(routing.threshold) if held and routing else None)


def set_routing(backend: Backend, name: str, precision: float, key: RequestKey) -> RoutingReport:
    if not 0 <= precision < 1:
        raise InvalidInputError(f"precision is {precision:g}; give a share below 1, such as 0.95, or 0 for no routing")
    write = ClassifierWrite(backend, name, key)
    measured = {}
    if precision and not write.is_retry:  # before any lock is taken, since it is slow
        version, held = _measured(backend, name, 0)
        measured[version.model_id] = held

    def edit(session: Session, classifier: Classifier) -> Json:
        live, routing = versions.get(session, classifier), None
        loaded = write.model_of(session, live)
        if precision:
            if live.model_id not in measured:  # another model has just gone live
                scored = Scored.of(session, backend.registry.tuned, loaded, live.sample_revision)
                measured[live.model_id] = held_out(backend.database, scored)
            routing = asdict(routing_for(precision, measured[live.model_id]))
        if routing != live.routing:
            plan = write.records.plan(session, classifier, loaded)
            cause = f"routed for a precision of {precision:g}" if precision else "turned routing off"
            metrics = None if plan.changes_model else live.metrics
            versions.publish(
                session, classifier, live.model_id, plan.unseen_count, cause, metrics, routing=routing or {}
            )
        return {"version": classifier.live_version}

    return get_routing(backend, name, write.commit(edit)["version"])


def _measured(backend: Backend, name: str, number: int) -> tuple[Version, HeldOut | None]:
    _, version, loaded = load_version(backend, name, number)
    with backend.database.read() as session:
        scored = Scored.of(session, backend.registry.tuned, loaded, version.sample_revision)
    return version, held_out(backend.database, scored)
