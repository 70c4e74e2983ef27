"""fastembed behind the thinnest of servers. A text's class is the one with the nearest name."""

import json
import os
from pathlib import Path

import numpy as np
from fastembed import TextEmbedding
from fastembed.common.model_description import ModelSource, PoolingType
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

_source = ModelSource(hf=os.environ["BENCH_MODEL"])
TextEmbedding.add_custom_model("model", PoolingType.MEAN, normalization=True, sources=_source, dim=384)
_model = TextEmbedding("model", threads=1)
_names, _descriptions = zip(*json.loads(Path("classes.json").read_text()).items(), strict=True)
_prototypes = np.stack(list(_model.embed(list(_descriptions))))


async def classify(request: Request) -> JSONResponse:
    vectors = _model.embed((await request.json())["texts"])
    return JSONResponse([_names[(_prototypes @ vector).argmax()] for vector in vectors])


app = Starlette(routes=[Route("/", classify, methods=["POST"])])
