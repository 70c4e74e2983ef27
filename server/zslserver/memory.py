"""Keeps the serving process small. Left alone, glibc holds on to each thread's largest batch for good."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_LARGEST_REUSED_BYTES = 8 << 20
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def tune_heap() -> None:
    """Call it before any thread starts. Python runs one thread at a time, so more heaps would gain little."""
    if _glibc is not None:
        _glibc.mallopt(_M_ARENA_MAX, 1)
        # A batch's buffers are used again, and not mapped afresh page by page. `return_free_pages` gives them back.
        _glibc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_REUSED_BYTES)
        _glibc.mallopt(_M_TRIM_THRESHOLD, 4 * _LARGEST_REUSED_BYTES)


def return_free_pages() -> None:
    if _glibc is not None:
        _glibc.malloc_trim(0)
