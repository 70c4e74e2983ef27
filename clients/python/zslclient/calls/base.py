"""What every group of calls shares."""

from collections.abc import Callable

from zslclient.transport.connection import Connection

# Called with how much is done, and how much there is.
OnProgress = Callable[[int, int], None]


class Calls:
    _link: Connection
