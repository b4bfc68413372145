"""Settings for a process that is all ours. A program that imports the package keeps its own."""

import gc
import os
import platform

# Imports make some 300,000 objects that all stay, and the default of 700 walks them over and over.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def tune() -> None:
    """Call before the heavy imports."""
    # Nothing here is linear algebra of any size, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    if platform.libc_ver()[0] == "glibc":
        _keep_freed_memory()


def _keep_freed_memory() -> None:
    """By default glibc returns each large temporary to the system, and faults in the next one."""
    import ctypes

    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
    libc.mallopt(_M_TRIM_THRESHOLD, 64 << 20)


def prepare_to_exit() -> None:
    """Spare the interpreter a tenth of a second of freeing what the system is about to free."""
    gc.freeze()
