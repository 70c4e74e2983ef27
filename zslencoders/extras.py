"""Says which extra to install, in place of a bare ImportError."""

from importlib.util import find_spec

from zslencoders.errors import MissingExtraError


def check_extra(extra: str, purpose: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise MissingExtraError(
            f'{purpose} needs {", ".join(missing)}; in the project\'s folder, run: pip install ".[{extra}]"'
        )
