"""Keeps the serving process small. Left alone, glibc holds on to each thread's largest batch for good."""

import ctypes
import platform

_M_ARENA_MAX = -8
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def tune_heap() -> None:
    """Call it before any thread starts. Python runs one thread at a time, so more heaps would gain little."""
    if _glibc is not None:
        _glibc.mallopt(_M_ARENA_MAX, 1)


def return_free_pages() -> None:
    if _glibc is not None:
        _glibc.malloc_trim(0)
