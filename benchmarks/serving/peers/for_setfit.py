"""SetFit behind the thinnest of servers. Only its head is fitted, to the classes' names: tuning changes no speed."""

import json
import os
from pathlib import Path

from setfit import SetFitModel
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

_model = SetFitModel.from_pretrained(os.environ["BENCH_MODEL"], device="cpu")
_classes = json.loads(Path("classes.json").read_text())
_model.model_head.fit(_model.encode(list(_classes.values())), list(_classes))


async def classify(request: Request) -> JSONResponse:
    labels = _model.predict((await request.json())["texts"], as_numpy=True, show_progress_bar=False)
    return JSONResponse(labels.tolist())


app = Starlette(routes=[Route("/", classify, methods=["POST"])])
