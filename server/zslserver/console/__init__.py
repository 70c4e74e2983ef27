"""The console's pages, as files for a browser. They call the same routes as any other program."""

from pathlib import Path

FOLDER = Path(__file__).parent
