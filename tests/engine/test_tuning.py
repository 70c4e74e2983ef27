"""`+tune`, with a tiny encoder of random weights, which can tell the classes apart only once it has been tuned."""

import json
import string
from dataclasses import replace
from zipfile import ZipFile

import numpy as np
import pytest
from onnxruntime import InferenceSession
from tokenizers import Tokenizer

from tests.encoders.text_models import make_network
from tests.engine.second_device import second_device
from tests.gpu import GPU, needs_gpu
from zslencoders.encoder import Encoder
from zslencoders.preparing import prepare
from zslengine import (
    InvalidInputError,
    Monitor,
    TrainingCancelledError,
    TrainingData,
    ZeroShotClassifier,
    evaluate,
    to_onnx,
    train,
)
from zslengine.errors import NotPossibleError
from zslengine.monitor import Checkpoints
from zslengine.tuning import Corpus, learner, train_tuned, validation

NAMES = [letter * 3 for letter in "ABCDEFGH"]
SETTINGS = {"tune.learning_rate": 0.01, "tune.folds": 1, "tune.epochs": 3}
DEVICES = ["cpu", pytest.param(GPU, marks=needs_gpu, id="cuda")]


def texts_of(labels, seed=0):
    """Each text has its class's name, among two words of random letters."""
    random = np.random.default_rng(seed)
    noise = (["".join(word) for word in random.choice(list(string.ascii_lowercase), (2, 4))] for _ in labels)
    return [" ".join(random.permutation([label, *words])) for label, words in zip(labels, noise, strict=True)]


LABELS = NAMES * 16
TEXTS, QUESTIONS = texts_of(LABELS), texts_of(LABELS, seed=1)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield make_network(tmp_path_factory.mktemp("model"), hidden_size=32)


@pytest.fixture(scope="module")
def inputs(model):
    folder = prepare("text", model)

    def made(texts=TEXTS, labels=LABELS, names=NAMES, pool=None):
        encoder = Encoder(folder)
        features, prototypes = (encoder.encode_texts(part).vectors for part in (texts, names))
        pool_rows = pool and encoder.encode_texts(pool).vectors
        data = TrainingData(features, labels, names, prototypes, shared_space=True, pool=pool_rows)
        return data, Corpus(folder, texts, [[name] for name in names], pool)

    return made


def same_model(left, right):
    return left.core.calibration == right.core.calibration and np.array_equal(
        left.classes.records, right.classes.records
    )


def accuracy(result, folder):
    return evaluate(result.model, Encoder(folder).encode_texts(QUESTIONS).vectors, LABELS).accuracy


@pytest.mark.parametrize("device", DEVICES)
def test_it_helps_and_resumes_to_the_same_result(inputs, tmp_path, device):
    data, corpus = inputs()
    written, progress = [], []
    monitor = Monitor(progress.append, checkpoints=Checkpoints(write=written.append, interval_seconds=0))
    result, is_tuned = train_tuned(data, corpus, tmp_path / "a", settings=SETTINGS, device=device, monitor=monitor)
    assert is_tuned
    assert result.method == "auto+tune"
    assert accuracy(result, tmp_path / "a") > accuracy(train(data), corpus.encoder) + 15
    encoder = Encoder(tmp_path / "a")
    np.testing.assert_allclose(result.model.classes.prototypes, encoder.encode_descriptions(NAMES).vectors, atol=1e-5)
    fractions = [step.fraction for step in progress]
    assert fractions == sorted(fractions)
    assert fractions[-1] == pytest.approx(1)

    in_fold, in_last = (
        next(saved for saved in written if 2 < saved.get(f"{stage}|steps", 0) < 20)
        for stage in ("validating the tuning fold 1", "tuning")
    )
    for name, saved in (("b", in_fold), ("c", in_last)):
        later = []
        monitor = Monitor(later.append, checkpoints=Checkpoints(saved))
        resumed, _ = train_tuned(data, corpus, tmp_path / name, settings=SETTINGS, device=device, monitor=monitor)
        assert later[0].step > 3
        assert same_model(resumed.model, result.model)
        assert device != "cpu" or Encoder(tmp_path / name).digest == encoder.digest


@pytest.mark.filterwarnings("ignore:.*Disabling autocast")
def test_it_tunes_and_resumes_on_a_second_device_as_on_the_cpu(inputs, tmp_path, monkeypatch):
    def run(device, checkpoints):
        settings = SETTINGS | {"tune.epochs": 1, "tune.require_gain": False}
        options = {"settings": settings, "device": device, "monitor": Monitor(checkpoints=checkpoints)}
        return train_tuned(data, corpus, tmp_path / device, **options)[0].model.classes.prototypes

    monkeypatch.setattr("zslencoders.tuning.network._has_bfloat16", lambda _: False)
    (data, corpus), written = inputs(TEXTS[:24], LABELS[:24]), []
    expected = run("cpu", Checkpoints(write=written.append, interval_seconds=0))
    with second_device() as device:
        monkeypatch.setattr(learner._Learner, "step", device.marked_step()(learner._Learner.step))
        np.testing.assert_allclose(run("cuda", Checkpoints(written[0])), expected, atol=1e-4)
    assert device.steps > 3


@pytest.mark.parametrize("method", ["auto+tune", "dem+tune"])
def test_what_it_only_memorises_raises_neither_the_estimate_nor_the_confidence(inputs, tmp_path, method):
    words, labels = (
        [letter * 9 for letter in string.ascii_lowercase + string.digits + string.ascii_uppercase[8:]],
        NAMES * 5,
    )
    texts, others = words[:40], words[40:]
    settings = SETTINGS | {"tune.epochs": 30, "tune.require_gain": False, "tune.mixed_share": 0.0}
    result, _ = train_tuned(*inputs(texts, labels), tmp_path, method, settings=settings)
    known, new = (Encoder(tmp_path).encode_texts(part).vectors for part in (texts, others))
    assert evaluate(result.model, known, labels).accuracy > 60
    assert result.expected.accuracy < 50
    assert result.model.predict_proba(new).max(axis=1).mean() < 0.6


def test_no_folds_encoder_meets_what_the_fold_holds_out(inputs, tmp_path, monkeypatch):
    (data, corpus), met, folds = inputs(names=[*NAMES, "XXX"], pool=QUESTIONS), [], []
    real = validation.tuned_folds
    monkeypatch.setattr(validation, "tune", lambda *given: met.append(given[3]) or learner.tune(*given))
    monkeypatch.setattr(validation, "tuned_folds", lambda *given: folds.extend(real(*given)) or folds)
    settings = SETTINGS | {"tune.folds": 2, "tune.epochs": 1, "tune.require_gain": False, "epochs": 1}
    result, _ = train_tuned(data, corpus, tmp_path, "dem+harst+tune", settings=settings | {"harst.rounds": 1})
    assert [len(fold.held_out) for fold in folds] == [0, 2, 0, 2]
    for fold, rows in zip(folds, [met[0], met[0], met[1], met[1]], strict=True):
        assert not np.isin(fold.validation_rows, rows).any()
        assert not np.isin(fold.held_out, data.labels[rows]).any()
    assert result.expected.h is not None


def test_without_a_gain_the_result_is_the_plain_methods(inputs, tmp_path):
    data, corpus = inputs([f"{label} {label} {text[:2]}" for label, text in zip(LABELS, TEXTS, strict=True)])
    result, is_tuned = train_tuned(data, corpus, tmp_path, settings=SETTINGS | {"tune.learning_rate": 1.0})
    assert not is_tuned
    assert not any(tmp_path.iterdir())
    assert result.notes[0].startswith("The encoder was left as it is: held-out texts")
    assert same_model(result.model, train(data).model)


def test_with_too_few_rows_to_validate_nothing_is_tuned(inputs, tmp_path):
    result, is_tuned = train_tuned(*inputs(TEXTS[:8], NAMES), tmp_path)
    assert not is_tuned
    assert "two classes have two rows each" in result.notes[0]


def test_cancelling_at_the_very_end_leaves_no_encoder(inputs, tmp_path):
    progress = []
    monitor = Monitor(progress.append, lambda: any(step.stage == "tuning encoding" for step in progress))
    with pytest.raises(TrainingCancelledError):
        train_tuned(*inputs(), tmp_path, settings=SETTINGS, monitor=monitor)
    assert not any(tmp_path.iterdir())


def test_a_corpus_must_match_the_data(inputs, tmp_path):
    data, corpus = inputs()
    with pytest.raises(InvalidInputError, match="texts for 3 of the 128 training rows"):
        train_tuned(data, replace(corpus, texts=TEXTS[:3]), tmp_path)
    with pytest.raises(InvalidInputError, match="needs texts"):
        train(data, "auto+tune")


def test_the_estimator_keeps_and_exports_its_tuned_encoder(model, tmp_path):
    classes = dict.fromkeys(NAMES) | {"AAA": ["AAA", "AAA AAA"]}
    classifier = ZeroShotClassifier(classes, "auto+tune", settings=SETTINGS, encoder=f"text:{model}")
    long_text = "AAA one. AAA two words. " * 5
    classifier.fit(iter([*TEXTS, long_text]), [*LABELS, "AAA"]).add_classes(["XYZ"])
    assert classifier.notes_[0].startswith("The encoder was tuned")
    assert classifier.score(QUESTIONS, LABELS) > 0.7  # untuned, it gets a little over half
    assert classifier.predict(["XYZ"]) == ["XYZ"]

    classifier.save(tmp_path / "saved")
    loaded, expected = ZeroShotClassifier.load(tmp_path / "saved"), classifier.predict_proba(QUESTIONS)
    np.testing.assert_array_equal(loaded.predict_proba(QUESTIONS), expected)
    with pytest.raises(InvalidInputError, match="X holds vectors, but only this classifier has its tuned encoder"):
        loaded.predict(np.ones((1, 32)))
    with pytest.raises(InvalidInputError, match="'new' is a vector"):
        loaded.add_classes({"new": np.ones(32)})

    with ZipFile(tmp_path / "saved") as archive:
        archive.extractall(tmp_path)
    ids = Tokenizer.from_file(str(tmp_path / "encoder/tokenizer.json")).encode(QUESTIONS[0]).ids
    (features,) = InferenceSession(tmp_path / "encoder/text.onnx").run(["vectors"], {"input_ids": [ids]})
    exported = InferenceSession(to_onnx(loaded.model_))
    assert json.loads(exported.get_modelmeta().custom_metadata_map["class_names"]) == loaded.classes_.tolist()
    np.testing.assert_allclose(exported.run(["probabilities"], {"features": features})[0], expected[:1], atol=1e-4)


@pytest.mark.parametrize(
    ("prototypes", "rows", "labels", "message"),
    [
        (None, ["a", "b"], [0, 1], "class '0' has none"),
        ({"a": None, "b": np.ones(32)}, ["a", "b"], ["a", "b"], "class 'b' has none"),
        (None, np.ones((2, 32)), ["a", "b"], "X holds no texts"),
        (None, ["a", 3], ["a", "b"], r"X\[1\] is a int"),
    ],
)
def test_the_estimator_refuses_what_is_not_in_words(model, prototypes, rows, labels, message):
    with pytest.raises(InvalidInputError, match=message):
        ZeroShotClassifier(prototypes, "auto+tune", encoder=f"text:{model}").fit(rows, labels)


def test_the_estimator_needs_an_encoder():
    with pytest.raises(NotPossibleError, match="set encoder='text'"):
        ZeroShotClassifier({"a": [1.0], "b": [2.0]}, "auto+tune").fit([[1.0], [2.0]], ["a", "b"])
