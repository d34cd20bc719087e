"""A fingerprint of what some jobs can see, to tell whether a program has come back to a state.

Taking one runs none of the user's code and keeps none of its objects.
"""

from __future__ import annotations

import gc
import sys
import time
import types
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from io import StringIO
from itertools import chain, count, islice
from typing import Any, NamedTuple

from tracer.classes import module_of
from tracer.loop.await_chain import SUSPENDABLE, frame_and_awaited
from tracer.loop.spins.introspection import (
    UNKNOWN,
    attributes_of,
    hidden_state,
    names_in_code,
    variables_of,
)
from tracer.loop.spins.origin import Origin, is_a, origin_of, origin_of_type

_SCALARS = (str, bytes, bool, type(None), int, float, complex)
_CONTAINERS = (list, tuple, deque, set, frozenset)
_BUILTINS_WITH_INPUTS = frozenset({"open", "input", "eval", "exec", "getattr", "__import__"})
METHODS_WITH_INPUTS = frozenset({"time", "get_name"})
"""The methods of asyncio that are not pure: they read the loop's clock or its count of tasks."""
_OF_A_FUTURE = ("_state", "_result", "_exception", "_callbacks", "_coro", "_fut_waiter")
_THREADS_OBJECTS = {
    **{
        ("queue", name): ("queue", "unfinished_tasks")
        for name in ("Queue", "LifoQueue", "PriorityQueue")
    },
    ("threading", "Event"): ("_flag",),
    ("concurrent.futures._base", "Future"): ("_state",),
}
"""For thread-safe classes, the attributes that hold all their state but their locks."""


class Site(NamedTuple):
    """The line where a frame stands, or the first line of a function that is `queued`."""

    file: str
    line: int
    queued: bool


class Names(NamedTuple):
    """The variables and attributes to which a fingerprint is limited."""

    variables: set[str]
    attributes: set[str]
    ignored: frozenset[tuple[str, ...]] = frozenset()
    """The entries of dicts to leave out, each as its variable and its key."""


@dataclass
class Fingerprint:
    values: list[object] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list, compare=False)
    """Where the user's coroutines stand, and the user's functions that are queued."""
    complete: bool = field(default=True, compare=False)
    """Whether nothing was left out, and nothing in reach reads a clock, randomness or input."""
    is_cut: bool = field(default=False, compare=False)
    """Whether there were more objects than the fingerprint could take."""


def fingerprint(
    roots: Iterable[object],
    most_objects: int,
    widest: int = 32,
    focus: Names | None = None,
    confined: Mapping[types.FrameType, Names] | None = None,
) -> Fingerprint:
    """Read what `roots` lead to, nearest first, and of a long container only its two ends.

    With a `focus`, the user's variables and attributes of other names are left out. `confined`
    has frames that cannot leave a loop, each with the only variables that it can still use.
    """
    return _Walk(widest, focus, confined or {}).read(roots, most_objects)


class _Walk:
    def __init__(
        self, widest: int, focus: Names | None, confined: Mapping[types.FrameType, Names]
    ) -> None:
        self._confined = confined
        self._widest = widest
        self._focus = focus
        self._result = Fingerprint()
        self._note = self._result.values.append
        self._waiting: deque[tuple[Any, tuple[str, ...]]] = deque()
        self._seen: dict[int, tuple[int, object]] = {}
        self._name: tuple[str, ...] = ()

    def read(self, roots: Iterable[object], most_objects: int) -> Fingerprint:
        self._follow(roots)
        for _ in range(most_objects):
            if not self._waiting:
                break
            value, self._name = self._waiting.popleft()
            if self._focus and self._name in self._focus.ignored:
                continue
            if type(value) in _SCALARS:
                self._note(value)
            elif id(value) in self._seen:
                self._note(self._seen[id(value)][0])
            else:
                self._seen[id(value)] = len(self._seen), value
                self._note(type(value).__name__)
                self._object(value)
        self._result.is_cut = bool(self._waiting)
        self._require(not self._waiting)
        return self._result

    def _follow(self, values: Iterable[object]) -> None:
        called = self._name
        self._waiting.extend((value, called) for value in values)

    def _follow_named(self, name: str, value: object) -> None:
        self._note(name)
        self._waiting.append((value, (name,)))

    def _require(self, condition: bool) -> None:
        self._result.complete &= condition

    def _object(self, value: Any) -> None:
        kind = type(value)
        is_output = (value is sys.stdout or value is sys.stderr) and kind is not StringIO
        if is_output or value is time.sleep:
            return  # A program learns nothing from these.
        if kind is count and self._focus and ("count()",) in self._focus.ignored:
            return
        if kind in SUSPENDABLE:
            self._suspendable(value)
        elif kind is types.FrameType:
            self._frame(value)
        elif kind is types.FunctionType:
            self._function(value)
        elif kind in (types.MethodType, types.BuiltinFunctionType, types.MethodWrapperType):
            self._method(value)
        elif issubclass(kind, type):
            self._class(value)
        elif is_a(kind, "asyncio", "Future"):
            # By name, as the rest is bookkeeping that differs from one future to the next.
            self._follow(getattr(value, part, None) for part in _OF_A_FUTURE)
        elif parts := _THREADS_OBJECTS.get((module_of(kind), kind.__name__), ()):
            self._follow(getattr(value, part) for part in parts)
        elif is_a(kind, "asyncio", "Timeout"):
            self._follow((value._state, value._task))  # Its timer says how long it has left.
        elif is_a(kind, "asyncio", "Handle"):
            self._follow((value._callback, value._args))
        elif (origin := origin_of_type(kind)) is Origin.INERT:
            self._require(not callable(value))  # It may stand in for `time.monotonic`.
        else:
            self._require(
                origin is not Origin.FOREIGN and kind not in (types.ModuleType, ContextVar)
            )
            self._instance(value, kind, origin)

    def _suspendable(self, value: object) -> None:
        frame, awaited = frame_and_awaited(value)
        if frame is None:
            return
        variables = {id(each) for each in self._frame(frame)}
        self._follow([awaited])
        # The iterators of its `for` loops have no name: only the collector can see them.
        self._follow(
            each
            for each in gc.get_referents(value)
            if id(each) not in variables
            and (hasattr(type(each), "__next__") or hasattr(type(each), "__anext__"))
        )

    def _frame(self, frame: types.FrameType) -> Iterable[object]:
        code, origin = frame.f_code, origin_of(frame.f_globals.get("__name__"))
        variables = variables_of(frame)
        self._note((code.co_name, frame.f_lasti))
        self._require(origin is not Origin.FOREIGN)
        if origin is Origin.USER:
            self._result.sites.append(Site(code.co_filename, frame.f_lineno or 0, queued=False))
            self._variables(code, frame.f_globals, variables, self._confined.get(frame))
        else:
            self._follow(variables.values())
        return variables.values()

    def _function(self, function: types.FunctionType) -> None:
        code, origin = function.__code__, origin_of(function.__module__)
        self._note((code.co_name, code.co_firstlineno))
        self._require(origin in (Origin.USER, Origin.PURE))
        captured = {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # Not bound yet.
                captured[name] = cell.cell_contents
        author = origin_of(function.__globals__.get("__name__"))
        if author is Origin.USER:
            if not self._name:
                self._result.sites.append(Site(code.co_filename, code.co_firstlineno, queued=True))
            last_parameters = reversed(code.co_varnames[: code.co_argcount])
            defaults = dict(
                zip(last_parameters, reversed(function.__defaults__ or ()), strict=False)
            )
            self._attributes(vars(function))
            own = captured | defaults | (function.__kwdefaults__ or {})
            self._variables(code, function.__globals__, own)
        elif author is not Origin.INERT:
            self._follow(captured.values())

    def _variables(
        self,
        code: types.CodeType,
        module: dict[str, Any],
        own: dict[str, Any],
        only: Names | None = None,
    ) -> None:
        """Follow the variables that the user's code has, and the globals that it names."""
        mentioned, attributes = names_in_code(code)
        if focus := self._focus or only:
            attributes = [name for name in attributes if name in focus.attributes]
        for name in dict.fromkeys(chain(own, mentioned)):
            if not focus or name in focus.variables or name == ".0":  # A comprehension's iterator.
                if name in own or name in module:
                    self._variable(name, own[name] if name in own else module[name], attributes)
                else:
                    self._require(name not in _BUILTINS_WITH_INPUTS)

    def _variable(self, name: str, value: object, attributes: list[str]) -> None:
        if not issubclass(type(value), types.ModuleType):
            self._follow_named(name, value)
            return
        members = vars(value)
        for attribute in attributes:
            if attribute in members:
                others = [other for other in attributes if other != attribute]
                self._variable(attribute, members[attribute], others)

    def _method(self, method: Any) -> None:
        owner = method.__self__
        if type(method) is types.MethodType and origin_of_type(type(owner)) is not Origin.INERT:
            self._follow((owner, method.__func__))
            return
        name = getattr(method, "__name__", "")
        self._note(name)
        if owner is None or type(owner) is types.ModuleType:
            self._require(origin_of(method.__module__) is Origin.PURE)
            self._require(name not in _BUILTINS_WITH_INPUTS)
        else:
            self._require(name not in METHODS_WITH_INPUTS)
            self._follow([owner])

    def _class(self, kind: type) -> None:
        self._note(kind.__name__)
        self._require(origin_of_type(kind) is not Origin.FOREIGN or issubclass(kind, Exception))
        for base in kind.__mro__:
            if origin_of(module_of(base)) is Origin.USER:
                members = vars(base).items()
                self._attributes(
                    {
                        name: member
                        for name, member in members
                        if type(member) is types.FunctionType or not name.startswith("__")
                    }
                )

    def _attributes(self, attributes: dict[str, object]) -> None:
        focus = self._focus
        for name, value in attributes.items():
            # Special methods are used without being named, and private names are stored mangled.
            spelt = "__" + name.partition("__")[2]
            if not focus or name.endswith("__") or not focus.attributes.isdisjoint((name, spelt)):
                self._follow_named(name, value)

    def _instance(self, value: Any, kind: type, origin: Origin) -> None:
        if origin_of(module_of(kind)) is Origin.USER:
            self._attributes(attributes_of(value))
            self._follow([kind])
            self._items(value, kind)
        elif not self._items(value, kind) and kind is not types.ModuleType:
            self._follow(self._ends(gc.get_referents(value)))
        if kind is count:
            self._waiting.append((float(repr(value)[6:-1].split(",")[0]), ("count()",)))
        else:
            self._note(hidden := hidden_state(value))
            self._require(hidden is not UNKNOWN)

    def _items(self, value: Any, kind: type) -> bool:
        """Follow what a built-in container holds, and say whether this is one."""
        if issubclass(kind, dict):
            for key, item in self._ends(dict.items(value)):
                called = (*self._name[:1], key) if type(key) is str else self._name
                self._waiting.extend(((key, ()), (item, called)))
            if kind is defaultdict:
                self._follow([value.default_factory])
            return True
        for base in _CONTAINERS:
            if issubclass(kind, base):
                self._follow(self._ends(value if kind is base else list(base.__iter__(value))))
                return True
        return False

    def _ends(self, items: Any) -> Iterable[Any]:
        self._note(len(items))
        if len(items) <= self._widest:
            return items  # type: ignore[no-any-return]
        self._require(False)
        last = () if isinstance(items, set | frozenset) else reversed(items)
        return chain(islice(items, self._widest // 2), islice(last, self._widest // 2))
