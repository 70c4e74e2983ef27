"""The SDK. Wherever a method takes `version`, 0 means the live one."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import grpc
import numpy as np
from numpy.typing import ArrayLike

from zslapi.v1 import classifiers_pb2, inference_pb2, jobs_pb2, versions_pb2
from zslclient import decoding, encoding, results
from zslclient.connection import Connection, Feed
from zslclient.decoding import decode
from zslclient.encoding import Samples, Scope
from zslclient.errors import ZslError
from zslclient.results import Class, Classification, Classifier, Job, Progress, Version
from zslclient.writing import whole_file

DEFAULT_ADDRESS = "127.0.0.1:50051"

# Called with how much is done, and how much there is.
OnProgress = Callable[[int, int], None]
OnUpdate = Callable[[Job, list[Progress]], None]


class Client:
    """A connection to a server, safe to share between threads. The address defaults to `ZSL_SERVER`, then loopback."""

    def __init__(self, address: str | None = None) -> None:
        self._link = Connection(address or os.environ.get("ZSL_SERVER") or DEFAULT_ADDRESS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._link.channel.close()

    def create_classifier(
        self,
        name: str,
        feature_width: int,
        prototype_width: int,
        *,
        shared_space: bool = False,
        feature_names: Sequence[str] = (),
        attribute_names: Sequence[str] = (),
        encoder: str = "",
        request_id: str = "",
    ) -> Classifier:
        classifier = classifiers_pb2.Classifier(
            name=name,
            feature_width=feature_width,
            prototype_width=prototype_width,
            shared_space=bool(shared_space),
            feature_names=encoding.texts(feature_names, "feature_names"),
            attribute_names=encoding.texts(attribute_names, "attribute_names"),
            encoder=encoder,
        )
        request = classifiers_pb2.CreateClassifierRequest(classifier=classifier, request_id=request_id)
        return decode(Classifier, self._link.call(self._link.classifiers.CreateClassifier, request).classifier)

    def get_classifier(self, name: str) -> Classifier:
        request = classifiers_pb2.GetClassifierRequest(classifier=name)
        return decode(Classifier, self._link.call(self._link.classifiers.GetClassifier, request).classifier)

    def list_classifiers(self) -> list[Classifier]:
        pages = self._link.pages(self._link.classifiers.ListClassifiers, classifiers_pb2.ListClassifiersRequest())
        return [decode(Classifier, item) for page in pages for item in page.classifiers]

    def delete_classifier(self, name: str, *, request_id: str = "") -> None:
        request = classifiers_pb2.DeleteClassifierRequest(classifier=name, request_id=request_id)
        self._link.call(self._link.classifiers.DeleteClassifier, request)

    def register_classes(
        self, name: str, prototypes: Mapping[str, ArrayLike], *, request_id: str = ""
    ) -> results.Registration:
        """Add classes, all or none. If the classifier is trained, they can be predicted when this returns."""
        classes = encoding.classes(prototypes)
        request = classifiers_pb2.RegisterClassesRequest(classifier=name, classes=classes, request_id=request_id)
        reply = self._link.call(self._link.classifiers.RegisterClasses, request)
        return results.Registration(ids={added.name: added.id for added in reply.classes}, version=reply.version)

    def list_classes(self, name: str, *, version: int = 0, with_prototypes: bool = False) -> list[Class]:
        request = classifiers_pb2.ListClassesRequest(classifier=name, version=version, with_prototypes=with_prototypes)
        pages = self._link.pages(self._link.classifiers.ListClasses, request)
        return [decode(Class, item) for page in pages for item in page.classes]

    def upload_samples(
        self,
        name: str,
        features: ArrayLike,
        labels: Iterable[str] | None = None,
        *,
        split: str | None = None,
        ids: Iterable[str] | None = None,
        test_unseen: bool = False,
        request_id: str = "",
        on_progress: OnProgress | None = None,
    ) -> int:
        """Store rows, all or none, and return their number. The split defaults to `train`, or to `unlabeled`."""
        rows = encoding.rows_of(features)
        samples = Samples(
            split or ("unlabeled" if labels is None else "train"),
            rows,
            np.arange(len(rows)),
            [] if labels is None else encoding.texts(labels, "labels"),
            [] if ids is None else encoding.texts(ids, "ids"),
            test_unseen,
        )
        return self._upload(name, [samples], request_id, on_progress)

    def submit_job(
        self,
        name: str,
        method: str = "auto",
        *,
        preset: str = "quick",
        settings: Mapping[str, Any] | None = None,
        seed: int = 0,
        pool: str | None = None,
        from_version: int = 0,
        request_id: str = "",
    ) -> Job:
        recipe = encoding.recipe(method, preset, settings, seed, pool or "", from_version)
        request = jobs_pb2.SubmitJobRequest(classifier=name, recipe=recipe, request_id=request_id)
        return decode(Job, self._link.call(self._link.jobs.SubmitJob, request).job)

    def get_job(self, name: str, job_id: int) -> Job:
        request = jobs_pb2.GetJobRequest(classifier=name, job_id=job_id)
        return decode(Job, self._link.call(self._link.jobs.GetJob, request).job)

    def list_jobs(self, name: str) -> list[Job]:
        pages = self._link.pages(self._link.jobs.ListJobs, jobs_pb2.ListJobsRequest(classifier=name))
        return [decode(Job, item) for page in pages for item in page.jobs]

    def watch_job(self, name: str, job_id: int) -> Iterator[tuple[Job, list[Progress]]]:
        """Yield the job and its new steps whenever it changes, until it has ended."""
        call = self._link.jobs.WatchJob(jobs_pb2.WatchJobRequest(classifier=name, job_id=job_id))
        for reply in self._link.replies(call):
            yield decode(Job, reply.job), [decode(Progress, step) for step in reply.progress]

    def cancel_job(self, name: str, job_id: int) -> Job:
        request = jobs_pb2.CancelJobRequest(classifier=name, job_id=job_id)
        return decode(Job, self._link.call(self._link.jobs.CancelJob, request).job)

    def wait_for_job(self, name: str, job_id: int, *, on_update: OnUpdate | None = None) -> Version:
        """Return the job's version. Raise with the code ABORTED if it fails, and CANCELLED if it is cancelled."""
        for job, steps in self.watch_job(name, job_id):
            if on_update is not None:
                on_update(job, steps)
        if job.state == "cancelled":
            raise ZslError(f"job {job_id} was cancelled", grpc.StatusCode.CANCELLED)
        if job.state != "succeeded":
            raise ZslError(f"job {job_id} failed: {job.error}", grpc.StatusCode.ABORTED)
        return self.get_version(name, job.version)

    def train(
        self,
        name: str,
        method: str = "auto",
        *,
        preset: str = "quick",
        settings: Mapping[str, Any] | None = None,
        seed: int = 0,
        pool: str | None = None,
        from_version: int = 0,
        on_update: OnUpdate | None = None,
    ) -> Version:
        """`submit_job`, then `wait_for_job`."""
        job = self.submit_job(
            name, method, preset=preset, settings=settings, seed=seed, pool=pool, from_version=from_version
        )
        return self.wait_for_job(name, job.id, on_update=on_update)

    def get_version(self, name: str, version: int = 0) -> Version:
        request = versions_pb2.GetVersionRequest(classifier=name, version=version)
        return decode(Version, self._link.call(self._link.versions.GetVersion, request).version)

    def list_versions(self, name: str) -> list[Version]:
        pages = self._link.pages(self._link.versions.ListVersions, versions_pb2.ListVersionsRequest(classifier=name))
        return [decode(Version, item) for page in pages for item in page.versions]

    def evaluate(self, name: str, version: int = 0) -> results.Evaluation:
        """Score a version on the test samples as they stand now."""
        request = versions_pb2.EvaluateVersionRequest(classifier=name, version=version)
        return decode(results.Evaluation, self._link.call(self._link.versions.EvaluateVersion, request))

    def get_hardness(self, name: str, version: int = 0) -> results.Hardness:
        request = versions_pb2.GetHardnessRequest(classifier=name, version=version)
        return decode(results.Hardness, self._link.call(self._link.versions.GetHardness, request))

    def export_onnx(
        self,
        name: str,
        path: str | os.PathLike[str],
        *,
        scope: Scope = "all",
        version: int = 0,
        on_progress: OnProgress | None = None,
    ) -> int:
        """Write the file whole or not at all, and return the version that it holds."""
        request = versions_pb2.ExportVersionRequest(classifier=name, version=version, scope=encoding.scope(scope))
        with whole_file(Path(path)) as file:
            for piece in self._link.replies(self._link.versions.ExportVersion(request)):
                file.write(piece.data)
                if on_progress is not None:
                    on_progress(file.tell(), piece.size)
        return int(piece.version)

    def classify(
        self,
        name: str,
        features: ArrayLike,
        top_k: int = 1,
        scope: Scope = "all",
        *,
        on_progress: OnProgress | None = None,
    ) -> Classification:
        """Classify one row or any number. A large batch goes as a stream, and one version answers all of it."""
        rows = encoding.rows_of(features)
        count, requests = encoding.classify_pieces(name, rows, top_k, encoding.scope(scope))
        if count == 1 and on_progress is None:
            return decoding.classification(self._link.call(self._link.inference.Classify, next(requests)))
        pieces, done = [], 0
        for piece, _ in self._classify_batches([(count, requests)]):
            pieces.append(piece)
            done += len(piece.labels)
            if on_progress is not None:
                on_progress(done, len(rows))
        return decoding.joined(pieces)

    def classify_stream(
        self, name: str, batches: Iterable[ArrayLike], top_k: int = 1, scope: Scope = "all"
    ) -> Iterator[Classification]:
        """Yield a result for each batch as it is answered, by the version that is live when the batch arrives."""
        choice, pieces = encoding.scope(scope), []
        cut = (encoding.classify_pieces(name, batch, top_k, choice) for batch in batches)
        for piece, ends_batch in self._classify_batches(cut):
            pieces.append(piece)
            if ends_batch:
                yield decoding.joined(pieces)
                pieces = []

    def _classify_batches(
        self, batches: Iterable[tuple[int, Iterator[inference_pb2.ClassifyRequest]]]
    ) -> Iterator[tuple[Classification, bool]]:
        """Yield each piece's result, and whether it is the last of its batch."""
        ends: deque[bool] = deque()

        def messages() -> Iterator[inference_pb2.ClassifyStreamRequest]:
            for count, requests in batches:
                for index, request in enumerate(requests):
                    ends.append(index == count - 1)
                    yield inference_pb2.ClassifyStreamRequest(request=request, continues_batch=index > 0)

        feed = Feed(messages())
        for reply in self._link.replies(self._link.inference.ClassifyStream(feed)):
            yield decoding.classification(reply.response), ends.popleft()
        feed.raise_if_broken()

    def _upload(self, name: str, parts: Sequence[Samples], request_id: str, on_progress: OnProgress | None) -> int:
        def messages() -> Iterator[classifiers_pb2.UploadSamplesRequest]:
            yield classifiers_pb2.UploadSamplesRequest(classifier=name, request_id=request_id)
            sent, total = 0, sum(len(part.chosen) for part in parts)
            for block in (block for part in parts for block in part.blocks()):
                yield classifiers_pb2.UploadSamplesRequest(samples=block)
                sent += block.features.rows
                if on_progress is not None:
                    on_progress(sent, total)
            yield classifiers_pb2.UploadSamplesRequest(finish=True)

        return self._link.send(self._link.classifiers.UploadSamples, messages()).sample_count
