"""Accuracy from class names alone through a real server, beside that of the same models in float32."""

import io
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from transformers import AutoModel, AutoTokenizer, PreTrainedTokenizerFast, SiglipImageProcessorPil

from benchmarks.datasets import Content, TestSet, banking77, grocery, in_words
from benchmarks.printing import print_table
from zslclient import Classification, Client
from zslclient.demo.local_server import local_server
from zslencoders.choice import DEFAULT_MODELS

_SINGLE_ROWS, _BATCH_ROWS = 50, 16

_Embedder = Callable[[Sequence[Any]], torch.Tensor]


def run(data: Path, rows: int | None) -> None:
    texts, photos = banking77(data), grocery(data)
    with (
        tempfile.TemporaryDirectory() as folder,
        local_server(Path(folder)) as server,
        Client(server.address) as client,
    ):
        table = [
            [*_served(client, client.classify_texts, texts, rows), _nearest_name(texts, rows, *_text_model())],
            [*_served(client, client.classify_images, photos, rows), _nearest_name(photos, rows, *_image_text_model())],
        ]
    headings = ["set", "encoder", "classes", "rows", "seconds", "alone against in a batch", "accuracy", "in float32"]
    print_table("from class names alone", headings, table)


def _served(
    client: Client,
    classify: Callable[[str, list[Content]], Classification],
    test_set: TestSet[Content],
    rows: int | None,
) -> list[object]:
    name, contents = test_set.name, [sample.content for sample in test_set.samples[:rows]]
    test_set.create_from_names(client)
    alone = np.concatenate([classify(name, [content]).probabilities for content in contents[:_SINGLE_ROWS]])
    started = time.perf_counter()
    together = classify(name, contents)
    seconds = time.perf_counter() - started
    apart = np.abs(alone - together.probabilities[:_SINGLE_ROWS]).max()
    sizes: list[object] = [len(test_set.class_names), f"{len(contents):,}", f"{seconds:.1f}"]
    return [f"`{name}`", f"`{test_set.encoder}`", *sizes, f"{apart:.0e}", _accuracy(test_set, together.labels[:, 0])]


@torch.inference_mode()
def _nearest_name(test_set: TestSet[Content], rows: int | None, for_samples: _Embedder, for_names: _Embedder) -> str:
    contents, names = [sample.content for sample in test_set.samples[:rows]], test_set.class_names
    prototypes = torch.nn.functional.normalize(for_names([in_words(name) for name in names]))
    batches = [contents[start : start + _BATCH_ROWS] for start in range(0, len(contents), _BATCH_ROWS)]
    best = torch.cat([(for_samples(batch) @ prototypes.T).argmax(dim=1) for batch in batches])
    return _accuracy(test_set, [names[index] for index in best])


def _text_model() -> tuple[_Embedder, _Embedder]:
    tokenizer, model = (loader.from_pretrained(DEFAULT_MODELS["text"]) for loader in (AutoTokenizer, AutoModel))

    def embed(texts: Sequence[str]) -> torch.Tensor:
        tokens = tokenizer(texts, padding=True, return_tensors="pt")
        # A sum has the direction of the mean, and only directions are compared.
        return (model(**tokens).last_hidden_state * tokens.attention_mask[..., None]).sum(dim=1)

    return embed, embed


def _image_text_model() -> tuple[_Embedder, _Embedder]:
    loaders = (SiglipImageProcessorPil, PreTrainedTokenizerFast, AutoModel)  # these need no further packages
    processor, tokenizer, model = (loader.from_pretrained(DEFAULT_MODELS["image-text"]) for loader in loaders)

    def embed_images(files: Sequence[bytes]) -> torch.Tensor:
        images = [Image.open(io.BytesIO(file)) for file in files]
        return model.vision_model(**processor(images=images, return_tensors="pt")).pooler_output

    def embed_names(names: Sequence[str]) -> torch.Tensor:
        return model.text_model(tokenizer(names, padding="max_length", return_tensors="pt").input_ids).pooler_output

    return embed_images, embed_names


def _accuracy(test_set: TestSet[Content], labels: Any) -> str:
    hits = [label == sample.label for label, sample in zip(labels, test_set.samples, strict=False)]
    return f"{100 * np.mean(hits):.1f}"
