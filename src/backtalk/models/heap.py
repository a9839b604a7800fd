"""When glibc keeps freed memory, and when it gives that memory back to the system."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
# By default, glibc raises the mmap threshold up to this size, and the trim threshold to twice as much.
_LARGEST_BLOCK = 32 * 2**20


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Make glibc keep freed memory. Getting pages from the system again takes a quarter of a training step."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_BLOCK)
    libc.mallopt(_M_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        libc.mallopt(_M_TRIM_THRESHOLD, 2 * _LARGEST_BLOCK)
        libc.malloc_trim(0)


def release_free_memory() -> None:
    """Give back the free pages between blocks that are still in use, which glibc would otherwise keep."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
