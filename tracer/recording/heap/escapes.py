"""Containers that untraced code has been given, and may change now or later."""

from collections.abc import Iterable
from functools import partial
from types import BuiltinFunctionType, MethodType, MethodWrapperType
from typing import Any

from tracer.recording.heap.compare import compare
from tracer.recording.heap.heap import FREE_COMPARISONS, Heap
from tracer.recording.heap.operations import MUTATORS
from tracer.recording.heap.shadows import Shadow

_ITEMS_PER_TOUCH = 256
"""A larger container that stays the same length is not compared at every touch."""


def returned(heap: Heap, lent: Iterable[object], *, kept: bool) -> None:
    """Record what untraced code did to these objects, and to all that they lead to."""
    heap.epoch += 1
    todo: list[Any] = list(lent)
    handed, seen = set(map(id, todo)), set()
    while todo:
        obj = todo.pop()
        cls = type(obj)
        if cls is int or cls is str or cls is float or obj is None or id(obj) in seen:
            continue
        seen.add(id(obj))
        if not (shadow := heap.find(obj)) or shadow.kind.read is None:
            todo += _within(heap, obj)
        elif id(obj) in handed or not shadow.kind.is_definition:
            compare(heap, shadow, obj)
            if kept:
                heap.lend(shadow, obj)
            content = shadow.kind.read(obj)
            todo += content if shadow.kind.shape == "list" else (value for _, value in content)


def passed_on(heap: Heap, lent: Iterable[object]) -> None:
    """These went to the user's own code by way of a library, which is unlikely to change them."""
    heap.epoch += 1
    for obj in lent:
        if (shadow := heap.find(obj)) and shadow.kind.read and not shadow.lent:
            heap.lend(shadow, obj)
            shadow.seen -= 1


def touch(heap: Heap, shadow: Shadow, obj: object) -> None:
    """The user's code is about to use an object that untraced code may have changed."""
    size = len(shadow.content)
    if shadow.kind.base is None or shadow.kind.size(obj) == size:
        # A change is far likelier after a tick or a library call, so those get most of the looks.
        is_likely = shadow.seen != heap.epoch
        shadow.credit += _ITEMS_PER_TOUCH if is_likely else 1
        if shadow.credit < (size if is_likely else size * FREE_COMPARISONS // 2):
            return
        shadow.credit -= size
    shadow.seen = heap.epoch
    if compare(heap, shadow, obj):
        returned(heap, [obj], kept=True)


def leaving(heap: Heap, variables: Iterable[object]) -> None:
    """A call ends. Look once more at the lent objects in its variables and their attributes."""
    for obj in variables:
        if (shadow := heap.find(obj)) and (read := shadow.kind.read):
            has_attributes = shadow.kind.shape == "object" and not shadow.kind.is_definition
            for held in (obj, *(value for _, value in read(obj))) if has_attributes else (obj,):
                if id(held) in heap.lent and (lent := heap.find(held)) and lent.lent:
                    touch(heap, lent, held)


def confirm_on_capture(heap: Heap) -> None:
    """Untraced code may drop a lent list unseen, and a new list may then get its address."""
    is_busy = False

    def confirm(shadow: Shadow, obj: object) -> None:
        nonlocal is_busy
        if is_busy or shadow.kind.is_weak:
            return
        is_busy, shadow.seen = True, -1
        try:
            touch(heap, shadow, obj)
        finally:
            is_busy = False

    heap.confirm = confirm


def _within(heap: Heap, obj: Any) -> Iterable[object]:
    """What an object that the trace does not follow hands over with it."""
    cls = type(obj)
    if cls is list or cls is tuple:
        return obj if len(obj) <= heap.limits.items else ()
    if cls is dict:
        return list(obj.values()) if len(obj) <= heap.limits.items else ()
    if issubclass(cls, tuple):
        return tuple.__iter__(obj)
    if cls is partial:
        return [obj.func, *obj.args, *obj.keywords.values()]
    if cls is BuiltinFunctionType or cls is MethodWrapperType:
        return [obj.__self__] if obj.__name__ in MUTATORS else ()
    if cls is MethodType and not heap.is_traced(obj.__func__):
        return [obj.__self__]
    return ()
