"""`ZeroShotClassifier` with an encoder: texts and images in, classes out."""

import gc
import pickle
import shutil
import tempfile
from zipfile import ZipFile

import numpy as np
import pytest
from PIL import ExifTags, Image

from tests.encoders.tiny_models import COLOURS, make_image_model, make_image_text_model, painted
from tests.programs import needs
from tests.worlds import make_world
from zslencoders.choice import DEFAULT_MODELS
from zslencoders.errors import PreparationError
from zslencoders.preparing import prepare
from zslengine import InvalidInputError, ZeroShotClassifier, save_model

NAMES = list(COLOURS)
PICTURES = [painted(colour, seed) for seed in range(3) for colour in COLOURS]
LABELS = NAMES * 3
TICKETS = {
    "billing": ["I was charged twice", "please refund my payment", "the invoice shows a wrong amount"],
    "delivery": ["my parcel has not arrived", "the courier lost the package", "when will my order be shipped?"],
}
TEXTS = [text for texts in TICKETS.values() for text in texts]
TOPICS = [topic for topic, texts in TICKETS.items() for _ in texts]
QUESTIONS = ["why did you take money from my card again?", "the box was left at the wrong house"]


@pytest.fixture(scope="module")
def text():
    try:
        prepare("text", DEFAULT_MODELS["text"])
    except PreparationError as error:
        needs(False, f"the model hub: {error}")
    return "text"


@pytest.fixture(scope="module")
def image_text(tmp_path_factory):
    return f"image-text:{make_image_text_model(tmp_path_factory.mktemp('siglip'))}"


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return f"image:{make_image_model(tmp_path_factory.mktemp('resnet'))}"


def test_texts_with_the_classes_of_their_labels_and_one_added_by_description(text):
    classifier = ZeroShotClassifier(encoder=text).fit(TEXTS, TOPICS)
    assert classifier.predict(QUESTIONS).tolist() == ["billing", "delivery"]
    classifier.add_classes({"x": ["I cannot log in", "a forgotten password"]}).add_classes(["opening_hours"])
    asked = np.array([*QUESTIONS, "my password does not work", "what time do you open on Sunday?"])
    assert classifier.predict(asked).tolist() == ["billing", "delivery", "x", "opening_hours"]
    assert classifier.predict(asked[:, None], scope="unseen")[2:].tolist() == ["x", "opening_hours"]
    assert classifier.predict_proba([]).shape == (0, 4)


def test_a_number_is_known_by_its_rows_or_its_description(text):
    classifier = ZeroShotClassifier(encoder=text).fit(TEXTS, [7, 7, 7, 3, 3, 3])
    assert classifier.predict(QUESTIONS).tolist() == [7, 3]
    assert classifier.add_classes({5: "a forgotten password"}).predict(["I cannot log in"]).tolist() == [5]
    with pytest.raises(InvalidInputError, match="class '9' has no rows"):
        classifier.add_classes([9])


def test_it_warns_at_the_callers_line_of_what_was_not_read(text):
    classifier = ZeroShotClassifier(list(TICKETS), encoder=text).fit()
    with pytest.warns(UserWarning, match=r"1 of 3 X \(X\[2\]\)") as caught:
        classifier.predict([*QUESTIONS, "ก๊อกน้ำในครัวรั่ว"])
    assert [warning.filename for warning in caught] == [__file__]


def test_names_alone_classify_images_in_every_form(image_text, tmp_path):
    classifier = ZeroShotClassifier(NAMES[:3], settings={"temperature": 100}, encoder=image_text).fit()
    classifier.add_classes({"sun": "something yellow"})
    assert classifier.predict(PICTURES[:4]).tolist() == ["red", "green", "blue", "sun"]
    picture = PICTURES[0].copy()
    picture.paste(COLOURS["blue"], (0, 0, 20, 30))
    picture.save(path := tmp_path / "upright.png")
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = 3
    picture.rotate(180).save(turned := tmp_path / "turned.png", exif=tags)
    with Image.open(turned) as opened:
        forms = [picture, path, str(path), path.read_bytes(), np.asarray(picture), picture.convert("CMYK"), opened]
        *table, upside_down = classifier.predict_proba([*forms * 3, picture.rotate(180)])
    assert np.allclose(table, table[0], atol=1e-6)
    assert not np.allclose(upside_down, table[0], atol=1e-4)


def test_images_learn_from_labels_alone_or_with_attributes_or_descriptions(image, text):
    fresh = [painted(colour, 9) for colour in COLOURS]
    for classes, encoder in (None, image), (COLOURS, image), (None, f"{image}; descriptions"):
        classifier = ZeroShotClassifier(classes, "gaussian", encoder=encoder).fit(PICTURES, LABELS)
        assert classifier.predict(fresh).tolist() == NAMES
    assert classifier.add_classes(["purple"]).model_.classes.prototypes.shape == (5, 384)


def test_it_works_in_a_pipeline_and_a_search(image_text):
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    mirror = FunctionTransformer(lambda images: [image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) for image in images])
    pipeline = make_pipeline(mirror, ZeroShotClassifier(encoder=image_text))
    search = GridSearchCV(pipeline, {"zeroshotclassifier__method": ["auto", "gaussian"]}, cv=2, error_score="raise")
    assert search.fit(PICTURES, LABELS).best_score_ == 1
    assert search.predict([painted("blue", 9)]).tolist() == ["blue"]


def test_a_saved_or_pickled_classifier_holds_its_encoder(image_text, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    classes = {1: "red", 2: ["green", "green paint"], 3: "blue"}
    classifier = ZeroShotClassifier(classes, settings={"budget": np.float32(1)}, encoder=image_text).fit()
    expected = classifier.predict_proba(PICTURES)
    classifier.save(tmp_path / "saved")
    pickled = pickle.dumps(classifier)
    shutil.rmtree(tmp_path / "cache")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for copy in ZeroShotClassifier.load(tmp_path / "saved"), pickle.loads(pickled):
        assert copy.get_params() == classifier.get_params()
        assert np.array_equal(copy.predict_proba(PICTURES), expected)
        assert copy.add_classes({4: "yellow"}).predict(PICTURES[:4]).tolist() == [1, 2, 3, 4]
    del copy
    gc.collect()
    assert [path.name for path in tmp_path.iterdir()] == ["saved"]


def test_vectors_with_described_classes_are_saved_with_that_encoder(text, tmp_path):
    vectors = np.repeat(np.eye(2), 3, axis=0) + np.random.default_rng(0).normal(0, 0.1, (6, 2))
    ZeroShotClassifier(encoder="descriptions").fit(vectors, TOPICS).save(tmp_path / "saved")
    loaded = ZeroShotClassifier.load(tmp_path / "saved").add_classes(["weather"])
    assert loaded.predict(np.eye(2), list(TICKETS)).tolist() == list(TICKETS)


def test_a_classifier_of_vectors_is_saved_too_and_other_files_are_refused(tmp_path):
    world = make_world()
    classifier = ZeroShotClassifier(world.classes(), "gaussian")
    classifier.fit(world.features[world.trainval], world.names(world.trainval)).save(path := tmp_path / "saved")
    loaded = ZeroShotClassifier.load(path)
    assert np.array_equal(loaded.predict_proba(world.features), classifier.predict_proba(world.features))
    path.write_bytes(path.read_bytes()[:-100])
    save_model(classifier.model_, tmp_path / "model")
    with ZipFile(tmp_path / "newer", "w") as archive:
        archive.writestr("classifier.json", '{"format": 2}')
    for name, words in ("saved", "damaged"), ("model", "use load_model"), ("newer", "upgrade"):
        with pytest.raises(InvalidInputError, match=words):
            ZeroShotClassifier.load(tmp_path / name)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: ZeroShotClassifier().fit(TEXTS, TOPICS), "encoder='text'"),
        (lambda: ZeroShotClassifier({"billing": [1.0]}).fit(TEXTS, TOPICS), "set an encoder"),
        (lambda: ZeroShotClassifier({"a": "words"}).fit([[1.0]], ["a"]), "no encoder for descriptions"),
        (lambda: ZeroShotClassifier(encoder="words").fit(TEXTS, TOPICS), "give text, image or image-text"),
        (lambda: ZeroShotClassifier(encoder="text; image").fit(TEXTS, TOPICS), "give text, image or image-text"),
        (lambda: ZeroShotClassifier(encoder="text:/no/such/folder").fit(TEXTS, TOPICS), "/no/such/folder"),
        (lambda: ZeroShotClassifier(encoder="text").fit(), "no classes"),
        (lambda: ZeroShotClassifier(encoder="text").fit(TEXTS), "X or y is missing"),
        (lambda: ZeroShotClassifier("billing", encoder="text").fit(), "a list of names"),
        (lambda: ZeroShotClassifier(encoder="text").fit(QUESTIONS, ["a", np.nan]), r"y\[1\] is nan"),
        (lambda: ZeroShotClassifier(encoder="text").fit(TEXTS, TOPICS[1:]), "each of the 6 rows"),
        (lambda: ZeroShotClassifier(["billing"], encoder="text").fit(TEXTS, TOPICS), "'delivery', which is not"),
        (lambda: ZeroShotClassifier(encoder="text").fit("ab", ["a", "b"]), "give a list"),
        (lambda: ZeroShotClassifier(encoder="text").fit(["a", None], ["a", "b"]), r"X\[1\] is a NoneType"),
        (lambda: ZeroShotClassifier(encoder="text").fit(["a", " "], ["a", "b"]), r"X\[1\] is blank"),
        (lambda: ZeroShotClassifier(encoder="text").fit([["a", "b"]], ["a"]), "several columns"),
    ],
)
def test_mistakes(text, mistake, words):
    with pytest.raises(InvalidInputError, match=words):
        mistake()


def test_a_bad_image_is_named_by_its_index(image_text):
    classifier = ZeroShotClassifier(NAMES, encoder=image_text).fit()
    for bad, words in (b"GIF", "not a whole image"), ("missing.png", "missing.png"), (3.5, "a float"):
        with pytest.raises(InvalidInputError, match=rf"^X\[24\] .*{words}"):
            classifier.predict([*PICTURES, *PICTURES, bad])
