import pickle

import numpy as np
import pytest

from tests.worlds import make_world
from zslengine import InvalidInputError, ZeroShotClassifier

WORLD = make_world()
X, Y = WORLD.features[WORLD.trainval], WORLD.names(WORLD.trainval)


def test_unseen_classes_may_come_before_or_after_the_fit():
    early = ZeroShotClassifier(WORLD.classes(), "gaussian").fit(X, Y)
    late = ZeroShotClassifier(WORLD.classes(WORLD.seen), "gaussian").fit(X, Y).add_classes(WORLD.classes(~WORLD.seen))
    rows, truth = WORLD.features[WORLD.test_unseen], WORLD.names(WORLD.test_unseen)
    for model in (early, late, pickle.loads(pickle.dumps(late))):
        assert model.classes_.tolist() == WORLD.class_names
        assert np.mean(model.predict(rows, "unseen") == truth) > 0.9
        table = model.predict_proba(rows, "unseen")
        assert model.classes_[table.argmax(axis=1)].tolist() == model.predict(rows, "unseen").tolist()
        assert not table[:, WORLD.seen].any()


def test_a_number_is_a_class_and_not_a_position():
    prototypes = {100 - 3 * position: vector for position, vector in enumerate(WORLD.prototypes)}
    model = ZeroShotClassifier(prototypes, "gaussian").fit(X, 100 - 3 * WORLD.labels[WORLD.trainval])
    assert model.classes_.tolist() == sorted(prototypes)
    assert model.score(WORLD.features[WORLD.test], 100 - 3 * WORLD.labels[WORLD.test]) > 0.8
    assert (
        len({model.score(X, (100 - 3 * WORLD.labels[WORLD.trainval]).astype(kind)) for kind in (int, float, str)}) == 1
    )
    assert set(model.predict(X, scope=[100, 7])) == {100, 7}


def test_a_data_frame_must_keep_its_columns():
    class Frame(np.ndarray):
        columns = tuple(map(str, range(24)))

    model, other = ZeroShotClassifier(WORLD.classes(), "gaussian").fit(X.view(Frame), Y), X.view(Frame)
    assert model.score(other, Y) == model.score(X, Y)
    other.columns = other.columns[::-1]
    with pytest.raises(InvalidInputError, match="another order"):
        model.predict(other)


def test_it_works_in_a_pipeline_and_a_search():
    pytest.importorskip("sklearn")
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    pipeline = make_pipeline(StandardScaler(), ZeroShotClassifier(WORLD.classes(), "gaussian"))
    search = GridSearchCV(pipeline, {"zeroshotclassifier__settings": [{"ridge": 1000}, {"ridge": 0.1}]}, cv=2).fit(X, Y)
    assert len(set(search.cv_results_["mean_test_score"])) == 2
    assert search.score(WORLD.features[WORLD.test], WORLD.names(WORLD.test)) > 0.8


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: ZeroShotClassifier(WORLD.classes()).predict(X), "call fit first"),
        (lambda: ZeroShotClassifier(WORLD.prototypes).fit(X, Y), "give a dict"),
        (lambda: ZeroShotClassifier(WORLD.classes(~WORLD.seen)).fit(X, Y), "class 00"),
        (lambda: ZeroShotClassifier({}).set_params(seed=1), "random_state"),
    ],
)
def test_mistakes(mistake, words):
    with pytest.raises(InvalidInputError, match=words):
        mistake()


def test_a_class_is_one_in_any_unicode_spelling_and_keeps_the_first():
    composed, decomposed = "caf\xe9", "cafe\u0301"
    prototypes = {decomposed if name == Y[0] else name: vector for name, vector in WORLD.classes().items()}
    labels = [composed if name == Y[0] else name for name in Y]
    model = ZeroShotClassifier(prototypes, "gaussian").fit(X, labels)
    assert model.predict(X[:1], [composed]).tolist() == [decomposed]
    assert model.score(X[np.equal(labels, composed)], [composed] * labels.count(composed)) > 0.8
    for name, fault in ((composed, "already has a class"), ("\u200b", "invisible")):
        with pytest.raises(InvalidInputError, match=fault):
            model.add_classes({name: WORLD.prototypes[0]})
    with pytest.raises(InvalidInputError, match="spelt another way"):
        ZeroShotClassifier(prototypes | {composed: WORLD.prototypes[0]}, "gaussian").fit(X, labels)
