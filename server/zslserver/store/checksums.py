"""CRC-32s for the values that are too small to be blobs. A row that an older release wrote has none, and is trusted."""

import json
import zlib


def of(*values: object) -> int:
    """Each value is bytes, a string, or anything that JSON can hold."""
    checksum = 0
    for value in values:
        if not isinstance(value, bytes):
            value = (value if isinstance(value, str) else json.dumps(value, sort_keys=True)).encode()
        checksum = zlib.crc32(value, checksum)
    return checksum


def holds(checksum: int | None, *values: object) -> bool:
    return checksum is None or checksum == of(*values)
