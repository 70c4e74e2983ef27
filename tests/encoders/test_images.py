"""Image and image-text encoders give the vectors that `transformers` gives."""

import io
import json
import os
import shutil
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import transformers
from PIL import Image
from safetensors.numpy import load_file, save_file

from tests.encoders.tiny_models import COLOURS, make_image_model, make_image_text_model, painted
from tests.programs import needs
from zslencoders.choice import DEFAULT_MODELS
from zslencoders.description import ImageDescription
from zslencoders.encoder import Encoder
from zslencoders.errors import EncoderError, PreparationError
from zslencoders.preparing import image as preparing_image
from zslencoders.preparing import prepare
from zslencoders.preparing.image_processor import read_processor
from zslencoders.running.image import pixels_of
from zslencoders.running.sessions import CUDA

CASES = Path(__file__).parents[1] / "cases"
TEXTS = ["Red", "this is a photo of green.", "blue paint", "something yellow"]


def patches(seed, size):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (5, 5, 3), np.uint8)).resize(size)


PICTURES = [patches(seed, size) for seed, size in enumerate([(64, 48), (31, 77), (9, 9), (301, 300)])]


def files_of(pictures, format="PNG"):
    files = [io.BytesIO() for _ in pictures]
    for picture, file in zip(pictures, files, strict=True):
        picture.save(file, format)
    return [file.getvalue() for file in files]


def cosines(found, expected):
    return (found * expected).sum(axis=1) / np.linalg.norm(found, axis=1) / np.linalg.norm(expected, axis=1)


def reference(folder, pictures, **texts):
    processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
    with torch.no_grad():
        return transformers.AutoModel.from_pretrained(folder)(**processor(pictures, return_tensors="pt"), **texts)


@pytest.fixture(scope="module", autouse=True)
def own_cache(tmp_path_factory):
    """So that these tests prepare their models each time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    return make_image_model(tmp_path_factory.mktemp("resnet"))


@pytest.fixture(scope="module", params=["siglip", "clip"])
def joint(request, tmp_path_factory):
    return make_image_text_model(tmp_path_factory.mktemp(request.param), request.param, width=64)


@pytest.fixture(scope="module")
def real_resnet():
    try:
        return Encoder(prepare("image", DEFAULT_MODELS["image"]))
    except PreparationError as error:
        needs(False, f"the model hub: {error}")


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("Siglip", {"size": {"height": 40, "width": 56}}),
        ("CLIP", {}),
        ("ViT", {}),
        ("DeiT", {}),
        ("Bit", {"size": {"shortest_edge": 256}}),
        ("ConvNext", {"size": {"shortest_edge": 224}, "crop_pct": 0.95}),
        ("ConvNext", {"size": {"shortest_edge": 384}}),
        ("Levit", {}),
        ("PoolFormer", {}),
        ("MobileNetV2", {}),
        ("MobileViT", {"size": {"shortest_edge": 288}}),
        ("EfficientNet", {}),
    ],
)
def test_pictures_are_processed_as_each_family_does_it(family, settings, tmp_path):
    processor = getattr(transformers, f"{family}ImageProcessorPil")(**settings)
    processor.save_pretrained(tmp_path)
    description, colours, black = read_processor(tmp_path)
    for seed, size in enumerate(np.random.default_rng(0).integers(5, 400, (5, 2)).tolist()):
        picture = patches(seed, tuple(size))
        expected = np.moveaxis(np.asarray(processor(picture)["pixel_values"][0]), 0, -1)
        assert np.allclose(pixels_of(picture, description) @ colours + black, expected, rtol=0, atol=1e-4)


def test_a_processor_that_cannot_be_restated_is_refused(tmp_path):
    transformers.CLIPImageProcessorPil(do_center_crop=False).save_pretrained(tmp_path)
    with pytest.raises(PreparationError, match="CLIPImageProcessor does more than"):
        read_processor(tmp_path)


@pytest.mark.parametrize("size", [(3, 1001), (1001, 3)])
def test_a_thin_strip_gives_its_centre(size):
    strip = Image.fromarray(np.random.default_rng(0).integers(64, 192, (*size[::-1], 3), np.uint8))
    expected = transformers.CLIPImageProcessorPil(do_normalize=False, do_rescale=False)(strip)["pixel_values"][0]
    found = pixels_of(strip, ImageDescription(short_side=224, filter="bicubic", size=(224, 224)))
    assert np.abs(found.astype(int) - np.moveaxis(np.asarray(expected), 0, -1)).max() <= 2


@pytest.mark.parametrize("legacy", [False, True])
def test_an_image_model_gives_its_pooled_output(resnet, legacy):
    encoder = Encoder(prepare("image", resnet, legacy=legacy))
    expected = reference(resnet, PICTURES).pooler_output.flatten(1)
    assert np.allclose(encoder.encode_images(files_of(PICTURES)).vectors, expected, atol=1e-5)
    assert encoder.encode_images([]).vectors.shape == (0, 16)
    with pytest.raises(EncoderError, match=r"^examples\[11\] is not a whole image"):
        encoder.encode_images([*files_of(PICTURES[:1]), files_of(PICTURES)[3][:200]], "examples", 10)
    with pytest.raises(EncoderError, match="takes no texts"):
        encoder.encode_descriptions(["red"])


def test_only_a_legacy_encoder_reads_a_large_jpeg_in_full_and_leaves_ten_bits_dark(resnet):
    (large,) = files_of([patches(0, (640, 480))], "JPEG")
    grey = np.asarray(patches(1, (40, 40)).convert("L"))
    (deep,) = files_of([Image.fromarray(grey.astype(np.uint16) << 2)])
    shown = [Image.open(io.BytesIO(large)), *(Image.fromarray(values).convert("RGB") for values in (grey >> 6, grey))]
    full, dark, bright = reference(resnet, shown).pooler_output.flatten(1).numpy()
    legacy, current = (Encoder(prepare("image", resnet, legacy=legacy)) for legacy in (True, False))
    before, after = legacy.encode_images([large, deep]), current.encode_images([large, deep])
    assert np.allclose(before.vectors, [full, dark], atol=1e-5)
    assert np.allclose(after.vectors[1], bright, atol=1e-5)
    assert 1e-5 < np.abs(after.vectors[0] - full).max() < 0.02 * np.abs(full).max()
    for encoder, encoded, words in (legacy, before, "left dark"), (current, after, "brightened"):
        (warning,) = encoder.warnings(encoded.flags, "images")
        assert "1 of 2 images (images[1])" in warning
        assert words in warning


def test_a_model_saved_without_its_pooler_gives_its_first_token(tmp_path):
    config = transformers.ViTConfig(
        hidden_size=16, intermediate_size=16, num_hidden_layers=1, num_attention_heads=2, image_size=32
    )
    transformers.ViTForImageClassification(config).save_pretrained(tmp_path)
    transformers.ViTImageProcessorPil(size={"height": 32, "width": 32}).save_pretrained(tmp_path)
    vectors = Encoder(prepare("image", tmp_path)).encode_images(files_of(PICTURES)).vectors
    assert np.allclose(vectors, reference(tmp_path, PICTURES).last_hidden_state[:, 0], atol=1e-5)


def test_images_and_descriptions_share_one_space(joint):
    encoder, pictures = Encoder(prepare("image-text", joint)), [*map(painted, COLOURS), *PICTURES]
    tokens = transformers.AutoTokenizer.from_pretrained(joint)(TEXTS, padding="max_length", return_tensors="pt")
    expected = reference(joint, pictures, **tokens)
    images, texts = encoder.encode_images(files_of(pictures)).vectors, encoder.encode_descriptions(TEXTS).vectors
    assert np.allclose(texts, expected.text_embeds, atol=1e-5)
    assert (images * expected.image_embeds.numpy()).sum(axis=1) == pytest.approx(1, abs=1e-3)
    assert (images[:4] @ texts.T).argmax(axis=1).tolist() == [0, 1, 2, 3]
    assert encoder.name_as_text("Granny-Smith_apple") == "Granny Smith apple"
    (warning,) = encoder.warnings(encoder.encode_descriptions(["red", "red " * 20]).flags, "descriptions")
    assert "(descriptions[1]) unread" in warning


def test_in_a_batch_and_in_the_graph_for_gpus_an_image_keeps_its_vector(joint):
    folder = prepare("image-text", joint)
    encoder = Encoder(folder)
    alone = np.concatenate([encoder.encode_images([file]).vectors for file in files_of(PICTURES)])
    assert np.array_equal(encoder.encode_images(files_of(PICTURES)).vectors, alone)
    pixels = np.stack([pixels_of(picture, encoder.description.image) for picture in PICTURES])
    for name, is_integer, tolerance in ("image.onnx", True, 1e-5), ("image.float.onnx", False, 1e-3):
        operators = {node.op_type for node in onnx.load(folder / name).graph.node}
        assert ("MatMulIntegerToFloat" in operators) == is_integer
        (together,) = onnxruntime.InferenceSession(folder / name).run(None, {"pixels": pixels})
        assert cosines(together, alone) == pytest.approx(1, abs=tolerance)


@pytest.mark.skipif(CUDA not in onnxruntime.get_available_providers(), reason="needs onnxruntime-gpu")
def test_a_gpu_gives_like_vectors(joint):
    on_gpu, on_cpu = (Encoder(prepare("image-text", joint), device) for device in ("cuda", "cpu"))
    for encode, items in ((Encoder.encode_images, files_of(PICTURES)), (Encoder.encode_descriptions, ["red", "blue"])):
        assert cosines(encode(on_gpu, items).vectors, encode(on_cpu, items).vectors) == pytest.approx(1, abs=1e-3)


def test_a_model_that_quantising_would_spoil_stays_in_float32(joint, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(preparing_image, "_LEAST_COSINE", 1 - 1e-6)
    vectors = Encoder(folder := prepare("image-text", joint)).encode_images(files_of(PICTURES)).vectors
    assert not (folder / "image.float.onnx").exists()
    assert np.allclose(vectors, reference(joint, PICTURES, input_ids=torch.zeros(1, 2).long()).image_embeds, atol=1e-5)


def without_a_weight(folder):
    weights = load_file(folder / "model.safetensors")
    del weights[next(name for name in weights if name.endswith("convolution.weight"))]
    save_file(weights, folder / "model.safetensors", {"format": "pt"})


def with_a_backbone(folder):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"backbone": "other/model"}))


@pytest.mark.parametrize(
    ("kind", "spoil", "words"),
    [
        ("image-text", lambda folder: None, "'resnet'; for image-text, choose a SigLIP or a CLIP"),
        ("image", lambda folder: (folder / "preprocessor_config.json").unlink(), "no preprocessor_config.json"),
        ("image", lambda folder: (folder / "model.safetensors").rename(folder / "pytorch_model.bin"), "never loaded"),
        ("image", without_a_weight, "lacks weights"),
        ("image", with_a_backbone, "names another"),
    ],
)
def test_a_model_that_cannot_serve_is_refused(resnet, tmp_path, kind, spoil, words):
    spoil(folder := shutil.copytree(resnet, tmp_path / "model"))
    with pytest.raises(PreparationError, match=words):
        prepare(kind, folder)


def test_the_default_image_model_reads_turned_and_ten_bit_files(real_resnet):
    def encoded(pattern):
        paths = sorted(CASES.glob(pattern))
        return paths, real_resnet.encode_images([path.read_bytes() for path in paths])

    known, (examples, _) = encoded("shapes/*/*.png")
    examples /= np.linalg.norm(examples, axis=1, keepdims=True)
    for pattern, classes, warnings in ("one-picture/*", ["wedge"] * 3, 0), ("ten-bit/*", None, 1):
        paths, (vectors, flags) = encoded(pattern)
        nearest = [known[row].parent.name for row in (vectors @ examples.T).argmax(axis=1)]
        assert nearest == (classes or [path.stem[:-2] for path in paths])
        assert len(real_resnet.warnings(flags, "images")) == warnings


@pytest.mark.timeout(1200)
@pytest.mark.skipif(os.environ.get("ZSL_TEST_SIGLIP") != "1", reason="it takes minutes; set ZSL_TEST_SIGLIP=1")
def test_the_default_image_text_model_knows_groceries_by_name(real_data):
    encoder = Encoder(prepare("image-text", DEFAULT_MODELS["image-text"]), threads=0)
    paths = sorted(real_data.glob("grocery/test/*/*.jpg"))
    names, labels = np.unique([path.parent.name for path in paths], return_inverse=True)
    prototypes = encoder.encode_descriptions(list(map(encoder.name_as_text, names.tolist()))).vectors
    vectors = encoder.encode_images([path.read_bytes() for path in paths]).vectors
    assert (len(names), len(paths)) == (81, 648)
    assert np.mean((vectors @ prototypes.T).argmax(axis=1) == labels) >= 0.68
