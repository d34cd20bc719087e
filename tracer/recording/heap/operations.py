"""What each built-in operation did to a container, found at a cost that ignores its size.

The real operation has already run. Each function here looks only where it can have changed
something, and gives the step that says what. Where it is unsure, the whole container is compared.
"""

from collections import OrderedDict, deque
from collections.abc import Callable, Iterable
from itertools import count, islice
from threading import get_ident
from typing import Any

from tracer.recording.heap.compare import compare
from tracer.recording.heap.heap import Heap
from tracer.recording.heap.kinds import Entries, walk
from tracer.recording.heap.lock import is_locked, locked
from tracer.recording.heap.shadows import NODES, Held, Shadow, same, value_of
from tracer.trace.events import Change, Edit, Splice
from tracer.trace.values import Value

Args = tuple[Any, ...]
Operation = Callable[[Heap, Shadow, Any, Args, object], Change | None]
"""Takes the container, the operation's arguments and its result."""


_SMALL = frozenset(
    {"append", "pop", "popleft", "add", "__getitem__", "setdefault", "heappush", "heappop"}
)
"""These change one item, or a few."""


class _UnsureError(Exception):
    """The operation's arguments do not say what it changed."""


def record(heap: Heap, shadow: Shadow, obj: object, name: str, args: Args, result: object) -> None:
    """Record the change that the operation `name` has just made."""
    if heap.has_threads:
        if not is_locked():
            locked(record, heap, shadow, obj, name, args, result)
            return
        if shadow.writer != get_ident():  # Its operation may have come before this recording.
            compare(heap, shadow, obj)
            return
    kind = shadow.kind
    try:
        if not shadow.ambiguous:
            if (change := _BY_SHAPE[kind.shape][name](heap, shadow, obj, args, result)) is not None:
                heap.add(change)
                if name not in _SMALL:
                    heap.weigh(change)
            if len(shadow.content) == kind.size(obj):
                return
    except (_UnsureError, LookupError, RuntimeError, StopIteration, ZeroDivisionError):
        pass  # The shadow may be behind: another thread can change the container at any time.
    compare(heap, shadow, obj)


def _require(is_known: object) -> None:
    if not is_known:
        raise _UnsureError


# Sequences

_list_item = list.__getitem__


def _slice(heap: Heap, shadow: Shadow, obj: Any, start: int, stop: int) -> list[Held]:
    base = shadow.kind.base
    if base is not deque:
        items = base.__getitem__(obj, slice(start, stop))
    elif start <= (size := deque.__len__(obj)) - stop:
        items = list(islice(walk(deque.__iter__, obj), start, stop))
    else:
        span = max(size - stop, 0), max(size - start, 0)
        items = list(islice(walk(deque.__reversed__, obj), *span))[::-1]
    return heap.capture_all(items)[0]


def _resized_at(heap: Heap, shadow: Shadow, obj: Any, start: int) -> Splice | None:
    """Items came or went at `start`."""
    grown = shadow.kind.size(obj) - len(shadow.content)
    if grown < 0:
        return shadow.splice(start, -grown, [])
    return shadow.splice(start, 0, _slice(heap, shadow, obj, start, start + grown))


def _overflow(shadow: Shadow, obj: Any, args: Args, many: bool) -> int:
    """How many items a bounded deque has pushed out."""
    size = shadow.kind.size(obj)
    if shadow.kind.base is not deque or vars(deque)["maxlen"].__get__(obj) != size:
        return 0
    _require(not many or (args[0] is not obj and _is_concrete(args[0])))
    return min(len(shadow.content) + (len(args[0]) if many else 1) - size, len(shadow.content))


def _adding(*, left: bool, many: bool) -> Operation:
    def added(heap: Heap, shadow: Shadow, obj: Any, args: Args, _: object) -> Change | None:
        lost = _overflow(shadow, obj, args, many)
        dropped = shadow.splice(len(shadow.content) - lost if left else 0, lost, [])
        start = 0 if left else len(shadow.content)
        return shadow.batch([dropped, _resized_at(heap, shadow, obj, start)])

    return added


def _append(heap: Heap, shadow: Shadow, obj: Any, args: Args, result: object) -> Change | None:
    base = shadow.kind.base
    if base is list or (base is deque and shadow.kind.size(obj) > len(shadow.content)):
        return shadow.append(heap.capture(args[0]))
    if base is deque and shadow.content:  # It is bounded and full.
        held = heap.capture(args[0])
        return shadow.batch([shadow.pop(0), shadow.append(held)])
    return _resized_at(heap, shadow, obj, len(shadow.content))


def _insert(heap: Heap, shadow: Shadow, obj: Any, args: Args, _: object) -> Change | None:
    _require(type(args[0]) is int)
    return _resized_at(heap, shadow, obj, slice(args[0], None).indices(len(shadow.content))[0])


def _pop(heap: Heap, shadow: Shadow, obj: Any, args: Args, _: object) -> Change | None:
    index = args[0] if args else -1
    if type(index) is not int:
        return _store_slice(heap, shadow, obj, index)
    return shadow.pop(index % len(shadow.content))


def _store(heap: Heap, shadow: Shadow, obj: Any, args: Args, _: object) -> Change | None:
    index = args[0]
    if type(index) is not int:
        return _store_slice(heap, shadow, obj, index)
    stored = args[1] if type(obj) is list else shadow.kind.base.__getitem__(obj, index)
    return shadow.replace(index % len(shadow.content), heap.capture(stored))


def _store_slice(heap: Heap, shadow: Shadow, obj: Any, span: Any) -> Change | None:
    _require(type(span) is slice and span.step is None)
    _require({type(span.start), type(span.stop)} <= {int, type(None)})
    start, stop, _ = span.indices(len(shadow.content))
    removed = max(stop - start, 0)
    added = shadow.kind.size(obj) - len(shadow.content) + removed
    items = _slice(heap, shadow, obj, start, start + added)
    if added == removed:
        return shadow.batch(map(shadow.replace, count(start), items))
    return shadow.splice(start, removed, items)


def _remove(heap: Heap, shadow: Shadow, obj: Any, *_: object) -> Change | None:
    """This walks as far as the removal itself did."""
    pairs = enumerate(zip(shadow.content, shadow.kind.base.__iter__(obj), strict=False))
    gaps = (
        i for i, (held, item) in pairs if held is not item and not same(held, heap.capture(item))
    )
    return shadow.pop(next(gaps, len(shadow.content) - 1))


def _rotate(heap: Heap, shadow: Shadow, obj: Any, args: Args, _: object) -> Change | None:
    turns, size = args[0] if args else 1, len(shadow.content)
    _require(type(turns) is int and size)
    right = turns % size
    if right <= size // 2:
        moved = _slice(heap, shadow, obj, 0, right)
        return shadow.batch([shadow.splice(size - right, right, []), shadow.splice(0, 0, moved)])
    moved = _slice(heap, shadow, obj, right, size)
    return shadow.batch([shadow.splice(0, size - right, []), shadow.splice(right, 0, moved)])


def _heap_push(heap: Heap, shadow: Shadow, obj: Any, args: Args, _: object) -> Change | None:
    """The new item rose from the last leaf, and each one that it passed moved down."""
    old, index = shadow.content, len(shadow.content)
    item = _list_item(obj, index)
    held = heap.capture(item)
    edits: list[Edit | None] = [shadow.append(held)]
    # The heap may hold the new item twice, and this may be the older one.
    while index and (item is not args[-1] or same(old[(index - 1) // 2], held)):
        index = (index - 1) // 2
        item = _list_item(obj, index)
        held = heap.capture(item)
        edits.append(shadow.replace(index, held))
    return shadow.batch(edits)


def _heap_pop(heap: Heap, shadow: Shadow, obj: Any, *_: object) -> Change | None:
    """Items moved up along one path from the root."""
    size, old = shadow.kind.size(obj), shadow.content
    edits: list[Edit | None] = []
    path = [0] if size else []
    for index in path:
        held = heap.capture(item := _list_item(obj, index))
        edits.append(shadow.replace(index, held))
        left, right = 2 * index + 1, 2 * index + 2
        may_be_left = left < size and old[left] == held
        if right < size and old[right] == held and (not may_be_left or same(old[right], held)):
            path.append(right)
            # Of two equal children the right one moves, unless a `__lt__` has other ideas.
            may_be_left = may_be_left and not _is_ordered_strictly(item)
        if may_be_left:
            path.append(left)
    if len(old) > size:
        edits.append(shadow.pop(size))
    return shadow.batch(edits)


def _is_ordered_strictly(item: Any) -> bool:
    cls = type(item)
    parts = map(type, item) if cls is tuple else [cls]
    return all(part is int or part is float or part is str or part is bool for part in parts)


# Dicts and sets. Looking a key up would call the user's `__hash__`, so only sizes are checked.


def _with(heap: Heap, shadow: Shadow, obj: Any, entries: Entries) -> Change | None:
    pairs = [(heap.groups.key(key), heap.capture(value)) for key, value in entries]
    fresh = {value_of(key) for key, _ in pairs}.difference(shadow.content)
    _require(len(shadow.content) + len(fresh) == shadow.kind.size(obj))
    return shadow.batch([shadow.put(key, held) for key, held in pairs])


def _without(heap: Heap, shadow: Shadow, obj: Any, keys: Iterable[object]) -> Change | None:
    lost = len(shadow.content) - shadow.kind.size(obj)
    if not lost:
        return None
    gone = {key: None for k in keys if (key := value_of(heap.groups.key(k))) in shadow.content}
    _require(len(gone) == lost)
    return shadow.batch(map(shadow.remove, gone))


def _put(heap: Heap, shadow: Shadow, obj: Any, args: Args, _: object) -> Change | None:
    key, content = heap.groups.key(args[0]), shadow.content
    is_new = (key.value if type(key) in NODES else key) not in content
    if len(content) + is_new != shadow.kind.size(obj):
        raise _UnsureError
    return shadow.put(key, heap.capture(args[1]))


def _default(heap: Heap, shadow: Shadow, obj: Any, args: Args, result: object) -> Change | None:
    if len(shadow.content) == shadow.kind.size(obj):
        return None
    if not args:
        raise _UnsureError
    return _put(heap, shadow, obj, (args[0], result), None)


def _update(heap: Heap, shadow: Shadow, obj: Any, args: Args, _: object) -> Change | None:
    entries: Entries = []
    for source in args:
        _require(_is_concrete(source))
        if shadow.kind.shape == "set":
            entries += [(member, None) for member in heap.groups.in_order(source)]
        elif type(source) is dict:
            entries += source.items()
        else:
            _require(all(type(pair) is tuple for pair in source))
            entries += source
    return _with(heap, shadow, obj, entries)


def _count(heap: Heap, shadow: Shadow, obj: Any, args: Args, _: object) -> Change | None:
    """A Counter's `update` or `subtract`, whose new values only a look-up can give."""
    _require(all(map(_is_concrete, args)))
    keys = [key for source in args for key in source]
    _require(not shadow.keys and all(type(key) is str or type(key) is int for key in keys))
    return _with(heap, shadow, obj, [(key, dict.get(obj, key)) for key in dict.fromkeys(keys)])


def _discard(heap: Heap, shadow: Shadow, obj: Any, args: Args, _: object) -> Change | None:
    return _without(heap, shadow, obj, args[:1])


def _subtract(heap: Heap, shadow: Shadow, obj: Any, args: Args, _: object) -> Change | None:
    _require(all(_is_concrete(source) and source is not obj for source in args))
    return _without(heap, shadow, obj, [m for source in args for m in heap.groups.in_order(source)])


def _toggle(heap: Heap, shadow: Shadow, obj: Any, args: Args, _: object) -> Change | None:
    _require(len(args) == 1 and args[0] is not obj and _is_concrete(args[0]))
    keys: dict[Value, Held] = {}
    for key in map(heap.groups.key, heap.groups.in_order(args[0])):
        keys.setdefault(value_of(key), key)
    gone = sum(value in shadow.content for value in keys)
    _require(len(shadow.content) + len(keys) - 2 * gone == shadow.kind.size(obj))
    return shadow.batch([shadow.remove(v) or shadow.put(key, None) for v, key in keys.items()])


def _move_to_end(heap: Heap, shadow: Shadow, obj: Any, args: Args, _: object) -> Change | None:
    key = None if type(args[0]) is dict else heap.groups.key(args[0])
    last = args[-1].get("last") if type(args[-1]) is dict else len(args) == 1 or args[1]
    _require(key is not None and last is True and value_of(key) in shadow.content)
    if not shadow.keys:  # The stored key may be 1 where True was asked for.
        key = heap.groups.key(next(OrderedDict.__reversed__(obj)))
    held = shadow.content[value_of(key)]
    return shadow.batch([shadow.remove(value_of(key)), shadow.put(key, held)])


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
        "popleft": lambda heap, shadow, obj, args, item: shadow.pop(0),
        "remove": _remove,
        "rotate": _rotate,
        "clear": lambda heap, shadow, *_: shadow.clear(),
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
        "clear": lambda heap, shadow, *_: shadow.clear(),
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
        "clear": lambda heap, shadow, *_: shadow.clear(),
    },
    "object": {},
}

MUTATORS = frozenset(
    {name for operations in _BY_SHAPE.values() for name in operations} - {"count", "__getitem__"}
    | {"sort", "reverse", "intersection_update", "resize"}
    | {"__imul__", "__iand__", "__init__", "__setattr__", "__delattr__"}
)
"""The names of the built-in methods that can change their object."""
