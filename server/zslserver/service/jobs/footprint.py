"""Estimates a job's memory, so that it goes to a worker that can hold it, or is refused before it kills one."""

from collections import Counter
from dataclasses import dataclass

from sqlalchemy.orm import Session

from zslengine import memory
from zslengine.methods.catalogue import Recipe
from zslserver.errors import LimitError
from zslserver.store import blobs
from zslserver.store.tables import Classifier, StoredModel, Tuning, Version
from zslserver.store.training import workers
from zslserver.values import Split

_PROCESS_BYTES = 160 << 20  # Python and the libraries that every job loads
_TORCH_BYTES = 384 << 20
_CUDA_BYTES = 1 << 30  # of the host's memory; this one is a guess
_SAMPLE_BYTES = 400  # to compare the model with the live one, row by row
_CORE_COPIES = 3  # its chunks, the file that they make, and its arrays
_ENCODER_COPIES = 8  # of a tuned encoder's ZIP file, once it is loaded and reading texts


@dataclass(frozen=True)
class Footprint:
    byte_count: int  # the training child's resident memory at its peak
    advice: str  # what would most lessen it


def footprint_of(
    session: Session, recipe: Recipe, sizes: memory.Sizes, classifier: Classifier, needs_gpu: bool
) -> Footprint:
    training = memory.estimate(recipe, sizes, "cuda" if needs_gpu else "cpu")
    # By then the rows are freed, but a dispute over labels reads them again. Both models' records are copied as loaded.
    rows, tests = int(sizes.counts.sum()), classifier.sample_counts.get(Split.TEST, 0)
    publishing = Counter({memory.ROWS: (rows + tests) * (_SAMPLE_BYTES + 4 * sizes.width)})
    publishing[memory.CLASSES] = 20 * len(sizes.counts) * (sizes.width + sizes.prototype_width)
    publishing[memory.CLASSES] += _live_model_bytes(session, classifier)
    parts = max(training.parts, publishing, key=Counter.total)
    libraries = _PROCESS_BYTES + training.needs_torch * (_TORCH_BYTES + needs_gpu * _CUDA_BYTES)
    return Footprint(libraries + parts.total(), parts.most_common(1)[0][0])


def check_footprint(session: Session, footprint: Footprint, needs_gpu: bool, most_bytes: int | None) -> None:
    """While no worker is running, only `most_bytes` can refuse a job."""
    if most_bytes is not None and footprint.byte_count > most_bytes:
        raise LimitError(
            f"the job would need about {workers.in_gibibytes(footprint.byte_count)} of memory, and the limit is "
            f"{workers.in_gibibytes(most_bytes)}; {footprint.advice}, or raise the server's --job-memory"
        )
    if shortfall := workers.shortfall(workers.listed(session), needs_gpu, footprint.byte_count):
        raise LimitError(f"{shortfall}, or {footprint.advice}")


def _live_model_bytes(session: Session, classifier: Classifier) -> int:
    """It is loaded to be compared with the job's model, which may be far smaller."""
    if (live := session.get(Version, (classifier.id, classifier.live_version or 0))) is None:
        return 0
    copies = {session.get_one(StoredModel, live.model_id).core_blob_id: _CORE_COPIES}
    if tuning := session.get(Tuning, live.model_id):
        copies[tuning.encoder_blob_id] = _ENCODER_COPIES
    return sum(copies[blob_id] * size for (blob_id, _), size in blobs.chunk_sizes(session, copies).items())
