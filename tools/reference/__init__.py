"""Generates the reference pages from the code. Run it with `python -m tools.reference`.

A page starts with hand-written text, which is kept. Everything below `MARKER` is replaced.
"""

from collections.abc import Callable
from pathlib import Path

from tools.reference import commands, limits, python_names, rpcs, settings

FOLDER = Path(__file__).parents[2] / "docs" / "reference"
MARKER = "<!-- The rest of this page is generated from the code by `python -m tools.reference`. -->"
PAGES: dict[str, Callable[[], list[str]]] = {
    "zsl.md": commands.client_blocks,
    "zsl-server.md": commands.server_blocks,
    "sdk.md": python_names.sdk_blocks,
    "library.md": python_names.library_blocks,
    "rpcs.md": rpcs.blocks,
    "limits.md": limits.blocks,
    "settings.md": settings.blocks,
}


def up_to_date_text(page: str) -> str:
    hand_written, _ = (FOLDER / page).read_text("utf-8").split(MARKER)
    return "\n\n".join([hand_written + MARKER, *filter(None, PAGES[page]())]) + "\n"
