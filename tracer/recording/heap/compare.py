"""Finds what changed in an object by comparing it with its shadow. This costs its whole size."""

from threading import get_ident

from tracer.recording.heap.heap import Heap
from tracer.recording.heap.kinds import Entries
from tracer.recording.heap.lock import LOCK
from tracer.recording.heap.shadows import ABSENT, Held, Shadow, same, value_of
from tracer.trace.events import Edit


def refresh(heap: Heap, obj: object) -> None:
    """Record what has changed in an object, if the trace knows the object."""
    if shadow := heap.find(obj):
        compare(heap, shadow, obj)


def compare(heap: Heap, shadow: Shadow, obj: object) -> bool:
    """Record what has changed in the object itself, and say whether anything had."""
    kind = shadow.kind
    if kind.read is None:
        return False
    with LOCK:
        shadow.writer = get_ident()
        if kind.shape == "list":
            edits = _list_edits(shadow, heap.capture_all(kind.read(obj))[0])
        elif _is_unchanged(heap, shadow, kind.read(obj)):
            return False
        else:
            edits = _entry_edits(shadow, heap.contents.entries(shadow, obj))
        # A module's variables each have a history of their own.
        for change in filter(None, edits if kind.is_definition else [shadow.batch(edits)]):
            heap.add(change)
            heap.weigh(change)
    return any(edits)


def _is_unchanged(heap: Heap, shadow: Shadow, entries: Entries) -> bool:
    """The usual case, and quick to see: the very same keys, in order, with the same values."""
    if len(entries) != len(shadow.content):
        return False
    for (key, value), (old_key, old) in zip(entries, shadow.content.items(), strict=True):
        if key is not old_key or (value is not old and not same(old, heap.capture(value))):
            return False
    return True


def _list_edits(shadow: Shadow, new: list[Held]) -> list[Edit | None]:
    old = list(shadow.content)
    pairs = enumerate(zip(old, new, strict=False))
    differing = (index for index, (a, b) in pairs if a is not b and not same(a, b))
    if len(old) == len(new):
        return [shadow.replace(index, new[index]) for index in differing]
    shortest = min(len(old), len(new))
    start, tail = next(differing, shortest), 0
    while tail < shortest - start and same(old[-1 - tail], new[-1 - tail]):
        tail += 1
    return [shadow.splice(start, len(old) - tail - start, new[start : len(new) - tail])]


def _entry_edits(shadow: Shadow, entries: list[tuple[Held, Held]]) -> list[Edit | None]:
    keys = {key: key for key in (value_of(held) for held, _ in entries)}
    gone = [key for key in shadow.content if not same(key, keys.get(key, ABSENT))]
    edits: list[Edit | None] = list(map(shadow.remove, gone))
    kept = zip(shadow.content, keys, strict=False)
    if shadow.kind.shape == "dict" and any(old != new for old, new in kept):
        edits.append(shadow.clear())
    return edits + [shadow.put(key, held) for key, held in entries]
