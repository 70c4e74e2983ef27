"""Numbers the demo's steps, and indents what each one tells."""

from collections.abc import Callable

Say = Callable[[str], None]


class Narrator:
    def __init__(self, say: Say) -> None:
        self._say, self._steps = say, 0

    def step(self, title: str) -> None:
        gap = "\n" if self._steps else ""
        self._steps += 1
        self._say(f"{gap}{self._steps}. {title}")

    def tell(self, *lines: str) -> None:
        for line in lines:
            self._say(f"   {line}")
