"""Raw bytes over HTTP, through a mounted route: BentoML's own API methods would take the rows as JSON."""

import bentoml
from exported_model import best_classes
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route


async def predict(request: Request) -> Response:
    indexes, probabilities = best_classes(await request.body())
    return Response(indexes.tobytes() + probabilities.tobytes())


@bentoml.service(workers=1, metrics={"enabled": False}, logging={"access": {"enabled": False}})
@bentoml.asgi_app(Starlette(routes=[Route("/predict", predict, methods=["POST"])]), path="/raw")
class Model:
    pass
