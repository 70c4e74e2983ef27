"""What one open call holds, on either port."""

from zslapi.limits import MOST_OPEN_CALLS
from zslserver.errors import OverloadedError
from zslserver.rpc.admission.lanes import Lane
from zslserver.rpc.admission.limits import HELD_BYTES, SMALL_MESSAGE_BYTES
from zslserver.rpc.admission.shares import Holder, Pool


class Ticket(Holder):
    """A place in a lane, and room for the call's messages. Making one takes the place, and `close` gives all back."""

    __slots__ = ("_bytes", "byte_count", "is_receiving", "lane")

    def __init__(self, caller: str, lane: Lane, message_bytes: Pool) -> None:
        super().__init__(caller)
        self.lane, self._bytes, self.byte_count = lane, message_bytes, 0
        self.is_receiving = False  # whether gRPC is gathering a message for it
        self.take_place()

    def take_place(self) -> None:
        if not self.lane.places.take(self, 1):
            raise OverloadedError(
                f"the server allows a caller {MOST_OPEN_CALLS} {self.lane.name} calls open, or fewer when it is busy; "
                "try again, or add a server"
            )

    def hold(self, byte_count: int) -> None:
        """Say how much its messages now take. Small ones go uncounted, since the number of places bounds them."""
        if byte_count > SMALL_MESSAGE_BYTES:
            self.byte_count = byte_count
            if not self._bytes.take(self, byte_count):
                raise OverloadedError(
                    f"the server holds {HELD_BYTES >> 20} MiB of a caller's messages, or less when it is busy; "
                    "try again, or send fewer large ones at once"
                )
        elif self.byte_count:
            self.byte_count = 0
            self._bytes.give_back(self)

    def hold_reply(self, byte_count: int, is_write: bool) -> None:
        """A write has taken effect, so it is answered even if there is no room to count its reply."""
        try:
            self.hold(byte_count)
        except OverloadedError:
            if not is_write:
                raise

    def close(self) -> None:
        self.hold(0)
        self.lane.places.give_back(self)
