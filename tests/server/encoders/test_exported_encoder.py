"""The manual's programs run an export from raw input, with none of our code."""

import re
import shutil
import sys

import numpy as np
import pytest
from PIL import ExifTags, Image

from tests.docs.pages import code_blocks
from tests.encoders.tiny_models import COLOURS, make_image_text_model, painted
from tests.server import raw
from zslencoders.encoder import Encoder
from zslencoders.preparing import prepare

pytestmark = pytest.mark.sqlite_only

PROGRAMS = {name: text for _, name, text in code_blocks("docs/guides/export.md") if name}


@pytest.fixture
def export(client, tmp_path, monkeypatch):
    def unpacked(classifier):
        monkeypatch.chdir(tmp_path)
        client.export_onnx(classifier, "export.zip", with_encoder=True)
        shutil.unpack_archive("export.zip", "export")
        return tmp_path / "export" / "encoder"

    return unpacked


@pytest.fixture
def run(monkeypatch, capsys):
    def printed_and_variables(program, argument):
        imported = set(re.findall(r"^(?:from|import) (\w+)", PROGRAMS[program], re.MULTILINE))
        assert imported - sys.stdlib_module_names <= {"numpy", "onnxruntime", "PIL", "tokenizers"}
        monkeypatch.setattr(sys, "argv", [program, argument])
        capsys.readouterr()
        exec(PROGRAMS[program], variables := {})
        return capsys.readouterr().out.strip(), variables

    return printed_and_variables


def test_from_a_text(text_classifier, export, run):
    encoder = Encoder(export(text_classifier))
    for topic, text in raw.TEXTS.items():
        printed, variables = run("classify_text.py", text)
        assert printed == topic
        assert np.allclose(variables["features"], encoder.encode_texts([text]).vectors, atol=1e-5)


def test_from_a_photograph(image_classifier, export, run, tmp_path):
    folder = export(image_classifier)
    for colour in COLOURS:
        painted(colour).save("photo.jpg")
        assert run("classify_photo.py", "photo.jpg")[0] == colour

    tags, photo = Image.Exif(), painted("red", size=(71, 40))
    tags[ExifTags.Base.Orientation] = 6
    photo.paste(COLOURS["blue"], (0, 0, 30, 25))
    photo.save("photo.jpg", exif=tags)
    # SigLIP squeezes a picture into a square, and CLIP crops it.
    for prepared in folder.rename(tmp_path / "siglip"), prepare("image-text", make_image_text_model(tmp_path, "clip")):
        shutil.copytree(prepared, folder, dirs_exist_ok=True)
        expected = Encoder(prepared).encode_images([(tmp_path / "photo.jpg").read_bytes()]).vectors
        assert np.allclose(run("classify_photo.py", "photo.jpg")[1]["features"], expected, atol=1e-5)
