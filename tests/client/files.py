"""Writes the files that users give, and compares what is read from them."""

import re
from pathlib import Path

import numpy as np
import pytest
import scipy.io

from zslclient import ZslError
from zslclient.files.readers.classes import read_class_file
from zslclient.files.tables.layout import Layout

CASES = Path(__file__).parents[1] / "cases"
LISTS = ("trainval", "test_seen", "test_unseen")


def without_none(arrays):
    return {key: value for key, value in arrays.items() if value is not None}


def changed(array, place, value):
    result = np.array(array)
    result[place] = value
    return result


def write_pack(path, world, **changes):
    """A change to None leaves the array out."""
    np.savez(path, **without_none(vars(world) | changes))
    return path


def write_res101(folder, features, labels):
    scipy.io.savemat(folder / "res101.mat", {"features": features.T.astype(float), "labels": labels[:, None] + 1})


def write_xlsa17(folder, world, compressed=False, **changes):
    """As published: an item a column, lists as columns that count from 1, names in a cell array."""
    splits = {"att": world.prototypes.T.astype(float), "allclasses_names": np.array(world.class_names, object)[:, None]}
    splits |= {f"{key}_loc": getattr(world, key)[:, None].astype(np.uint16) + 1 for key in LISTS}
    rows = {"features": world.features.T.astype(float), "labels": world.labels[:, None].astype(np.uint8) + 1}
    for file, arrays in (("att_splits.mat", splits), ("res101.mat", rows)):
        content = without_none({key: changes.get(key, value) for key, value in arrays.items()})
        scipy.io.savemat(folder / file, content, do_compression=compressed)
    return folder


def read_classes(path):
    found = read_class_file(path, Layout(), (), False)
    return dict(zip(found.names, found.content, strict=True))


def assert_holds(dataset, world, tolerance=0):
    assert dataset.class_names == list(world.class_names)
    np.testing.assert_allclose(dataset.features, world.features, rtol=tolerance, atol=tolerance)
    np.testing.assert_allclose(dataset.prototypes, world.prototypes, rtol=tolerance, atol=tolerance)
    assert dataset.labels.tolist() == world.labels.tolist()
    for key in LISTS:
        assert dataset.lists[key].tolist() == getattr(world, key).tolist()


def refused(*parts):
    """Expects a `ZslError` whose message has these parts, in order."""
    return pytest.raises(ZslError, match=".*".join(re.escape(str(part)) for part in parts))
