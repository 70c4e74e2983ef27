"""How the processes of one server tell each other of a change, so that none has to ask the database on every call.

They share a table of stamps, and a name is hashed to its place in it. After a change is committed, its name gets a
stamp never used before. So whatever was read from the database after a stamp is fresh while that stamp stands. Stamps
are random and not counted, which needs no lock that a killed process could leave held.
"""

import mmap
import secrets
from zlib import crc32

_PLACES = 8192  # names that share one cost each other a query, and nothing more
TABLE_BYTES = 8 * _PLACES


class Changes:
    def __init__(self, descriptor: int | None = None) -> None:
        """The descriptor is of a shared file of TABLE_BYTES. A process that serves alone has none."""
        self._stamps = None if descriptor is None else memoryview(mmap.mmap(descriptor, TABLE_BYTES)).cast("Q")

    def stamp(self, name: str) -> int:
        return 0 if self._stamps is None else self._stamps[_place(name)]

    def announce(self, name: str) -> None:
        if self._stamps is not None:
            self._stamps[_place(name)] = secrets.randbits(64)


def _place(name: str) -> int:
    return crc32(name.encode(errors="replace")) % _PLACES
