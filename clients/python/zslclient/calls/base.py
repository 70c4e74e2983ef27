"""What every group of calls shares."""

from zslclient.transport.connection import Connection


class Calls:
    _server: Connection
