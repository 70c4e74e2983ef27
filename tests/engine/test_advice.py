"""Outlooks, rankings from a pool, and suggested rows."""

import numpy as np
import pytest

from tests.engine.recipes import WORLD, trained
from tests.engine.test_harst import MODEL, POOL
from zslengine import InvalidInputError, rank_by_similarity
from zslengine.evaluation.hardness import assess
from zslengine.evaluation.pools import rank_by_frequency
from zslengine.evaluation.suggestions import suggest


def test_an_outlook_agrees_with_the_whole_ranking():
    ranking = rank_by_similarity(WORLD.class_names, WORLD.prototypes, WORLD.seen)
    for entry in ranking.classes:
        (outlook,), _ = assess(WORLD.class_names, WORLD.prototypes, WORLD.seen, [WORLD.class_names.index(entry.name)])
        assert (outlook.hard, outlook.confusers, outlook.duplicate_of) == (entry.hard, entry.confusers, "")
        assert outlook.score == pytest.approx(entry.score, abs=1e-5)


def test_confusers_are_the_nearest_prototypes_and_a_multiple_is_a_duplicate():
    angles = np.radians([0, 10, 30, 70, 150, 10])
    prototypes = np.float32([np.cos(angles), np.sin(angles)]).T * np.arange(1, 7, dtype="f4")[:, None]
    (far, twin), _ = assess("abcdef", prototypes, np.arange(6) < 2, [3, 5])
    assert (far.confusers[0], set(far.confusers[1:]), far.duplicate_of) == ("c", {"b", "f"}, "")
    assert (twin.confusers, twin.duplicate_of) == (("b", "a", "c"), "b")


def test_cf_counts_rows_and_names_the_classes_that_take_them():
    ranking = rank_by_frequency(MODEL, POOL, pool_is_unseen=True, normalised=False)
    assert [(entry.name, entry.score) for entry in ranking.classes] == [("d", 0), ("c", 2), ("b", 4), ("a", 6)]
    assert set(ranking.classes[0].confusers) == {"a", "b"}


def test_suggestions_are_distinct_rows_that_cover_the_unseen_classes():
    model, rows = trained("gaussian").model, WORLD.features[WORLD.test]
    chosen = suggest(model, rows, False, 16)
    labels = WORLD.labels[WORLD.test][[suggestion.row for suggestion in chosen]]
    assert len({suggestion.row for suggestion in chosen}) == 16
    assert set(labels) >= set(np.flatnonzero(~WORLD.seen))
    assert [suggestion.guesses[0][0] for suggestion in chosen] == model.predict(
        rows[[suggestion.row for suggestion in chosen]]
    )
    assert sorted(suggestion.row for suggestion in suggest(model, rows[:5], True, 99)) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(("name", "message"), [("class 00", "has trained on"), ("clas 01", "did you mean 'class 01'")])
def test_only_an_unseen_class_takes_examples(name, message):
    with pytest.raises(InvalidInputError, match=message):
        trained("gaussian").model.with_examples({name: WORLD.features[:2]})
