"""Collects cycles of garbage in such a way that no shadow outlasts its object.

A cycle of lists or dicts has a cycle of shadows. If the objects were collected alone, the next
list at one of their addresses would be taken for the old one. So the collector runs between
steps, and starts by itself only where a library allocates a great deal.
"""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain

from tracer.recording.heap.registry import SHADOWS_AT_A_TIME, Registry
from tracer.recording.journal import Journal

_YOUNG_OBJECTS_UNATTENDED = 30_000
_OBJECTS_PER_SHADOW, _NO_END = 3, 10**9
_LONGEST_GAP, _OBJECTS_PER_GAP = 64, 500
"""Collections between two full ones: at most so many, or one for so many objects."""
_FIRST_FEW = 4
_LARGE_HEAP = 2_000_000
"""Too many objects to walk at short gaps first. A recording alone never has so many."""
_ITEMS_PER_OBJECT = 4
_OLDEST = 2 if gc.get_threshold()[2] else 1  # The incremental collector has two generations.


class Collector:
    def __init__(self, heap: Registry, journal: Journal) -> None:
        self._heap, self._journal = heap, journal
        self._collections, self._next_full = 0, 1
        self._owes_a_pass = False
        self._allowance = 0
        """How far Python's threshold is raised, so that it does not count tracer's objects."""

    @contextmanager
    def installed(self) -> Iterator[None]:
        thresholds = gc.get_threshold()
        gc.set_threshold(_YOUNG_OBJECTS_UNATTENDED)
        gc.callbacks.append(self)
        self._journal.watchers.append(self._second_pass)
        self._journal.run_watchers = self._uncounted
        self._heap.on_shadows = self._allow_for_shadows
        try:
            yield
        finally:
            self._heap.on_shadows = lambda: None
            _remove_callback()
            gc.set_threshold(*thresholds)

    def __call__(self, phase: str, info: dict[str, int]) -> None:
        """Hears of a collection that is not ours. One of old objects needs a second pass soon."""
        is_young = info["generation"] < _OLDEST
        if phase == "start":
            self._heap.spared = self._young_containers(info["generation"]) if is_young else []
        else:
            self._heap.spared = None
            self._set_allowance(0)
            if info["collected"] and not is_young:
                self._owes_a_pass = True
                self._journal.check_by(0)

    def collect(self) -> None:
        """Collect the young objects, or at doubling intervals all of them."""
        if not gc.isenabled():
            return
        if self._allowance:
            self._set_allowance(0)
        self._collections += 1
        if self._collections < self._next_full:
            _collect(self._heap, 0, self._young_containers(0))
            return
        collect_all(self._heap)
        # Measuring costs half a collection, so it is left out while it seldom changes the gap.
        size = 0 if _FIRST_FEW < self._collections <= _LONGEST_GAP else _heap_size()
        gap = max(_LONGEST_GAP, size // _OBJECTS_PER_GAP)
        self._next_full += gap if size > _LARGE_HEAP else min(gap, self._collections)

    def _uncounted(self, work: Callable[[], None]) -> None:
        """Do some of tracer's own work, whose new objects must not bring on a collection."""
        allowance, count = self._allowance, gc.get_count()[0]
        self._set_allowance(_NO_END)
        try:
            work()
        finally:
            self._set_allowance(allowance + max(gc.get_count()[0] - count, 0))

    def _allow_for_shadows(self) -> None:
        self._set_allowance(self._allowance + SHADOWS_AT_A_TIME * _OBJECTS_PER_SHADOW)

    def _set_allowance(self, objects: int) -> None:
        # A threshold that the program has set itself stays.
        if gc.get_threshold()[0] == _YOUNG_OBJECTS_UNATTENDED + self._allowance:
            gc.set_threshold(_YOUNG_OBJECTS_UNATTENDED + objects)
            self._allowance = objects

    def _second_pass(self) -> None:
        if self._owes_a_pass and gc.isenabled():
            self._owes_a_pass = False
            collect_all(self._heap)

    def _young_containers(self, generation: int) -> list[object]:
        """Their shadows may be older than they are, or be kept by a dying object's."""
        if not self._heap.has_shadows:
            return []
        young = chain.from_iterable(map(gc.get_objects, range(generation + 1)))
        return self._heap.containers_among(list(young))


def _heap_size() -> int:
    """What a full collection has to walk, counted in objects. A list's items are quicker."""
    objects = gc.get_objects()
    items = sum([len(obj) for obj in objects if (cls := type(obj)) is list or cls is dict])
    return len(objects) + items // _ITEMS_PER_OBJECT


@contextmanager
def own_garbage() -> Iterator[None]:
    """Within this the collector walks only what is new, so that collecting it all is quick."""
    gc.freeze()
    # The host's callbacks, such as Hypothesis's, would read and so move the program's clock.
    callbacks, gc.callbacks[:] = gc.callbacks[:], []
    try:
        yield
    finally:
        hook, sys.unraisablehook = sys.unraisablehook, lambda _: None
        gc.collect()
        gc.unfreeze()
        gc.callbacks[:], sys.unraisablehook = callbacks, hook


def collect_all(heap: Registry) -> int:
    """The first pass lets go of the dead objects' shadows, and the second takes their cycles."""
    spared: list[object] = []
    if collected := _collect(heap, 2, spared):
        _collect(heap, 2, spared)
    return collected


def _collect(heap: Registry, generation: int, spared: list[object]) -> int:
    saved = heap.spared, gc.callbacks[:]
    _remove_callback()  # A Ctrl-C during the collection would be raised there, and dropped.
    if heap.spared is None:
        heap.spared = spared
    try:
        return gc.collect(generation)
    finally:
        heap.spared, gc.callbacks[:] = saved


def _remove_callback() -> None:
    gc.callbacks[:] = [callback for callback in gc.callbacks if type(callback) is not Collector]
