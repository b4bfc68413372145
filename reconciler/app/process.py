"""How the process starts, holds memory and ends."""

import gc
import os
import platform
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import ctypes

# Imports make some 300,000 objects that all stay, and the default of 700 walks them over and over.
_ALLOCATIONS_WHILE_STARTING = 500_000
_ALLOCATIONS_WHEN_SETTLED = 10_000
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def tune() -> None:
    """Before the heavy imports, in a process that is all ours and not a user's program."""
    # Nothing here is linear algebra of any size, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Looking for plugins reads the metadata of every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    gc.set_threshold(_ALLOCATIONS_WHILE_STARTING)
    if libc := _glibc():
        # By default it returns each large temporary to the system, and faults in the next one.
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 64 << 20)
        if platform.machine() == "x86_64":
            # As fast as Arrow's default, with a peak about 100 MB lower. Other builds may lack it.
            os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "jemalloc")


def settle_in() -> None:
    """After the imports, in a process that runs for months."""
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_WHEN_SETTLED)


def release_memory() -> None:
    """Arrow and NumPy each keep what a scan has freed, where nothing else can use it."""
    import pyarrow as pa

    pa.default_memory_pool().release_unused()
    if libc := _glibc():
        libc.malloc_trim(0)


def prepare_to_exit() -> None:
    """Spare the interpreter a tenth of a second of freeing what the system is about to free."""
    gc.freeze()


@cache
def _glibc() -> "ctypes.CDLL | None":
    if platform.system() != "Linux" or platform.libc_ver()[0] != "glibc":
        return None
    import ctypes

    return ctypes.CDLL(None)
