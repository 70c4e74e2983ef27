"""Writes a classifier's classes and labelled samples as a pack."""

from collections.abc import Iterator
from pathlib import Path

import grpc
import numpy as np
from numpy.typing import NDArray

from zslapi.v1 import classifiers_pb2 as pb
from zslclient.client import Client
from zslclient.errors import ZslError
from zslclient.files.atomic import atomic_write
from zslclient.files.spooling import spooled


def write_pack(client: Client, name: str, path: Path) -> int:
    """Return the number of rows written. A test row counts as seen if its class has training rows."""
    classifier, classes = client.get_classifier(name), client.list_classes(name, with_prototypes=True)
    if damaged := next((entry.name for entry in classes if not entry.prototype), None):
        raise ZslError(f"the class {damaged!r} is damaged; run `zsl-server verify`", grpc.StatusCode.DATA_LOSS)
    positions, labels, is_test = {entry.name: at for at, entry in enumerate(classes)}, list[int](), list[bool]()

    def rows() -> Iterator[NDArray[np.float32]]:
        for page in client._pages_with_features(name):
            for sample in (sample for sample in page.samples if sample.label and not sample.class_removed):
                if sample.label not in positions:
                    raise ZslError("the classes changed meanwhile; try again", grpc.StatusCode.ABORTED)
                labels.append(positions[sample.label])
                is_test.append(sample.split == pb.SPLIT_TEST)
                yield np.frombuffer(sample.features, "<f4")

    features = spooled(rows(), classifier.feature_width)
    label_array, tested = np.array(labels, np.int64), np.array(is_test, bool)
    seen = np.isin(label_array, label_array[~tested])
    with atomic_write(path) as file:
        np.savez(
            file,
            features=features,
            labels=label_array,
            class_names=np.array(list(positions), str),
            prototypes=np.array([entry.prototype for entry in classes], np.float32),
            trainval=np.flatnonzero(~tested),
            test_seen=np.flatnonzero(tested & seen),
            test_unseen=np.flatnonzero(tested & ~seen),
            shared_space=classifier.shared_space,
        )
    return len(features)
