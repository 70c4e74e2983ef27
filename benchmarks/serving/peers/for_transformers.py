"""The zero-shot pipeline behind the thinnest of servers, and its image tower with the labels encoded in advance."""

import base64
import io
import json
import os
from pathlib import Path

import torch
from PIL import Image
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route
from transformers import pipeline

_pipeline = pipeline("zero-shot-image-classification", os.environ["BENCH_MODEL"], device="cpu")
_descriptions = json.loads(Path("classes.json").read_text())
_names = {description: name for name, description in _descriptions.items()}
with torch.inference_mode():
    _tokens = _pipeline.tokenizer(list(_names), padding="max_length", return_tensors="pt")
    _prototypes = torch.nn.functional.normalize(_pipeline.model.text_model(**_tokens).pooler_output)


async def whole_pipeline(request: Request) -> JSONResponse:
    body = await request.json()
    image = Image.open(io.BytesIO(base64.b64decode(body["image"])))
    ranked = _pipeline(image, candidate_labels=[_descriptions[name] for name in body["classes"]])
    return JSONResponse([_names[ranked[0]["label"]]])


async def tower(request: Request) -> JSONResponse:
    pixels = _pipeline.image_processor(Image.open(io.BytesIO(await request.body())), return_tensors="pt")
    with torch.inference_mode():
        scores = _prototypes @ _pipeline.model.vision_model(**pixels).pooler_output[0]
    return JSONResponse([list(_descriptions)[int(scores.argmax())]])


app = Starlette(routes=[Route("/pipeline", whole_pipeline, methods=["POST"]), Route("/tower", tower, methods=["POST"])])
