"""What counts as a near copy, of a text and of a vector."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zslserver.serving.corrections.near_rows import SPACING_ROWS, NearRows, narrowed_by_age, radii_of
from zslserver.serving.corrections.near_texts import NearTexts, Wording

LONG = " ".join(f"word{number}" for number in range(1000))
TEXTS = [
    "Why can't I top up my card?",
    "I can see the payment on plan A",
    "refund",
    "我的银行卡丢了",
    "?",
    "Refund!",
    LONG,
]
NEAR_TEXTS = NearTexts([None, *map(Wording.of, TEXTS)])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("WHY CANT I TOP-UP MY CARD", (0, True)),
        ("Why can't I top up my crad?", (0, False)),
        ("Why can't I topup my card?", (0, False)),
        ("Hi, why can't I top up my card? Thanks", (0, False)),
        ("why can't i top up my cad please", (0, False)),
        ("Why can't I just top up my card?", (0, False)),
        ("Why can't I top up my account?", None),
        ("Why can't I top up my new virtual card?", None),
        ("Why can I top up my card?", None),
        ("I can not see the payment on plan A", None),
        ("I can see the payment on plan B", None),
        ("REFUND", (2, True)),
        ("Refund!", (5, True)),
        ("no refund", None),
        ("我的银行卡丢了吗", (3, False)),
        ("?", (4, True)),
        ("!", None),
        pytest.param(LONG.upper(), (6, True), id="long"),
        pytest.param(LONG + " more", None, id="longer"),
    ],
)
def test_a_near_copy_of_a_text_differs_in_spelling_and_not_in_meaning(text, expected):
    assert [(position - 1, is_same) for _, position, is_same in NEAR_TEXTS.matches([text])] == [expected][
        : bool(expected)
    ]


@given(
    st.sampled_from([1, 3, 70, 300]), st.sampled_from([1, 2, 70, 600]), st.integers(-12, 12), st.sampled_from([0, 50])
)
def test_the_quick_search_misses_no_near_row_at_any_scale(width, count, exponent, offset):
    random = np.random.default_rng([width, count])
    rows, typical = (((random.normal(size=(n, width)) + offset) * 10.0**exponent).astype("f4") for n in (count, 99))
    radii, sources = radii_of(rows, typical), random.integers(count, size=40)
    steps = random.normal(size=(40, width))
    steps *= (random.choice([0, 0.9, 1.1], 40) * radii[sources] / np.linalg.norm(steps, axis=1))[:, None]
    asked = (rows[sources] + steps).astype("f4")
    within = np.linalg.norm(asked[:, None] - rows, axis=2) <= radii
    found = {row: position for row, position, _ in NearRows(rows, radii).matches(asked)}
    assert [*found] == np.flatnonzero(within.any(1)).tolist()
    assert all(within[row, position] for row, position in found.items())


@pytest.mark.parametrize("width", [2, 8, 400])
def test_one_correction_reaches_few_other_rows_in_any_space(width):
    rows = np.random.default_rng(0).normal(5, size=(3000, width)).astype("f4")
    corrected = rows[:10]
    near = NearRows(corrected, radii_of(corrected, rows[-SPACING_ROWS:]))
    assert 10 <= len([*near.matches(rows)]) < 10 + 0.02 * len(rows)


def test_an_old_correction_keeps_its_close_copies_but_not_its_neighbours():
    rows = np.eye(1000, dtype=np.float32)
    near = NearRows(rows, narrowed_by_age(np.full(1000, 0.3, np.float32)))
    newest_and_oldest = rows[[0, -1]]
    assert [position for _, position, _ in near.matches(1.1 * newest_and_oldest)] == [0, 999]
    assert [position for _, position, _ in near.matches(1.2 * newest_and_oldest)] == [0]
