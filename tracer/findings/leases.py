"""Finds the tasks that hold a part of a library's object, such as a connection of a pool.

No library is known by name. A lease is any library object that points straight at the pool, as a
checked-out connection does. Its holder is the nearest task that leads to it, from an open `with`
block, from a variable that it awaited, or from a library call that it is in.
"""

from __future__ import annotations

import ast
import gc
import sys
from collections import defaultdict, deque
from collections.abc import Container, Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from types import (
    AsyncGeneratorType,
    BuiltinMethodType,
    CellType,
    CoroutineType,
    FunctionType,
    MethodDescriptorType,
    MethodType,
)
from typing import Any, NamedTuple

from tracer.classes import module_of
from tracer.findings.name_resolution import symbols
from tracer.findings.receivers import may_be_method
from tracer.findings.source import Code, holds
from tracer.loop.await_chain import links_of
from tracer.recording.asyncio_adapter.endpoints import attributes, namespace, variables
from tracer.recording.asyncio_adapter.records import TaskRecord
from tracer.recording.places import Place, Places

_DEEPEST, _MOST_OBJECTS = 12, 20_000
_CONTAINERS = (list, tuple, dict, set, deque, CellType)
_PLUMBING = ("asyncio", "collections", "contextlib")
"""The parts of the standard library whose objects may stand between a task and its lease."""
_CLOSED = ("closed", "_closed", "is_closed", "_released")
_EXITS = ("__aexit__", "__exit__")
_RELEASES = ("release", "close", "aclose")


class Root(NamedTuple):
    """An object that a task has in hand, and the user's line since which it has had it."""

    value: Any
    task: TaskRecord
    since: Place | None
    is_call: bool = False
    """Whether it is only a variable of a library call that has not returned yet."""


def is_library(obj: object, users: Container[str]) -> bool:
    """Whether an object's class is from an installed package. `users` are the traced files."""
    module = module_of(type(obj))
    package = module.partition(".")[0]
    file = getattr(sys.modules.get(module), "__dict__", {}).get("__file__")
    is_known = package in sys.stdlib_module_names or package in ("tracer", "__main__")
    return not is_known and file not in users


def referents(obj: object) -> list[Any]:
    """The objects that a value holds. Classes, modules, loops and loggers lead nowhere."""
    if type(obj) is MethodType:
        return [obj.__self__]
    if type(obj) is CoroutineType or type(obj) is AsyncGeneratorType:
        found = _contents(obj)
    elif issubclass(type(obj), _CONTAINERS):
        found = gc.get_referents(obj)
    else:
        package = module_of(type(obj)).partition(".")[0]
        is_opaque = package in sys.stdlib_module_names and package not in _PLUMBING
        found = [] if is_opaque or package == "tracer" else [*attributes(obj)]
    return [each for each in found if gc.is_tracked(each)]


def reachable(starts: Iterable[object]) -> Iterator[tuple[object, list[Any]]]:
    """The objects near these, nearest first, each with its referents."""
    seen = {id(each): each for each in starts}
    level = [*seen.values()]
    for _ in range(_DEEPEST):
        following = []
        for obj in level:
            yield obj, (found := referents(obj))
            for each in found:
                if id(each) not in seen and len(seen) < _MOST_OBJECTS:
                    seen[id(each)] = each
                    following.append(each)
        level = following


class Leases:
    """What the tasks have in hand at one moment, with the references between those objects."""

    def __init__(self, places: Places, code: Code, tasks: Iterable[TaskRecord]) -> None:
        self._files = places.files
        self._roots = defaultdict[int, list[Root]](list)
        for root in (root for task in tasks for root in _roots_of(places, code, task)):
            self._roots[id(root.value)].append(root)
        self._referrers = defaultdict[int, list[object]](list)
        for obj, found in reachable([roots[0].value for roots in self._roots.values()]):
            for each in found:
                self._referrers[id(each)].append(obj)

    def leads_to(self, obj: object) -> bool:
        return id(obj) in self._referrers

    def on(
        self, pool: object, fence: set[int], waiters: Container[TaskRecord], *, is_lock: bool
    ) -> list[Root]:
        """The root of each lease on a pool, by a path that avoids the objects in `fence`.

        A lock is its own lease: a task holds it by the `__aexit__` that it has yet to call.
        """
        leases = [
            each
            for each in self._referrers.get(id(pool), ())
            if is_library(each, self._files) or (is_lock and _is_exit(each))
        ]
        return [root for lease in leases for root in self._nearest(lease, fence, waiters)]

    def _nearest(
        self, lease: object, fence: set[int], waiters: Container[TaskRecord]
    ) -> list[Root]:
        """A library call has a lease only in passing, if its task also has a block open on it."""
        todo, seen, nearest = [lease], {id(lease)}, list[Root]()
        for obj in todo:
            if id(obj) in fence or _is_closed(obj):
                continue
            roots = self._roots.get(id(obj), ())
            roots = [root for root in roots if not (root.is_call and root.task in waiters)]
            nearest = nearest or roots[:1]
            if own := [r for r in roots if r.task is nearest[0].task and not r.is_call]:
                return own[:1]
            for each in self._referrers.get(id(obj), ()):
                if id(each) not in seen:
                    seen.add(id(each))
                    todo.append(each)
        return nearest


def _roots_of(places: Places, code: Code, task: TaskRecord) -> Iterator[Root]:
    links = [(link, frame) for link, frame in links_of(task.coroutine) if frame]
    since = task.origin
    for at, (link, frame) in enumerate(links, 1):
        if not (place := places.of_frame(frame)):
            yield from (Root(each, task, since, is_call=True) for each in variables(frame).values())
            continue
        since, file = place, frame.f_code.co_filename
        blocks, awaited = _acquisitions(code, place)
        # A suspended frame keeps the `__exit__` of each open block on its stack, outermost first.
        exits = [*filter(_is_exit, _contents(link))]
        if at < len(links) and links[at][1].f_code.co_name == "__aenter__":
            del exits[-1:]
        for method, line in zip(exits, blocks, strict=False):
            yield Root(method, task, places.at(file, line, place.function))
        local = variables(frame) if awaited else {}
        for name, line in awaited.items():
            if name in local:
                yield Root(local[name], task, places.at(file, line, place.function))


@lru_cache(maxsize=256)
def _acquisitions(code: Code, place: Place) -> tuple[list[int], dict[str, int]]:
    """The line of each `with` item around a line, and of each earlier `name = await ...`.

    A name is left out if a call between that line and this one releases or closes it.
    """
    function = code.function_around(place)
    nodes = sorted(ast.walk(function), key=lambda n: getattr(n, "lineno", 0)) if function else []
    blocks, awaited = [], {}
    for node in nodes:
        match node:
            case ast.With(items) | ast.AsyncWith(items) if holds(node, place.line):
                blocks += [item.context_expr.lineno for item in items]
            case ast.Assign([ast.Name() as name], ast.Await()) if node.lineno < place.line:
                awaited[name] = node.lineno
            case ast.Call(called) if node.lineno < place.line and may_be_method(called, _RELEASES):
                used = symbols(node)
                awaited = {
                    name: at for name, at in awaited.items() if used.isdisjoint(symbols(name))
                }
    return blocks, {name.id: line for name, line in awaited.items()}


def _contents(coroutine: object) -> list[Any]:
    """A frame's variables and stack. From Python 3.14 on, the stack has methods in two parts."""
    found = gc.get_referents(coroutine)
    for at, (function, owner) in enumerate(pairwise(found[:])):
        is_exit = (
            type(function) in (FunctionType, MethodDescriptorType) and function.__name__ in _EXITS
        )
        if is_exit and any(vars(c).get(function.__name__) is function for c in type(owner).__mro__):
            found[at] = MethodType(function, owner)
    return found


def _is_exit(obj: Any) -> bool:
    function = obj.__func__ if type(obj) is MethodType else obj
    is_method = type(obj) is MethodType or type(obj) is BuiltinMethodType
    return is_method and getattr(function, "__name__", "") in _EXITS


def _is_closed(obj: object) -> bool:
    fields = namespace(obj)
    return any(fields.get(name) is True for name in _CLOSED)
