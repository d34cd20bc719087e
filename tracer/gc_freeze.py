"""Spares the garbage collector what a command keeps to its end, and collects what runs leave."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

_WORK_PER_COLLECTION = 15
"""How many times as long as a full collection the process works between two."""
_next_collection = perf_counter() + 1


@contextmanager
def gc_frozen() -> Iterator[None]:
    """Nothing that exists at the end of this block is searched for garbage, then or later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def collect_old_garbage() -> None:
    """Call this between runs. Each collects only its own objects, and resets Python's counts."""
    global _next_collection
    if (began := perf_counter()) >= _next_collection and gc.isenabled():
        gc.collect()
        _next_collection = began + (perf_counter() - began) * _WORK_PER_COLLECTION
