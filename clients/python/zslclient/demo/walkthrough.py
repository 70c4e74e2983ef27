"""The demo: sentences first, then vectors, through one real server."""

import os
import tempfile
from pathlib import Path
from typing import Any

from zslclient.client import Client
from zslclient.demo import sentences, vectors
from zslclient.demo.local_server import local_server
from zslclient.demo.narration import Narrator, Say

_DEFAULT_HTTP_ADDRESS = "127.0.0.1:8080"
_BY_HAND = """
The server and its files are gone. To do the same by hand, run `./run serve`, and in a second terminal:
   source .venv/bin/activate"""
_VECTORS_BY_HAND = f"""\
   zsl example example
   zsl import glyphs example/glyphs.npz
   zsl train glyphs
   zsl register glyphs example/new-class.json
   zsl classify glyphs example/new-rows.npy
Or use the console: while `./run serve` runs, open http://{_DEFAULT_HTTP_ADDRESS}/ in a browser.
For your own data, see docs/getting-started.md."""


def walk_through(say: Say) -> dict[str, Any]:
    """Describe each step as it happens, and return the figures."""
    # The example is too small to gain from threads, and on a busy machine they wait on each other for minutes.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    narrator = Narrator(say)
    narrator.step("Start a server and its worker on a temporary SQLite database.")
    sentences.go_offline_unless_the_hub_answers()
    with (
        tempfile.TemporaryDirectory(prefix="zsl-demo-") as folder,
        local_server(Path(folder), http=True) as server,
        Client(server.address, tls=False) as client,
    ):
        text = sentences.show(client, server.http_address, narrator)
        figures = vectors.show(client, Path(folder), narrator)
    say(_BY_HAND)
    if text is not None:
        narrator.tell(*sentences.commands(_DEFAULT_HTTP_ADDRESS))
    say(_VECTORS_BY_HAND)
    return figures | {"text": text}
