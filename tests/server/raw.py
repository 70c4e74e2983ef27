"""Classifiers that take texts or images, and inputs for them."""

import io
from functools import cache

from tests.encoders.tiny_models import painted
from tests.programs import needs
from tests.server import data
from zslclient import ZslError

TOPICS = {
    "delivery": "a parcel is late or missing",
    "billing": "a charge or an invoice is wrong",
    "login": "cannot sign in to the account",
}
TEXTS = {"delivery": "My package never arrived", "billing": "I was charged twice", "login": "I forgot my password"}


@cache
def text_encoder(server):
    """Have the default text encoder prepared, and return what a classifier calls it."""
    with server.preparing():
        try:
            server.client.prepare_encoder("text")
        except ZslError as error:
            needs(False, f"the model hub: {error}")
    return "text"


def live(server, encoder, classes, **options):
    name = data.new_name()
    server.client.create_classifier(name, encoder=encoder, **options)
    server.client.register_classes(name, classes)
    server.train(name, method="auto")
    return name


def picture(colour, seed=0, size=(48, 40), form="PNG"):
    file = io.BytesIO()
    painted(colour, seed, size).save(file, form)
    return file.getvalue()
