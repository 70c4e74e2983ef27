import io
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from tests.client.files import assert_holds, read_classes, refused
from tests.worlds import make_world
from zslapi.limits import MESSAGE_BYTES, MOST_RESULTS_A_MESSAGE
from zslclient import ZslError
from zslclient.files.readers.packs import read_pack
from zslclient.files.readers.rows import read_rows_and_ids
from zslclient.transport import to_wire

TINY = make_world(classes=4, rows_a_class=5, feature_width=3, prototype_width=2)
NAMES = st.text(st.characters(categories="LMNPS"), min_size=1, max_size=12)
VECTORS = st.lists(st.floats(1e-3, 1e3), min_size=3, max_size=3)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


def saved(save, *unnamed, **named):
    file = io.BytesIO()
    save(file, *unnamed, **named)
    return file.getvalue()


@given(st.dictionaries(NAMES, VECTORS, min_size=1, max_size=5))
def test_classes_survive_both_formats(folder, classes):
    (folder / "c.json").write_text(json.dumps(classes, ensure_ascii=False), "utf-8")
    np.savez(folder / "c.npz", class_names=list(classes), prototypes=list(classes.values()))
    for file in ("c.json", "c.npz"):
        read = read_classes(folder / file)
        assert [(name, vector.tolist()) for name, vector in read.items()] == list(classes.items())


@given(st.sampled_from([np.save, np.savez, np.savez_compressed]), st.data())
def test_rows_cut_short_anywhere_are_refused(folder, save, data):
    whole = saved(save, TINY.features)
    (folder / "cut").write_bytes(whole[: data.draw(st.integers(0, len(whole) - 1))])
    with refused("not a whole NumPy file", "again"):
        read_rows_and_ids(folder / "cut")


@settings(max_examples=300)
@given(st.sampled_from([np.savez, np.savez_compressed]), st.integers(0, 2**32), st.integers(1, 255))
def test_a_pack_with_a_damaged_byte_is_refused_or_unharmed(folder, save, seed, flipped_bits):
    content = bytearray(saved(save, **vars(TINY)))
    # The zip's closing directory has no checksum: damage there can rename an optional array.
    content[np.random.default_rng(seed).integers(content.index(b"PK\x01\x02"))] ^= flipped_bits
    (folder / "p.npz").write_bytes(content)
    try:
        dataset = read_pack(folder / "p.npz")
    except ZslError as error:
        assert "again" in str(error)
    else:
        assert_holds(dataset, TINY)


@settings(max_examples=300)
@given(
    st.sampled_from([*vars(TINY), "shared_space"]),
    arrays.arrays(arrays.scalar_dtypes() | arrays.unicode_string_dtypes(), arrays.array_shapes(min_dims=0, min_side=0)),
)
def test_any_array_in_a_pack_gives_a_consistent_data_set_or_one_line(folder, key, array):
    try:
        dataset = read_pack(TINY.save(folder / "p.npz", **{key: array}))
    except ZslError as error:
        assert len(str(error).splitlines()) == 1
    else:
        assert len(dataset.features) == len(dataset.labels)
        assert len(dataset.classes) == len(dataset.prototypes) > dataset.labels.max()


@given(st.integers(0, 400), st.integers(1, 8192), st.integers(1, 50_000))
def test_pieces_hold_every_row_once_and_fit_the_limits(rows, width, top_k):
    features = np.arange(rows * width, dtype="<f4").reshape(rows, width)
    count, pieces = to_wire.classify_pieces("name", np.asfortranarray(features), top_k, {})
    pieces = list(pieces)
    assert count == len(pieces) > 0
    assert b"".join(piece.features.data for piece in pieces) == features.tobytes()
    assert max(piece.ByteSize() for piece in pieces) < MESSAGE_BYTES
    assert max(piece.features.rows for piece in pieces) * top_k <= MOST_RESULTS_A_MESSAGE
