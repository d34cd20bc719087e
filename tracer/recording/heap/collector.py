"""Collects cycles of garbage in such a way that no shadow outlasts its object.

A cycle of lists or dicts has a cycle of shadows. If the objects were collected alone, the next
list at one of their addresses would be taken for the old one. So the collector runs between
steps, and starts by itself only where a library allocates a great deal.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain

from tracer.recording.heap.registry import Registry
from tracer.recording.journal import Journal

_YOUNG_OBJECTS = 2_000
_YOUNG_OBJECTS_UNATTENDED = 30_000
_FEWEST_FOR_ALL = 20_000
_OLDEST = 2 if gc.get_threshold()[2] else 1  # The incremental collector has two generations.


class Collector:
    def __init__(self, heap: Registry, journal: Journal) -> None:
        self._heap, self._journal = heap, journal
        self._room = _FEWEST_FOR_ALL
        """How many more objects may be made before all are looked at."""

    @contextmanager
    def installed(self) -> Iterator[None]:
        thresholds = gc.get_threshold()
        gc.set_threshold(_YOUNG_OBJECTS_UNATTENDED)
        gc.callbacks.append(self)
        self._journal.watchers.append(self._look)
        try:
            yield
        finally:
            _remove_callback()
            gc.set_threshold(*thresholds)

    def __call__(self, phase: str, info: dict[str, int]) -> None:
        """Hears of a collection that is not ours. One of old objects needs a second pass soon."""
        is_young = info["generation"] < _OLDEST
        if phase == "start":
            self._heap.spared = self._young_containers(info["generation"]) if is_young else []
        else:
            self._heap.spared = None
            if info["collected"] and not is_young:
                self._room = self._journal.next_check = 0

    def _look(self) -> None:
        if not gc.isenabled():
            return
        young = gc.get_count()[0]
        if young >= self._room:
            collect_all(self._heap)
            self._room = max(len(gc.get_objects()), _FEWEST_FOR_ALL)
        elif young >= _YOUNG_OBJECTS:
            with _sparing(self._heap, self._young_containers(0)):
                gc.collect(0)
            self._room -= young

    def _young_containers(self, generation: int) -> list[object]:
        """Their shadows may be older than they are, or be kept by a dying object's."""
        young = chain.from_iterable(map(gc.get_objects, range(generation + 1)))
        return self._heap.containers_among(list(young))


def collect_all(heap: Registry) -> int:
    """The first pass lets go of the dead objects' shadows, and the second takes their cycles."""
    with _sparing(heap, []):
        if collected := gc.collect():
            gc.collect()
    return collected


@contextmanager
def _sparing(heap: Registry, objects: list[object]) -> Iterator[None]:
    saved = heap.spared, gc.callbacks[:]
    _remove_callback()  # A Ctrl-C during the collection would be raised there, and dropped.
    if heap.spared is None:
        heap.spared = objects
    try:
        yield
    finally:
        heap.spared, gc.callbacks[:] = saved


def _remove_callback() -> None:
    gc.callbacks[:] = [callback for callback in gc.callbacks if type(callback) is not Collector]
