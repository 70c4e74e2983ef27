"""The limits that only HTTP has. docs/reference/http.md states them."""

from zslapi.limits import MESSAGE_BYTES

BODY_BYTES = MESSAGE_BYTES  # of a request, and of a reply
HEAD_BYTES = 64 << 10  # of a request's path and headers
# So many connections may be in the middle of headers that are longer than this.
MOST_LONG_HEADS, SHORT_HEAD_BYTES = 256, 4 << 10
MOST_JSON_VALUES = 1_000_000  # outside `features`; each becomes a Python object
MOST_PIPELINED_CALLS = 100
IDLE_SECONDS = 75  # between calls. A proxy must be the one to close first, and most wait 60 s.
LAST_CALL_SECONDS = 0.5  # for which a stopping server still takes one call on each open connection
# A caller that the server is waiting for must send or read this much in this time.
STALL_BYTES, STALL_SECONDS = 32 << 10, 15.0
