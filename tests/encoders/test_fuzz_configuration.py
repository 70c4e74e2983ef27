"""Whatever a model's JSON files hold, it is refused with `PreparationError`, or else becomes an encoder that works."""

import json
import random

import numpy as np

from tests.encoders.text_models import TEXTS, make_sentence_model
from tests.fuzzing import damaged, scaled
from zslencoders.encoder import Encoder
from zslencoders.errors import PreparationError
from zslencoders.preparing import prepare

VALUES = [None, True, False, 0, -1, 1, 3, 0.5, 99_999, float("nan"), "", "a", "\ud800", [], [1], {}, {"query": 1}]
FILES = ["config.json", "modules.json", "1_Pooling/config.json", "sentence_bert_config.json", "tokenizer_config.json"]
FILES += ["config_sentence_transformers.json"]


def with_odd_value(chance, value):
    if not (isinstance(value, dict | list) and value) or chance.random() < 0.05:
        return chance.choice(VALUES)
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = with_odd_value(chance, value[key])
    return value


def test_odd_and_damaged_files(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    chance, folder, refusals = random.Random(0), make_sentence_model(tmp_path / "model"), []
    for _ in range(scaled(15)):
        whole = (path := folder / chance.choice(FILES)).read_bytes()
        odd = json.dumps(with_odd_value(chance, json.loads(whole))).encode()
        path.write_bytes(odd if chance.random() < 0.8 else damaged(chance, whole))
        try:
            encoder = Encoder(prepare("text", folder))
        except PreparationError as error:
            refusals.append(str(error))
        else:
            texts = [*TEXTS, "a long text " * 30]
            for encode in (encoder.encode_texts, encoder.encode_descriptions):
                assert np.isfinite(encode(texts).vectors).all(), path.read_text()
        path.write_bytes(whole)
    assert 0 < len(refusals) < scaled(15)
    assert all(len(message.splitlines()) == 1 for message in refusals)
