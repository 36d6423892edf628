"""Settings for the command's own process. The library leaves a caller's as they are."""

import atexit
import ctypes
import gc
import platform

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3
_MEGABYTE = 2**20


def tune_process() -> None:
    # Importing torch makes a million lasting objects. Searching them for cycles, then and again
    # at the exit, is a quarter of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if platform.libc_ver()[0] == "glibc":
        # It would hand each feature map back to the system, and fault it in again for the next.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 32 * _MEGABYTE)
        mallopt(_TRIM_THRESHOLD, 256 * _MEGABYTE)
        mallopt(_TOP_PAD, 64 * _MEGABYTE)
