"""Weighs the recorded state, and stops following the largest containers if there is too much.

An object is held several times over: as a shadow, in a long run's checkpoint, and as JSON while it
is saved. The weight is for all of these. It comes from the values alone, and not from the memory of
the process, so that every run of a program is cut at the same step.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import islice

import msgspec

from tracer.recording.heap.shadows import Shadow, values_of
from tracer.trace.events import Batch, Change, Clear, Set, Splice
from tracer.trace.values import Opaque, size_in_memory

ONE_IN = 61
"""How few values or steps are read to weigh many. A prime keeps out of step with a loop."""
ITEM_BYTES = 48
"""What an item counts for as it is recorded, before its value is weighed."""
SCOPE_BYTES = 1000
_OBJECT_BYTES, _TIE_BYTES, _SLOT_BYTES, _ENTRY_BYTES = 900, 400, 16, 80
_COPIES_OF_TEXT = 3
_LONGEST_SPARED = 100
_MARK = Opaque("<too large to record>")
_encode = msgspec.json.Encoder().encode


def text_size(values: object) -> int:
    """The bytes that their JSON takes as a text."""
    return size_in_memory(_encode(values))


def weight_of(shadow: Shadow) -> int:
    """About how many bytes it takes to record an object, without the objects in it."""
    content, first = shadow.content, shadow.id % ONE_IN
    is_keyed = type(content) is dict
    weight = _OBJECT_BYTES + len(content) * (_ENTRY_BYTES if is_keyed else _SLOT_BYTES)
    if shadow.kind.is_weak:
        weight += _TIE_BYTES
    if first < len(content):
        for part in (content, content.values()) if is_keyed else (content,):
            sample = values_of([*islice(part, first, None, ONE_IN)])
            weight += text_size(sample) * ONE_IN * _COPIES_OF_TEXT
    return weight


def cut_largest(shadows: Iterable[Shadow], excess: int, add: Callable[[Change], None]) -> None:
    """Free `excess` bytes, as far as long containers can. Only they grow once they are recorded."""
    long = [each for each in shadows if each.kind.base and len(each.content) > _LONGEST_SPARED]
    for weight, _, shadow in sorted(((weight_of(s), s.id, s) for s in long), reverse=True):
        if excess <= 0:
            break
        excess -= weight
        add(_cut(shadow))


def _cut(shadow: Shadow) -> Change:
    """It keeps its number, so that it is not recorded anew. Like a library's, it is never read."""
    kind, target = shadow.kind, shadow.id
    shadow.content, shadow.keys = {}, None
    shadow.kind = replace(kind, shape="object", read=None, is_plain=False, fills_itself=False)
    if kind.shape == "list":
        return Batch(target, (Clear(target), Splice(target, 0, 0, (_MARK,))))
    value = None if kind.shape == "set" else Opaque("…")
    return Batch(target, (Clear(target), Set(target, _MARK, value)))
