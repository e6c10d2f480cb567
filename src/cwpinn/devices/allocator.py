"""Keep freed memory for the next step.

glibc hands large blocks back to the system at once, and the faults on fresh pages then cost a Gauss-Newton step up to a
third of its time. See mallopt(3).
"""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

# By mallopt's number: while solving, and afterwards, which is where glibc's own adjustment ends.
SETTINGS = {-1: (2**30, 2**26), -2: (2**26, 2**17), -3: (2**28, 2**25)}  # trim threshold, top pad, mmap threshold


@contextmanager
def reusing_memory() -> Iterator[None]:
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    for number, (during, _) in SETTINGS.items():
        libc.mallopt(number, during)
    try:
        yield
    finally:
        for number, (_, after) in SETTINGS.items():
            libc.mallopt(number, after)
        libc.malloc_trim(0)
