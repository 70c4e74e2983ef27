"""Records what this release stores: `python -m tests.server.golden.make`, from the repository's root.

Run it once for a release that stores something new. A released database is never made again or edited.
"""

import json
import sqlite3
import tempfile
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path

import numpy as np

from tests import topics
from tests.encoders.text_models import make_sentence_model
from tests.encoders.tiny_models import make_image_model, make_image_text_model
from tests.server import letters
from tests.server.golden.facts import KEYS, NAME, facts_of
from tests.server.harness import Server, until
from tests.server.raw import picture
from tests.worlds import make_world
from zslapi.names import NONE_OF_THESE
from zslclient import ClassChange, HeldBackError
from zslserver.service import keys
from zslserver.store.tables import ApiKey

WORLD = make_world(classes=8, rows_a_class=10, feature_width=5, prototype_width=3)
_TINY_GAN = {"epochs": 1, "iterations": 20, "hidden": 8, "noise_width": 2, "synthetic_rows": 20}
_TINY_PAPER = _TINY_GAN | {"zsl_synthetic_rows": 20, "classifier_epochs": 5, "classifier_rate": 0.05}


def fill(client):
    """Store every kind of row and of record builder. The engine's stored models hold every kind of layer."""
    columns = {"feature_names": list("abcde"), "attribute_names": ["wing", "Größe", "007"]}
    client.create_classifier(NAME, 5, 3, encoder="an encoder", request_id="created", **columns)
    *first, last = WORLD.classes().items()
    client.register_classes(NAME, dict(first))
    features, train, test = WORLD.features, WORLD.trainval, WORLD.test
    client.upload_samples(NAME, features[train[:-10]] + 1, ids=map(str, train[:-10]))  # replaced just below
    known = train[WORLD.labels[train] < len(first)]
    client.upload_samples(NAME, features[known], WORLD.names(known), ids=map(str, known))
    client.upload_samples(NAME, features[test[::4]])
    unseen = WORLD.test_unseen
    client.upload_samples(NAME, features[unseen], WORLD.names(unseen), split="test", test_unseen=True)
    client.train(NAME, "gaussian", pool="test-unseen")
    client.register_classes(NAME, dict([last]))
    client.upload_samples(NAME, features[WORLD.test_seen], WORLD.names(WORLD.test_seen), split="test")
    client.train(NAME, "f-clswgan+hars", settings=_TINY_GAN)
    client.train(NAME, "f-clswgan", preset="paper-cub", settings=_TINY_PAPER, seed=7)
    client.train(NAME, "f-clswgan+lsa", preset="paper-cub", settings=_TINY_PAPER | {"lsa.hidden": 4}, from_version=4)
    client.train(NAME, "dem+harst", settings={"epochs": 1, "hidden": 8, "harst.rounds": 2}, pool="unlabeled")
    client.register_classes(NAME, {"Schnee-Eule": [1, 2, 3]})
    _change(client)

    client.create_classifier("shared space", 2, 2, shared_space=True)
    client.register_classes("shared space", {"x": [1, 0], "y": [0, 1]})
    client.train("shared space")
    larger = make_world(classes=16, rows_a_class=10, feature_width=5, prototype_width=3)  # enough to validate on
    client.create_classifier("auto", 5, 3)
    client.register_classes("auto", larger.classes())
    client.upload_samples("auto", larger.features[larger.trainval], larger.names(larger.trainval))
    client.train("auto")
    client.create_classifier("untrained", 4, 1)


def fill_with_encoders(client, folder):
    """Store an encoder of each kind, with descriptions, texts and images, and a tuned one."""
    models = {
        "text": make_sentence_model(folder / "text"),
        "image-text": make_image_text_model(folder / "image-text"),
        "image": make_image_model(folder / "image"),
    }
    text, joint, image = (f"{kind}:{client.prepare_encoder(kind, path).model}" for kind, path in models.items())
    for name, encoder in {"texts": text, "photos": joint, "two": f"{image}; descriptions{text[4:]}"}.items():
        client.create_classifier(name, encoder=encoder)
        client.register_classes(name, {"red": [], "green": "a green thing", "blue": ["blue paint", "something blue"]})
        if name == "texts":
            client.upload_texts(name, ["red", "Grün\n🦉"], ["red", "green"])
        else:
            client.upload_images(name, [picture("red"), picture("green")], ["red", "green"])
        client.train(name)
    tuned = letters.fill(client, text, "tuned")
    client.train(tuned, **letters.TUNING)
    client.register_classes(tuned, ["red"])


def fill_with_upkeep(client):
    """Store the guards, a former name, a threshold, a correction, a held-back model and steps to undo."""
    name = topics.create(client, tests=30)
    client.register_classes(name, {"unseen": -topics.PROTOTYPES[0]})
    client.train(name)
    client.set_routing(name, 0.9)
    client.rename_class(name, topics.NAMES[-1], "renamed")
    client.correct(name, np.sin(np.arange(2 * topics.WIDTH)).reshape(2, -1), [topics.NAMES[0], NONE_OF_THESE])
    client.confirm_labels(name, topics.ids_of([0])[:1])
    topics.add_wrong_rows(client, name)
    with suppress(HeldBackError):
        client.train(name)
    client.update_classifier(name, traffic_sample_size=3)
    client.classify(name, np.sin(np.arange(3 * topics.WIDTH, dtype=np.float32)).reshape(3, -1))
    until(lambda: client.list_samples(name, split="unlabeled"))
    client.update_classifier(name, traffic_sample_size=0)  # or reading the facts would change them


def _change(client):
    """Edit samples, change classes in every way, and make versions of every cause, with gaps in their numbers."""
    before = client.get_version(NAME).number
    unlabelled = [sample.id for sample in client.list_samples(NAME, split="unlabeled")]
    client.label_samples(NAME, {unlabelled[0]: "class 01", unlabelled[1]: "class 00"})
    client.delete_samples(NAME, [unlabelled[2], client.list_samples(NAME, split="train")[0].id])
    client.remove_classes(NAME, ["class 03"])
    client.roll_back_version(NAME, before)
    changes = [
        ClassChange("class 05", new_name="Fünf", prototype=[5, 0, 1], examples=WORLD.features[[5, 13]]),
        ClassChange("class 06", remove=True, merge_into="class 04"),
        ClassChange("class 07", remove=True),
    ]
    client.change_classes(NAME, changes)
    tried = client.train(NAME, "gaussian", unpromoted=True)
    client.rename_class(NAME, "class 02", "Zwei")
    client.promote_version(NAME, tried.number)
    client.delete_version(NAME, before + 1)


def main():
    target = Path(__file__).with_name(f"{version('zslengine')}.sqlite3")
    if target.exists():
        raise SystemExit(f"{target} exists; only a release that is not out yet may delete it and make it again")
    with tempfile.TemporaryDirectory() as folder:
        with Server.in_folder(Path(folder)) as server:
            fill(server.client)
            fill_with_encoders(server.client, Path(folder))
            fill_with_upkeep(server.client)
            server.process.terminate()
            server.process.wait()
        with Server.in_folder(Path(folder), workers=0) as server:
            client = server.client
            client.cancel_job(NAME, client.submit_job(NAME, needs_gpu=True).id)
            client.submit_job(NAME, "gaussian", pool="unlabeled")  # for a later release's worker
            facts = facts_of(client, [classifier.name for classifier in client.list_classifiers()])
            with server.database.write() as session:
                for name in KEYS:
                    session.add(ApiKey(name=name, role="classify", digest=keys.digest_of(name)))
            keys.revoke_key(server.database, KEYS[1])
        with closing(sqlite3.connect(Path(folder, "zsl.sqlite3"))) as database:
            database.executescript("PRAGMA journal_mode=DELETE; PRAGMA page_size=512")  # small pages, a small file
            database.execute("VACUUM INTO ?", [str(target)])
    target.with_suffix(".json").write_text(json.dumps(facts, ensure_ascii=False) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
