"""A classifier that can be tuned in moments: its encoder reads letter by letter, and each class has its own letters."""

import numpy as np

from tests.server import data

SEEN = ["abc", "def", "ghi", "jkl", "mno", "pqr"]
UNSEEN = ["stu", "vwx"]
_BRIEFLY = {"tune.epochs": 2, "tune.folds": 1, "tune.require_gain": False}
TUNING = {"method": "gaussian+tune", "settings": data.QUICK_GAUSSIAN | _BRIEFLY}


def texts(letters, count, seed=0):
    random = np.random.default_rng([seed, *letters.encode()])
    return ["".join(random.choice([*letters, "y", "z"], 8)) for _ in range(count)]


def labelled(names, count, seed):
    return [text for name in names for text in texts(name, count, seed)], np.repeat(names, count).tolist()


TRAIN, TEST = labelled(SEEN, 12, seed=1), labelled(SEEN + UNSEEN, 3, seed=2)


def fill(client, encoder, name=None):
    """The first class has two descriptions, and the others go by their names."""
    name = name or data.new_name()
    client.create_classifier(name, encoder=encoder)
    client.register_classes(name, {label: [] for label in SEEN + UNSEEN} | {"abc": ["abc", "cab"]})
    client.upload_texts(name, *TRAIN, ids=[f"train {row}" for row in range(len(TRAIN[0]))])
    client.upload_texts(name, *TEST, split="test")
    client.upload_texts(name, labelled(SEEN + UNSEEN, 2, seed=3)[0])
    return name
