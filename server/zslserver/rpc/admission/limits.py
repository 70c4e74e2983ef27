"""The limits on the messages of open calls. docs/reference/limits.md states them."""

HELD_BYTES = 512 << 20  # of one caller's messages; all callers together may hold twice that
SMALL_MESSAGE_BYTES = 64 << 10
