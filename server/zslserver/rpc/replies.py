"""From rows and results to reply messages."""

from dataclasses import asdict
from datetime import datetime

import numpy as np
from google.protobuf.timestamp_pb2 import Timestamp

from zslapi.v1 import classifiers_pb2, jobs_pb2, versions_pb2
from zslengine.evaluation.hardness import ClassOutlook, Ranking
from zslserver.store.samples.listing import ListedSample
from zslserver.store.tables import ClassDefinition, Classifier, Job, Json, Split, StoredModel, Version


def classifier(row: Classifier, with_columns: bool = True) -> classifiers_pb2.Classifier:
    return classifiers_pb2.Classifier(
        name=row.name or "",
        feature_width=row.feature_width,
        prototype_width=row.prototype_width,
        shared_space=row.shared_space,
        feature_names=row.feature_names if with_columns else (),
        attribute_names=row.attribute_names if with_columns else (),
        encoder=row.encoder,
        live_version=row.live_version,
        class_count=row.class_count,
        train_count=row.sample_counts.get(Split.TRAIN, 0),
        test_count=row.sample_counts.get(Split.TEST, 0),
        unlabeled_count=row.sample_counts.get(Split.UNLABELED, 0),
        create_time=_timestamp(row.created_at),
    )


def class_(row: ClassDefinition, seen: bool, with_prototype: bool) -> classifiers_pb2.Class:
    prototype = np.frombuffer(row.prototype, "<f4").tolist() if with_prototype else ()
    return classifiers_pb2.Class(id=row.class_id, name=row.name, prototype=prototype, seen=seen)


def outlook(value: ClassOutlook) -> classifiers_pb2.ClassOutlook:
    return classifiers_pb2.ClassOutlook(**vars(value))


def sample(row: ListedSample) -> classifiers_pb2.Sample:
    split = classifiers_pb2.Split.Value(f"SPLIT_{row.split.name}")
    return classifiers_pb2.Sample(id=row.id, split=split, label=row.label, class_removed=row.class_removed)


def job(row: Job, classifier_name: str, waiting_reason: str = "") -> jobs_pb2.Job:
    return jobs_pb2.Job(
        id=row.id,
        classifier=classifier_name,
        recipe=jobs_pb2.Recipe(**row.recipe),
        state=jobs_pb2.Job.State.Value(row.state.upper()),
        fraction=row.fraction,
        attempts=row.attempt,
        error=row.error,
        version=row.version,
        create_time=_timestamp(row.created_at),
        start_time=_timestamp(row.started_at),
        end_time=_timestamp(row.ended_at),
        unpromoted=row.unpromoted,
        needs_gpu=row.needs_gpu,
        waiting_reason=waiting_reason,
    )


def version(row: Version, model: StoredModel, live_version: int, in_full: bool = True) -> versions_pb2.Version:
    return versions_pb2.Version(
        number=row.number,
        live=row.number == live_version,
        job_id=model.job_id,
        recipe=jobs_pb2.Recipe(**model.recipe),
        class_count=row.class_count,
        unseen_count=row.unseen_count,
        metrics=metrics(row.metrics if in_full else row.metrics | {"classes": []}) if row.metrics else None,
        expected_metrics=metrics(model.expected_metrics) if model.expected_metrics else None,
        candidates=[versions_pb2.Candidate(**own) for own in model.candidates or ()] if in_full else (),
        cause=row.cause,
        notes=model.notes,
        create_time=_timestamp(row.created_at),
    )


def metrics(values: Json) -> versions_pb2.Metrics:
    return versions_pb2.Metrics(**values)


def ranking(value: Ranking) -> versions_pb2.Ranking:
    return versions_pb2.Ranking(**asdict(value))


def _timestamp(moment: datetime | None) -> Timestamp | None:
    if moment is None:
        return None
    stamp = Timestamp()
    stamp.FromDatetime(moment)
    return stamp
