"""Sorts the program's calls by what they can do to its containers.

The user's own functions record themselves, and trusted ones change nothing. A built-in mutator is
wrapped, to record just what it did. Anything else is called as it is, from the user's own frame,
because libraries look at their caller; what it was given is compared afterwards.
"""

import bisect
import gc
import heapq
from collections import Counter, deque
from collections.abc import Callable
from functools import cache, partial
from types import (
    BuiltinFunctionType,
    FunctionType,
    MethodDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
)
from typing import Any

from tracer.classes import module_of, of_class
from tracer.recording.heap import escapes, operations, shortcuts, targets, trust
from tracer.recording.heap.collector import collect_all
from tracer.recording.heap.compare import compare
from tracer.recording.heap.heap import Heap
from tracer.recording.heap.kinds import inherited, is_users
from tracer.recording.heap.operations import MUTATORS
from tracer.recording.heap.sites import CallSite
from tracer.recording.heap.tracebacks import hide_frame


class Calls:
    def __init__(self, heap: Heap, on_unknown: Callable[[CallSite, Any], Any]) -> None:
        self._heap, self._on_unknown = heap, on_unknown
        self._general = self._on_owner
        self._shortcuts = shortcuts.wrappers(heap)
        self._harmless_classes: dict[int, None] = heap.class_table()
        self._wrappers: dict[int, Callable[..., object]] = {
            id(setattr): partial(self._on_attribute, setattr),
            id(delattr): partial(self._on_attribute, delattr),
            id(bisect.insort_left): partial(self._insort, bisect.insort_left),
            id(bisect.insort_right): partial(self._insort, bisect.insort_right),
            id(map): partial(self._mapping, map),
            id(filter): partial(self._mapping, filter),
            id(gc.collect): self._collect,
        }
        for function in (heapq.heappush, heapq.heappop, heapq.heapreplace, heapq.heappushpop):
            self._wrappers[id(function)] = partial(self._on_heap, function)

    def resolve(self, site: CallSite, callee: Any) -> Any:
        """What to call in place of `callee`. For an unknown one, that is what `on_unknown` says."""
        cls, heap = type(callee), self._heap
        if cls is MethodType:
            function = callee.__func__
            if type(function) is FunctionType:
                if (module := function.__globals__.get("__name__")) in heap.modules:
                    return callee
                if function is _COUNT_UP or function is _COUNT_DOWN:
                    return MethodType(self._general, callee)
                shadow = heap.find(callee.__self__)
                inherits = shadow is not None and not shadow.kind.is_view and shadow.kind.read
                if not inherits and trust.only_reads(module, function.__name__):
                    return callee
        elif cls is BuiltinFunctionType or cls is MethodWrapperType:
            owner, name = callee.__self__, callee.__name__
            if type(owner) is ModuleType:
                if (wrapper := self._wrappers.get(id(callee))) is not None:
                    return wrapper
                if trust.only_reads(owner.__name__, name):
                    return callee
            elif name in MUTATORS:
                # The wrapper holds the object, and some refuse a change while they are held.
                cls = type(owner)
                if cls is list or cls is deque or cls is set or cls is dict:
                    wrapper = self._shortcuts.get((cls, name, site.arity), self._general)
                    return MethodType(wrapper, callee)
                is_recorded = heap.kind_of(cls).base or heap.find(owner)
                return MethodType(self._general, callee) if is_recorded else callee
            elif "into" not in name:
                return callee
        elif cls is FunctionType:
            module = callee.__globals__.get("__name__")
            if module in heap.modules or trust.only_reads(module, callee.__name__):
                return callee
        elif id(callee) in self._harmless_classes:
            return callee
        elif (known := self._resolve_other(callee)) is not None:
            return known
        return None if site is _NO_SITE else self._on_unknown(site, callee)

    def _resolve_other(self, callee: Any) -> Any:
        """What to call in place of anything but a function or a method; None if it is unknown."""
        cls = type(callee)
        if issubclass(cls, type):
            module, name = module_of(callee), of_class(callee, "__name__")
            if not (trust.only_reads(module, name) or is_users(callee, self._heap.modules)):
                return self._wrappers.get(id(callee))
            self._heap.tie(callee, None)
            self._harmless_classes[id(callee)] = None
            return callee
        if cls is MethodDescriptorType:
            return None if callee.__name__ in MUTATORS or "into" in callee.__name__ else callee
        if cls is partial:
            known = self.resolve(_NO_SITE, callee.func)
            if known is None or known is callee.func:
                return None if known is None else callee
            return partial(known, *callee.args, **callee.keywords)
        return callee if self._heap.is_traced(inherited(cls, "__call__")) else None

    def open(self, site: CallSite, callee: Any) -> None:
        """Note at its site what little is known of an unknown callee."""
        function: Any = callee.__func__ if type(callee) is MethodType else callee
        module, name = None, ""
        if type(function) is FunctionType or type(function) is BuiltinFunctionType:
            module, name = function.__module__, function.__name__
        elif issubclass(type(function), type):
            module, name = module_of(function), of_class(function, "__name__")
        site.open = True
        site.keeps |= not trust.forgets(module)
        site.delegates &= trust.delegates(module, name) or self._leads_to_user(callee)

    def returned(self, site: CallSite, lent: list[object]) -> None:
        """Record what an unknown callee did to what it was given."""
        if site.delegates and any(map(self._leads_to_user, lent)):
            escapes.passed_on(self._heap, lent)
        else:
            escapes.returned(self._heap, lent, kept=site.keeps)

    def _leads_to_user(self, callee: Any) -> bool:
        """Whether it is a function of the user's, perhaps under a library's decorators."""
        for _ in range(_MOST_DECORATORS):
            callee = callee.__func__ if type(callee) is MethodType else callee
            if self._heap.is_traced(callee):
                return True
            if type(callee) is not FunctionType and type(callee) is not _CACHED_FUNCTION:
                return False
            callee = vars(callee).get("__wrapped__")
        return False

    def after_callback(self, callback: Any, args: tuple[object, ...]) -> None:
        """Record what the loop has just done by calling `callback`, such as `results.append`."""
        known = self.resolve(_NO_SITE, callback)
        if known is callback:
            return
        owner = getattr(callback, "__self__", None) if known is not None else None
        if (shadow := self._heap.find(owner)) and callback.__name__ in _NEED_NO_RESULT:
            operations.record(self._heap, shadow, owner, callback.__name__, args, None)
        else:
            escapes.returned(self._heap, [callback, *args], kept=known is None)

    def _on_owner(self, method: Any, /, *args: object, **options: object) -> object:
        heap, obj = self._heap, method.__self__
        name = "count" if type(method) is MethodType else method.__name__
        shadow = heap.find(obj)
        if shadow is not None and shadow.kind.base and len(shadow.content) != shadow.kind.size(obj):
            compare(heap, shadow, obj)
        try:
            result = method(*args, **options) if options else method(*args)
        except BaseException as error:
            hide_frame(error)
            if shadow and name not in _ALL_OR_NOTHING:
                compare(heap, shadow, obj)
            raise
        if shadow is not None:
            if options:
                name, args = (name, (*args, options)) if name in _TAKE_KEYWORDS else ("", ())
            operations.record(heap, shadow, obj, name, args, result)
        return result

    def _on_heap(self, function: Any, /, *args: object, **options: object) -> object:
        shadow = self._heap.find(args[0]) if args else None
        try:
            result = function(*args, **options)
        except BaseException as error:
            hide_frame(error)
            escapes.returned(self._heap, args[:1], kept=False)
            raise
        if shadow:
            operations.record(self._heap, shadow, args[0], function.__name__, args, result)
        return result

    def _insort(self, insort: Any, /, *args: Any, **options: Any) -> None:
        """Search and insert, as `insort` does, to learn where the item went."""
        try:
            if len(args) < 2 or type(args[0]) is not list:
                insort(*args, **options)
                escapes.returned(self._heap, [*args[:1], options.get("a")], kept=False)
                return
            items, item, *bounds = args
            search = bisect.bisect_left if insort is bisect.insort_left else bisect.bisect_right
            key = options.get("key")
            index = search(items, item if key is None else key(item), *bounds, **options)
        except BaseException as error:
            hide_frame(error)
            raise
        self._on_owner(items.insert, index, item)

    def _mapping(self, cls: Any, /, *args: object, **options: object) -> object:
        """`map` and `filter` change nothing themselves, so all depends on their function."""
        if args and args[0] is not None:
            if (known := self.resolve(_NO_SITE, args[0])) is None:
                escapes.returned(self._heap, args, kept=True)
            else:
                args = (known, *args[1:])
        try:
            return cls(*args, **options)
        except BaseException as error:
            hide_frame(error)
            raise

    def _collect(self, /, *args: Any, **options: Any) -> int:
        try:
            return gc.collect(*args, **options) if args or options else collect_all(self._heap)
        except BaseException as error:
            hide_frame(error)
            raise

    def _on_attribute(self, function: Any, /, *args: Any, **options: object) -> None:
        try:
            function(*args, **options)
        except BaseException as error:
            hide_frame(error)
            raise
        shadow = self._heap.find(args[0])
        targets.record_attribute(self._heap, shadow, args[0], str.__str__(args[1]))


_NO_SITE = CallSite()
"""For a callee that the user's code does not call itself. An unknown one resolves to None."""
_COUNT_UP, _COUNT_DOWN = Counter.update, Counter.subtract
_MOST_DECORATORS = 10
_CACHED_FUNCTION = type(cache(id))
_ALL_OR_NOTHING = frozenset({"pop", "popleft", "popitem", "remove", "move_to_end"})
_TAKE_KEYWORDS = frozenset({"update", "count", "popitem", "move_to_end"})
_NEED_NO_RESULT = frozenset({"append", "appendleft", "add", "discard"})
