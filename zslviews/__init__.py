"""What the console and `zsl report` both show, as files for a browser. It imports neither of them."""

import re
from pathlib import Path

FOLDER = Path(__file__).parent

_IMPORT = re.compile(r'^import [^;]+ from "\./(\w+\.js)";\n', re.MULTILINE)


def joined(*modules: str) -> str:
    """Return these modules and those that they import as one script, for a page that must stand alone."""
    sources: dict[str, str] = {}

    def add(module: str) -> None:
        source = (FOLDER / module).read_text("utf-8")
        for imported in _IMPORT.findall(source):
            add(imported)
        sources.setdefault(module, _IMPORT.sub("", source))

    for module in modules:
        add(module)
    return "\n".join(sources.values())
