import pickle

import numpy as np
import pytest

from tests.worlds import make_world
from zslengine import InvalidInputError, ZeroShotClassifier

W = make_world()
X, Y = W.features[W.trainval], W.names(W.trainval)


def test_unseen_classes_may_come_before_or_after_the_fit():
    early = ZeroShotClassifier(W.classes(), "gaussian").fit(X, Y)
    late = ZeroShotClassifier(W.classes(W.seen), "gaussian").fit(X, Y).add_classes(W.classes(~W.seen))
    rows, truth = W.features[W.test_unseen], W.names(W.test_unseen)
    for model in (early, late, pickle.loads(pickle.dumps(late))):
        assert model.classes_.tolist() == W.class_names
        assert np.mean(model.predict(rows, "unseen") == truth) > 0.9
        table = model.predict_proba(rows, "unseen")
        assert model.classes_[table.argmax(axis=1)].tolist() == model.predict(rows, "unseen").tolist()
        assert not table[:, W.seen].any()


def test_a_number_is_a_class_and_not_a_position():
    prototypes = {100 - 3 * position: own for position, own in enumerate(W.prototypes)}
    model = ZeroShotClassifier(prototypes, "gaussian").fit(X, 100 - 3 * W.labels[W.trainval])
    assert model.classes_.tolist() == sorted(prototypes)
    assert model.score(W.features[W.test], 100 - 3 * W.labels[W.test]) > 0.8
    assert len({model.score(X, (100 - 3 * W.labels[W.trainval]).astype(kind)) for kind in (int, float, str)}) == 1
    assert set(model.predict(X, scope=[100, 7])) == {100, 7}


def test_a_data_frame_must_keep_its_columns():
    class Frame(np.ndarray):
        columns = tuple(map(str, range(24)))

    model, other = ZeroShotClassifier(W.classes(), "gaussian").fit(X.view(Frame), Y), X.view(Frame)
    assert model.score(other, Y) == model.score(X, Y)
    other.columns = other.columns[::-1]
    with pytest.raises(InvalidInputError, match="another order"):
        model.predict(other)


def test_it_works_in_a_pipeline_and_a_search():
    pytest.importorskip("sklearn")
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    pipeline = make_pipeline(StandardScaler(), ZeroShotClassifier(W.classes(), "gaussian"))
    search = GridSearchCV(pipeline, {"zeroshotclassifier__settings": [{"ridge": 1000}, {"ridge": 0.1}]}, cv=2).fit(X, Y)
    assert len(set(search.cv_results_["mean_test_score"])) == 2
    assert search.score(W.features[W.test], W.names(W.test)) > 0.8


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: ZeroShotClassifier(W.classes()).predict(X), "call fit first"),
        (lambda: ZeroShotClassifier(W.prototypes).fit(X, Y), "give a dict"),
        (lambda: ZeroShotClassifier(W.classes(~W.seen)).fit(X, Y), "class 00"),
        (lambda: ZeroShotClassifier({}).set_params(seed=1), "random_state"),
    ],
)
def test_mistakes(mistake, words):
    with pytest.raises(InvalidInputError, match=words):
        mistake()
