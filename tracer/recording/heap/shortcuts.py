"""The commonest changes to built-in containers, recorded without the layers of `operations`.

They give the same steps, and leave anything out of the ordinary to `operations.record`.
"""

from collections import deque
from collections.abc import Callable
from typing import Any

from tracer.recording.heap.compare import compare
from tracer.recording.heap.heap import Heap
from tracer.recording.heap.operations import record
from tracer.recording.heap.shadows import Shadow
from tracer.recording.heap.tracebacks import hide_frame


def wrappers(heap: Heap) -> dict[tuple[type, str, int | None], Callable[..., object]]:
    """By a method's class, name and number of arguments. Each takes the bound method first."""
    find, capture = heap.find, heap.capture

    def append(method: Any, item: object) -> None:
        shadow = find(obj := method.__self__)
        if shadow is not None and len(shadow.content) != len(obj):
            compare(heap, shadow, obj)
        method(item)
        if shadow is None:
            return
        if len(shadow.content) + 1 == len(obj) and shadow.kind.is_plain and not heap.has_threads:
            heap.add(shadow.append(capture(item)))
        else:
            record(heap, shadow, obj, "append", (item,), None)

    def add(method: Any, member: object) -> None:
        shadow = find(obj := method.__self__)
        if shadow is not None and len(shadow.content) != len(obj):
            compare(heap, shadow, obj)
        try:
            method(member)
        except BaseException as error:
            hide_frame(error)
            raise
        if shadow is None or len(shadow.content) == len(obj):
            return
        if not record_item(heap, shadow, obj, member, None):
            record(heap, shadow, obj, "add", (member,), None)

    return {(list, "append", 1): append, (deque, "append", 1): append, (set, "add", 1): add}


def record_item(heap: Heap, shadow: Shadow, obj: Any, key: Any, value: object) -> bool:
    """Record a store under an integer or a text, and say whether it was an ordinary one."""
    content, kind = shadow.content, shadow.kind
    if heap.has_threads or not kind.is_plain or shadow.ambiguous:
        return False
    if type(obj) is list and type(key) is int and 0 < len(content) == len(obj):
        edit = shadow.replace(key % len(obj), heap.capture(value))
    elif type(content) is dict and (type(key) is str or type(key) is int):
        key = heap.capture(key)
        if len(content) + (key not in content) != kind.size(obj):
            return False
        edit = shadow.put(key, heap.capture(value))
    else:
        return False
    if edit is not None:
        heap.add(edit)
    return True
