"""What each built-in operation did to a container, found at a cost that ignores its size.

The real operation has already run. Each function here looks only where it can have changed
something, and returns None where it cannot tell. Then the whole container is compared.
"""

from collections import OrderedDict, deque
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

from tracer.recording.heap.compare import compare
from tracer.recording.heap.heap import Heap
from tracer.recording.heap.kinds import walk
from tracer.recording.heap.shadows import Held, Shadow, same, value_of
from tracer.trace.events import Edit
from tracer.trace.values import Value

Edits = list[Edit | None] | None
Operation = Callable[[Heap, Shadow, Any, tuple[Any, ...], object], Edits]
"""Takes the container, the operation's arguments and its result."""


def record(
    heap: Heap, shadow: Shadow, obj: object, name: str, args: tuple[Any, ...], result: object
) -> None:
    """Record the change that the operation `name` has just made."""
    kind = shadow.kind
    operation = _BY_SHAPE[kind.shape].get(name)
    edits = None
    try:
        if operation and not shadow.ambiguous:
            edits = operation(heap, shadow, obj, args, result)
    except (LookupError, RuntimeError, StopIteration, ZeroDivisionError):
        if not shadow.lent:  # Otherwise another thread has changed it meanwhile.
            raise
    if edits is None:
        compare(heap, shadow, obj)
        return
    if len(edits) > 1:
        heap.commit(shadow, edits)
    elif edits and edits[0]:
        heap.add(edits[0])
    if len(shadow.content) != kind.base.__len__(obj):
        compare(heap, shadow, obj)


# Sequences


def _slice(heap: Heap, shadow: Shadow, obj: Any, start: int, stop: int) -> list[Held]:
    base = shadow.kind.base
    if base is not deque:
        items = base.__getitem__(obj, slice(start, stop))
    elif start <= (size := deque.__len__(obj)) - stop:
        items = list(islice(walk(deque.__iter__, obj), start, stop))
    else:
        span = max(size - stop, 0), max(size - start, 0)
        items = list(islice(walk(deque.__reversed__, obj), *span))[::-1]
    return list(map(heap.capture, items))


def _resized_at(heap: Heap, shadow: Shadow, obj: Any, start: int) -> Edits:
    """Items came or went at `start`."""
    grown = shadow.kind.base.__len__(obj) - len(shadow.content)
    if grown < 0:
        return [shadow.splice(start, -grown, [])]
    return [shadow.splice(start, 0, _slice(heap, shadow, obj, start, start + grown))]


def _overflow(shadow: Shadow, obj: Any, args: tuple[Any, ...], many: bool) -> int | None:
    """How many items a bounded deque has pushed out, if that can be known."""
    size = shadow.kind.base.__len__(obj)
    if shadow.kind.base is not deque or vars(deque)["maxlen"].__get__(obj) != size:
        return 0
    if many and (args[0] is obj or not _is_concrete(args[0])):
        return None
    return min(len(shadow.content) + (len(args[0]) if many else 1) - size, len(shadow.content))


def _adding(*, left: bool, many: bool) -> Operation:
    def added(heap: Heap, shadow: Shadow, obj: Any, args: tuple[Any, ...], _: object) -> Edits:
        lost = _overflow(shadow, obj, args, many)
        if lost is None:
            return None
        dropped = shadow.splice(len(shadow.content) - lost if left else 0, lost, [])
        edits = _resized_at(heap, shadow, obj, 0 if left else len(shadow.content))
        return [dropped, *(edits or [])] if dropped else edits

    return added


_append_to_deque = _adding(left=False, many=False)


def _append(heap: Heap, shadow: Shadow, obj: Any, args: tuple[Any, ...], result: object) -> Edits:
    base = shadow.kind.base
    if base is list or (base is deque and deque.__len__(obj) > len(shadow.content)):
        return [shadow.append(heap.capture(args[0]))]
    return _append_to_deque(heap, shadow, obj, args, result)


def _insert(heap: Heap, shadow: Shadow, obj: Any, args: tuple[Any, ...], _: object) -> Edits:
    if type(args[0]) is not int:
        return None
    return _resized_at(heap, shadow, obj, slice(args[0], None).indices(len(shadow.content))[0])


def _pop(heap: Heap, shadow: Shadow, obj: Any, args: tuple[Any, ...], _: object) -> Edits:
    index = args[0] if args else -1
    if type(index) is slice:
        return _store_slice(heap, shadow, obj, index)
    return [shadow.splice(index % len(shadow.content), 1, [])] if type(index) is int else None


def _store(heap: Heap, shadow: Shadow, obj: Any, args: tuple[Any, ...], _: object) -> Edits:
    index = args[0]
    if type(index) is not int:
        return _store_slice(heap, shadow, obj, index) if type(index) is slice else None
    stored = shadow.kind.base.__getitem__(obj, index)
    return [shadow.replace(index % len(shadow.content), heap.capture(stored))]


def _store_slice(heap: Heap, shadow: Shadow, obj: Any, span: slice) -> Edits:
    if span.step is not None or not {type(span.start), type(span.stop)} <= {int, type(None)}:
        return None
    start, stop, _ = span.indices(len(shadow.content))
    removed = max(stop - start, 0)
    added = shadow.kind.base.__len__(obj) - len(shadow.content) + removed
    items = _slice(heap, shadow, obj, start, start + added)
    if added == removed:
        return [shadow.replace(index, held) for index, held in enumerate(items, start)]
    return [shadow.splice(start, removed, items)]


def _remove(heap: Heap, shadow: Shadow, obj: Any, *_: object) -> Edits:
    """This walks as far as the removal itself did."""
    pairs = enumerate(zip(shadow.content, shadow.kind.base.__iter__(obj), strict=False))
    gaps = (
        i for i, (held, item) in pairs if held is not item and not same(held, heap.capture(item))
    )
    return [shadow.splice(next(gaps, len(shadow.content) - 1), 1, [])]


def _rotate(heap: Heap, shadow: Shadow, obj: Any, args: tuple[Any, ...], _: object) -> Edits:
    turns, size = args[0] if args else 1, len(shadow.content)
    if type(turns) is not int or not size:
        return None
    right = turns % size
    if right <= size // 2:
        moved = _slice(heap, shadow, obj, 0, right)
        return [shadow.splice(size - right, right, []), shadow.splice(0, 0, moved)]
    moved = _slice(heap, shadow, obj, right, size)
    return [shadow.splice(0, size - right, []), shadow.splice(right, 0, moved)]


def _heap_push(heap: Heap, shadow: Shadow, obj: Any, *_: object) -> Edits:
    """Only the path from the new leaf to the root can have changed."""
    path = [len(shadow.content)]
    while path[-1]:
        path.append((path[-1] - 1) // 2)
    leaf, *above = [heap.capture(list.__getitem__(obj, index)) for index in path]
    return [shadow.append(leaf), *map(shadow.replace, path[1:], above)]


def _heap_pop(heap: Heap, shadow: Shadow, obj: Any, *_: object) -> Edits:
    """Items moved up along one path from the root. Of two equal children, the right one moves."""
    size, old, index = list.__len__(obj), shadow.content, 0
    moved: dict[int, Held] = {}
    while index < size:
        held = moved[index] = heap.capture(list.__getitem__(obj, index))
        children = (2 * index + 2, 2 * index + 1)
        index = next((c for c in children if c < size and same(old[c], held)), size)
    return [*map(shadow.replace, moved, moved.values()), shadow.splice(size, len(old) - size, [])]


# Dicts and sets. Looking a key up would call the user's `__hash__`, so only sizes are checked.


def _with(heap: Heap, shadow: Shadow, obj: Any, entries: Iterable[tuple[object, object]]) -> Edits:
    pairs = [(heap.key(key), heap.capture(value)) for key, value in entries]
    content = shadow.content
    fresh = {value_of(key) for key, _ in pairs}.difference(content)
    if len(content) + len(fresh) != shadow.kind.base.__len__(obj):
        return None
    return [shadow.put(key, held) for key, held in pairs]


def _without(heap: Heap, shadow: Shadow, obj: Any, keys: Iterable[object]) -> Edits:
    lost = len(shadow.content) - shadow.kind.base.__len__(obj)
    if not lost:
        return []
    gone = [
        key for key in dict.fromkeys(value_of(heap.key(k)) for k in keys) if key in shadow.content
    ]
    return [shadow.remove(key) for key in gone] if len(gone) == lost else None


def _put(heap: Heap, shadow: Shadow, obj: Any, args: tuple[Any, ...], _: object) -> Edits:
    key, content = heap.key(args[0]), shadow.content
    if len(content) + (value_of(key) not in content) != shadow.kind.base.__len__(obj):
        return None
    return [shadow.put(key, heap.capture(args[1]))]


def _default(heap: Heap, shadow: Shadow, obj: Any, args: tuple[Any, ...], result: object) -> Edits:
    if len(shadow.content) == shadow.kind.base.__len__(obj):
        return []
    return _put(heap, shadow, obj, (args[0], result), None) if args else None


def _update(heap: Heap, shadow: Shadow, obj: Any, args: tuple[Any, ...], _: object) -> Edits:
    entries: list[tuple[object, object]] = []
    for source in args:
        if not _is_concrete(source):
            return None
        if shadow.kind.shape == "set":
            entries += [(member, None) for member in heap.in_order(source)]
        elif type(source) is dict:
            entries += source.items()
        elif all(type(pair) is tuple for pair in source):
            entries += source
        else:
            return None
    return _with(heap, shadow, obj, entries)


def _count(heap: Heap, shadow: Shadow, obj: Any, args: tuple[Any, ...], _: object) -> Edits:
    """A Counter's `update` or `subtract`, whose new values only a look-up can give."""
    if not all(map(_is_concrete, args)):
        return None
    keys = [key for source in args for key in source]
    if shadow.keys or not all(type(key) is str or type(key) is int for key in keys):
        return None
    return _with(heap, shadow, obj, [(key, dict.get(obj, key)) for key in dict.fromkeys(keys)])


def _discard(heap: Heap, shadow: Shadow, obj: Any, args: tuple[Any, ...], _: object) -> Edits:
    return _without(heap, shadow, obj, args[:1])


def _subtract(heap: Heap, shadow: Shadow, obj: Any, args: tuple[Any, ...], _: object) -> Edits:
    if not all(_is_concrete(source) and source is not obj for source in args):
        return None
    return _without(heap, shadow, obj, [m for source in args for m in heap.in_order(source)])


def _toggle(heap: Heap, shadow: Shadow, obj: Any, args: tuple[Any, ...], _: object) -> Edits:
    if len(args) != 1 or args[0] is obj or not _is_concrete(args[0]):
        return None
    keys: dict[Value, Held] = {}
    for key in map(heap.key, heap.in_order(args[0])):
        keys.setdefault(value_of(key), key)
    gone = sum(value in shadow.content for value in keys)
    if len(shadow.content) + len(keys) - 2 * gone != set.__len__(obj):
        return None
    return [shadow.remove(value) or shadow.put(key, None) for value, key in keys.items()]


def _move_to_end(heap: Heap, shadow: Shadow, obj: Any, args: tuple[Any, ...], _: object) -> Edits:
    key = None if type(args[0]) is dict else heap.key(args[0])
    last = args[-1].get("last") if type(args[-1]) is dict else len(args) == 1 or args[1]
    if key is None or last is not True or value_of(key) not in shadow.content:
        return None
    if not shadow.keys:  # The stored key may be 1 where True was asked for.
        key = heap.key(next(OrderedDict.__reversed__(obj)))
    held = shadow.content[value_of(key)]
    return [shadow.remove(value_of(key)), shadow.put(key, held)]


def _is_concrete(source: object) -> bool:
    """Whether it can be walked a second time, without running any of the user's code."""
    return any(type(source) is cls for cls in (list, tuple, set, frozenset, dict, str, range))


_BY_SHAPE: dict[str, dict[str, Operation]] = {
    "list": {
        "append": _append,
        "appendleft": _adding(left=True, many=False),
        "extend": _adding(left=False, many=True),
        "extendleft": _adding(left=True, many=True),
        "__iadd__": _adding(left=False, many=True),
        "insert": _insert,
        "pop": _pop,
        "popleft": lambda heap, shadow, *_: [shadow.splice(0, 1, [])],
        "remove": _remove,
        "rotate": _rotate,
        "clear": lambda heap, shadow, *_: [shadow.clear()],
        "__setitem__": _store,
        "__delitem__": _pop,
        "heappush": _heap_push,
        "heappop": _heap_pop,
        "heapreplace": _heap_pop,
        "heappushpop": _heap_pop,
    },
    "dict": {
        "__setitem__": _put,
        "__delitem__": _discard,
        "__getitem__": _default,
        "__missing__": _default,
        "setdefault": _default,
        "pop": _discard,
        "popitem": lambda heap, shadow, obj, _, item: _discard(heap, shadow, obj, item, None),  # type: ignore[arg-type]
        "update": _update,
        "__ior__": _update,
        "count": _count,
        "move_to_end": _move_to_end,
        "clear": lambda heap, shadow, *_: [shadow.clear()],
    },
    "set": {
        "add": _default,
        "discard": _discard,
        "remove": _discard,
        "pop": lambda heap, shadow, obj, _, member: _without(heap, shadow, obj, [member]),
        "update": _update,
        "__ior__": _update,
        "difference_update": _subtract,
        "__isub__": _subtract,
        "symmetric_difference_update": _toggle,
        "__ixor__": _toggle,
        "clear": lambda heap, shadow, *_: [shadow.clear()],
    },
    "object": {},
}

MUTATORS = frozenset(
    {name for operations in _BY_SHAPE.values() for name in operations} - {"count", "__getitem__"}
    | {"sort", "reverse", "intersection_update", "resize"}
    | {"__imul__", "__iand__", "__init__", "__setattr__", "__delattr__"}
)
"""The names of the built-in methods that can change their object."""
