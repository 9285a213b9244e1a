"""Starting and ending a process quickly."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module

_OBJECTS_BETWEEN_COLLECTIONS = 20_000


def set_up_process() -> None:
    """Only for a process that is ours alone: the command or the worker, never Slicer or a user's script."""
    # Importing torch and numba makes half a million lasting objects, which would be searched again and again.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # Large pages spare torch a million page faults.
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A pipe on Windows cannot take every name.


@contextmanager
def importing_meanwhile(*modules: str) -> Iterator[None]:
    """Import some of our modules in another thread, so that torch loads while a scan is unpacked.

    The block must not import what they do, since two threads in one package can deadlock.
    """
    with ThreadPoolExecutor(1) as pool:
        for name in modules:
            pool.submit(import_module, f"..{name}", __package__)  # A failure recurs where the module is used.
        yield
