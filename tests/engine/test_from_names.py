"""`auto` in a shared space, from no rows upwards."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pytest

from tests.engine.recipes import onnx_session
from zslencoders.choice import DEFAULT_MODELS
from zslengine import TrainingData, evaluate, load_model, save_model, to_onnx, train
from zslengine.arrays import unit_rows
from zslengine.methods.auto.cosines import cosine_scale
from zslengine.methods.auto.from_names import starts_from_names

CLASSES, WIDTH = 20, 64
NAMES = [f"class {label}" for label in range(CLASSES)]
BOTH_KINDS = pytest.mark.parametrize("kind", ["text", "image-text"])


@dataclass(frozen=True)
class Space:
    """The rows go round the classes in turn. The last 2,000 are for testing."""

    encoder: str
    prototypes: np.ndarray
    features: np.ndarray
    labels: np.ndarray

    def train(self, rows=slice(0), classes=CLASSES, **options):
        settings = options.pop("settings", None)
        parts = self.features[rows], self.labels[rows], NAMES[:classes], self.prototypes[:classes]
        return train(TrainingData(*parts, shared_space=True, **{"encoder": self.encoder} | options), settings=settings)

    def accuracy(self, model, classes=range(CLASSES)):
        rows = 1000 + np.flatnonzero(np.isin(self.labels[1000:], classes))
        return evaluate(model, self.features[rows], self.labels[rows]).accuracy

    def overconfidence(self, model):
        return 100 * model.predict_proba(self.features[1000:]).max(axis=1).mean() - self.accuracy(model)


@cache
def space(kind):
    """Classes come in families, and a name says only part of what its rows share. Photographs lie across a gap."""
    random, labels = np.random.default_rng(0), np.arange(3000) % CLASSES

    def directions(count):
        return unit_rows(random.standard_normal((count, WIDTH)))

    meanings = unit_rows(directions(5)[np.arange(CLASSES) % 5] + 0.8 * directions(CLASSES))
    prototypes = unit_rows(meanings + 0.6 * directions(CLASSES))
    rows = unit_rows(meanings[labels] + 0.6 * directions(CLASSES)[labels] + 1.3 * directions(3000))
    if kind == "image-text":
        prototypes = np.column_stack([0.58 * prototypes, np.tile([0.81, 0], (CLASSES, 1))])
        rows = np.column_stack([0.58 * rows, np.tile([0, 0.81], (3000, 1))])
    return Space(f"{kind}:{DEFAULT_MODELS[kind]}" if kind == "text" else "image-text:other", prototypes, rows, labels)


def names_only(prototypes, **options):
    names = list(map(str, range(len(prototypes))))
    return TrainingData(np.empty((0, np.shape(prototypes)[1])), [], names, prototypes, shared_space=True, **options)


def test_with_no_rows_it_finds_the_nearest_prototype():
    random = np.random.default_rng(0)
    prototypes, rows = random.standard_normal((20, 8)), random.standard_normal((200, 8))
    result = train(names_only(prototypes))
    assert result.model.predict(rows) == list(map(str, (rows @ unit_rows(prototypes).T).argmax(axis=1)))
    assert "nearest prototype" in result.notes[0]
    assert result.expected is None


@pytest.mark.parametrize("common_part", [0, 2])
def test_an_unknown_encoders_sharpness_follows_how_alike_its_prototypes_are(common_part):
    prototypes = np.column_stack([np.eye(3), np.full(3, common_part)])  # some encoders put every text close together
    first, second, _ = train(names_only(prototypes)).model.predict_proba(prototypes[:1])[0]
    assert np.log(first / second) == pytest.approx(16, rel=1e-3)


def test_a_known_encoders_defaults_do_not_depend_on_the_classes():
    alike, unlike = np.column_stack([np.eye(3), np.full(3, 2)]), np.eye(4)[:3]
    encoder = f"text:{DEFAULT_MODELS['text']}"
    assert cosine_scale(names_only(alike, encoder=encoder)) == cosine_scale(names_only(unlike, encoder=encoder))
    assert cosine_scale(names_only(alike)) != cosine_scale(names_only(unlike))


@BOTH_KINDS
def test_a_pool_shows_whether_rows_lie_across_a_gap(kind):
    data = names_only(space(kind).prototypes, pool=space(kind).features[:5])
    assert cosine_scale(data).cross_modal == (kind == "image-text")


@pytest.mark.parametrize("count", [1, 2])
def test_with_no_rows_and_no_spread_the_classes_are_equally_likely(count):
    model = train(names_only([[1, 2]] * count, pool=[[2, 1]] * 30)).model
    np.testing.assert_allclose(model.predict_proba([[2, 1]]), 1 / count, atol=1e-4)


@BOTH_KINDS
def test_more_rows_make_it_better_and_it_knows_how_good_it_is(kind):
    results = [space(kind).train(slice(count * CLASSES)) for count in (0, 1, 5, 14)]
    accuracies = [space(kind).accuracy(result.model) for result in results]
    assert accuracies == sorted(accuracies)
    assert accuracies[-1] > accuracies[0] + 10
    assert [result.expected is None for result in results] == [True, True, False, False]
    assert results[-1].expected.accuracy == pytest.approx(accuracies[-1], abs=4)
    assert all(abs(space(kind).overconfidence(result.model)) < 6 for result in results[2:])


@BOTH_KINDS
@pytest.mark.parametrize("classes", [1, 2, 5, 15])
def test_examples_of_some_classes_do_not_rob_the_others(kind, classes):
    world = space(kind)
    bare, rows = world.train().model, np.flatnonzero(world.labels[:100] < classes)
    given = bare.with_examples({NAMES[label]: world.features[label:100:CLASSES] for label in range(classes)})
    for model in (world.train(rows).model, given):
        assert world.accuracy(model) > world.accuracy(bare) - 1


@BOTH_KINDS
def test_an_even_pool_mends_the_names(kind):
    world = space(kind)
    result = world.train(pool=world.features[:600])
    assert world.accuracy(result.model) > world.accuracy(world.train().model) + 5
    assert "full use of the pool" in result.notes[-1]


@BOTH_KINDS
@pytest.mark.parametrize("present", [1, 4, 10, 16])
def test_a_pool_that_lacks_classes_costs_less_than_a_point(kind, present):
    world = space(kind)
    pool = world.features[:600][world.labels[:600] < present]
    assert world.accuracy(world.train(pool=pool).model) > world.accuracy(world.train().model) - 1


def test_a_pool_about_other_things_is_left_unused():
    result = space("text").train(pool=np.random.default_rng(0).standard_normal((600, WIDTH)))
    assert "left unused" in result.notes[-1]


def test_a_pool_of_the_unseen_classes_changes_only_those():
    world, rows = space("text"), np.flatnonzero(space("text").labels[:100] < 10)
    pool = world.features[:600][world.labels[:600] >= 10]
    plain, taught = (world.train(rows, pool=given, pool_is_unseen=True).model for given in (None, pool))
    np.testing.assert_array_equal(plain.classes.records[:10], taught.classes.records[:10])
    assert world.accuracy(taught, range(10, 20)) > world.accuracy(plain, range(10, 20))


@pytest.mark.parametrize(("count", "with_pool"), [(0, False), (0, True), (5, False)])
def test_it_rejects_from_the_start(count, with_pool):
    world = space("text")
    model = world.train(slice(count * CLASSES), pool=world.features[400:1000] if with_pool else None).model
    assert model.rejects(world.features[1000:], 0.05).mean() < 0.12
    assert model.rejects(np.random.default_rng(0).standard_normal((500, WIDTH)), 0.05).mean() > 0.5


@BOTH_KINDS
def test_a_class_registered_later_gets_its_rows_and_leaves_the_others_theirs(kind):
    world, old = space(kind), range(CLASSES - 4)
    model = world.train(np.flatnonzero(world.labels[:200] < len(old)), len(old)).model
    grown = model.with_classes(dict(zip(NAMES[-4:], world.prototypes[-4:], strict=True)))
    assert world.accuracy(grown, old) > world.accuracy(model, old) - 5
    assert world.accuracy(grown, range(len(old), CLASSES)) > 40
    assert grown.rejects(world.features[world.labels >= len(old)], 0.05).mean() < 0.2


@BOTH_KINDS
@pytest.mark.parametrize("settings", [{}, {"unseen_offset": 2.0, "temperature": 1.5}])
def test_the_same_examples_given_again_change_nothing_and_the_model_survives(kind, settings, tmp_path):
    world, rows = space(kind), np.flatnonzero(space(kind).labels[:60] < 15)
    model = world.train(rows, pool=world.features[400:1000], settings=settings).model
    save_model(model, tmp_path / "model")
    again = load_model(tmp_path / "model").with_examples({NAMES[0]: world.features[:60:CLASSES]})
    (exported,) = onnx_session(to_onnx(again)).run(None, {"features": world.features.astype(np.float32)})
    np.testing.assert_allclose(exported, model.predict_proba(world.features), atol=2e-4)


def test_names_that_are_mere_codes_do_not_hold_it_back():
    world, codes = space("text"), np.random.default_rng(1).standard_normal((CLASSES, WIDTH))
    data = TrainingData(world.features[:200], world.labels[:200], NAMES, codes, shared_space=True)
    assert world.accuracy(train(data).model) > world.accuracy(world.train(slice(200)).model) - 4


@pytest.mark.parametrize(
    ("counts", "expected"), [([15] * 20, False), ([14] * 99, True), ([999] * 19, True), ([99] * 20 + [0] * 21, True)]
)
def test_when_it_starts_from_the_names(counts, expected):
    labels, names = np.repeat(np.arange(len(counts)), counts), list(map(str, range(len(counts))))
    parts = np.ones((len(labels), 1)), labels, names, np.ones((len(names), 1))
    assert starts_from_names(TrainingData(*parts, shared_space=True)) == expected
    assert not starts_from_names(TrainingData(*parts))


def test_names_that_are_all_alike_leave_the_probabilities_honest():
    world, random = space("text"), np.random.default_rng(1)
    codes = random.standard_normal(WIDTH) + 0.3 * random.standard_normal((CLASSES, WIDTH))
    assert abs(world.overconfidence(replace(world, prototypes=codes).train(slice(100)).model)) < 8


def test_copies_of_a_row_do_not_vouch_for_each_other():
    world = space("text")
    result = world.train(np.tile(np.arange(3 * CLASSES), 3))
    assert result.expected.accuracy < world.accuracy(result.model) + 5
    assert world.train(np.tile(np.arange(CLASSES), 3)).expected is None


def test_it_measures_itself_when_logistic_regression_is_beyond_the_budget(monkeypatch):
    monkeypatch.setattr("zslengine.methods.auto.plan._LOGISTIC_OPERATIONS", 1e12)
    result = space("text").train(slice(200))
    assert result.candidates == ()
    assert result.expected.accuracy == pytest.approx(space("text").accuracy(result.model), abs=6)


def test_a_pool_does_not_make_it_reject_a_class_that_is_registered_later():
    world = space("text")
    models = (world.train(classes=16, pool=pool).model for pool in (None, world.features[world.labels < 16]))
    grown = [model.with_classes(dict(zip(NAMES[16:], world.prototypes[16:], strict=True))) for model in models]
    plain, taught = (model.rejects(world.features[world.labels >= 16], 0.05).mean() for model in grown)
    assert taught < plain + 0.05
