import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from zslengine.arrays import top_columns


@given(arrays(np.float32, (3, 9), elements=st.sampled_from([-np.inf, -1, 0, 2])), st.integers(0, 9))
def test_top_columns_are_distinct_and_in_order(values, count):
    best = top_columns(values, count)
    assert all(len(set(row)) == count for row in best.tolist())
    assert np.array_equal(np.take_along_axis(values, best, axis=1), -np.sort(-values, axis=1)[:, :count])
