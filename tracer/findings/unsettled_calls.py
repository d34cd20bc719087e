"""Lists the pending promises of `tracer.js` for the rule in `unsettled`.

It reads the program's live objects, since a run that is not recorded has no lines or variables.
"""

from __future__ import annotations

import ast
import gc
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from types import FunctionType, MethodType
from typing import Any

from tracer.classes import module_of
from tracer.findings.background_loops import in_background_loop
from tracer.findings.name_resolution import spelling
from tracer.findings.run import RunView
from tracer.findings.source import Code, code_of
from tracer.findings.unsettled import Pending, unsettled_finding
from tracer.js.async_calls import AsyncCall
from tracer.js.combinations import Arrival, Combination
from tracer.js.promise import Promise, settles
from tracer.js.reactions import Reaction
from tracer.js.realm import Realm
from tracer.loop.await_chain import frames_of
from tracer.loop.spins.introspection import attributes_of, variables_of
from tracer.loop.spins.origin import Origin, origin_of
from tracer.object_graph import reachable
from tracer.recording.places import Place
from tracer.trace.display import safe
from tracer.trace.events import Line
from tracer.trace.header import Finding
from tracer.trace.values import Ref, TaskRef

_MOST_SEARCHED = 50_000


def promise_deadlock(run: RunView, realm: Realm) -> Finding | None:
    """The finding for a realm whose loop has just run out of work, if its main line waits."""
    graph = _Graph(run)
    calls = [*realm.calls, *realm.adopting.values()]
    pending = [*graph.pending([call.promise for call in calls])]
    return unsettled_finding(
        run.trace(), pending, lambda at: (at.file, at.line) in graph.idle_lines, graph.holder
    )


class _Graph:
    def __init__(self, run: RunView) -> None:
        self.idle_lines: set[tuple[int, int]] = set()
        self._run, self._code = run, code_of(run.sources)
        self._names: dict[int, TaskRef | Ref] = {}
        self._promises: dict[TaskRef | Ref, Promise[Any]] = {}
        self._todo: list[Promise[Any]] = []

    def pending(self, roots: list[Promise[Any]]) -> Iterator[Pending]:
        """Describe these promises, and each pending one that they depend on."""
        for root in roots:
            self._name(root)
        for promise in self._todo:
            name, waiters = self._name(promise), promise._reactions
            call = promise.source if isinstance(promise.source, AsyncCall) else None
            yield Pending(
                name,
                [self._name(each) for each in _sources(promise) if each.state == "pending"],
                resolver=name if type(name) is Ref else None,
                made=self._line(promise.made and self._run.places.at(*promise.made)),
                is_top_level=bool(call and call.is_top_level),
                is_given_up=_is_given_up(promise),
                is_awaited=any(map(_expects_result, waiters)),
                at=self._position(call) if call else None,
            )

    def holder(self, name: Ref) -> str | bool:
        """The variable that holds a promise's `resolve`, or else whether anything holds it."""
        promise = self._promises[name]
        paths: dict[int, str] = {}

        def named(parts: Iterable[tuple[str, object]]) -> Iterator[object]:
            for path, part in islice(parts, _MOST_SEARCHED // 10):
                paths.setdefault(id(part), path)
                yield part

        held = reachable(named(self._variables()), lambda obj: named(_parts(paths[id(obj)], obj)))
        for value in islice(held, _MOST_SEARCHED):
            if _is_resolve(value, promise):
                return safe(paths[id(value)])
        return any(_is_resolve(each, promise) for each in gc.get_objects())

    def _name(self, promise: Promise[Any]) -> TaskRef | Ref:
        if id(promise) not in self._names:
            call = promise.source
            task = self._run.value(promise) if isinstance(call, AsyncCall) else None
            name = task if type(task) is TaskRef else Ref(-1 - len(self._names))
            self._names[id(promise)], self._promises[name] = name, promise
            self._todo.append(promise)
        return self._names[id(promise)]

    def _position(self, call: AsyncCall) -> Line | None:
        """Where a call waits, or where it has returned the promise that its own waits for."""
        if call.awaited:
            places = self._run.places.of_coroutine(call.coroutine)
            line = self._line(places[-1] if places else None)
            if line and any(_idles(self._code, place) for place in places):
                self.idle_lines.add((line.file, line.line))
            return line
        if not (start := self._run.places.of_code(call.coroutine.cr_code)):
            return None
        function = self._code.file_of(start).function_at(start.line)
        returns = (n.lineno for n in ast.walk(function or ast.Pass()) if isinstance(n, ast.Return))
        return self._line(Place(start.source, max(returns, default=start.line), ""))

    def _line(self, place: Place | None) -> Line | None:
        return Line(self._run.sources.index(place.source), place.line) if place else None

    def _variables(self) -> Iterator[tuple[str, object]]:
        """The variables of the waiting calls, the latest first, and then their modules'."""
        calls = (p.source for p in reversed(self._todo) if isinstance(p.source, AsyncCall))
        frames = [f for call in calls for f in frames_of(call.coroutine)]
        frames = [frame for frame in frames if frame.f_code.co_filename in self._run.files]
        modules = {id(frame.f_globals): frame.f_globals for frame in frames}
        for scope in (*map(variables_of, frames), *modules.values()):
            yield from ((name, value) for name, value in scope.items() if name.isidentifier())


def _is_resolve(function: Any, promise: Promise[Any]) -> bool:
    return settles(function) is promise and function.__name__ == "resolve"


def _sources(promise: Promise[Any]) -> list[Promise[Any]]:
    if promise.follows is not None:
        return [promise.follows]
    if isinstance(source := promise.source, Combination):
        return [each for each in source.inputs if isinstance(each, Promise)]
    return [source.awaited] if isinstance(source, AsyncCall) and source.awaited else []


def _is_given_up(promise: Promise[Any]) -> bool:
    """Whether a promise and all that is chained to it lead only to settled combinations."""

    def chained(each: Promise[Any]) -> Iterator[object]:
        reactions = (waiter for waiter in each._reactions if isinstance(waiter, Reaction))
        return (r.derived for r in reactions if isinstance(r.derived, Promise))

    chain = reachable([promise], chained)
    ends = [end for each in chain for end in each._reactions or [None] if type(end) is not Reaction]
    is_over = (isinstance(e, Arrival) and e.combination.promise.state != "pending" for e in ends)
    return bool(ends) and all(is_over)


def _expects_result(waiter: object) -> bool:
    return not (isinstance(waiter, Reaction) and waiter.kind in ("catch", "finally"))


def _idles(code: Code, place: Place) -> bool:
    """Whether a wait is a runner's: in a loop, or a recursion, with no set number of passes."""
    if in_background_loop(code, place):
        return True
    for loop in code.loops_around(place):
        test = loop.test if isinstance(loop, ast.While) else None
        if isinstance(loop, ast.AsyncFor) or isinstance(test, ast.Constant | ast.UnaryOp):
            return True
        if test and any(isinstance(node, ast.Await) for node in ast.walk(test)):
            return True
    if not isinstance(function := code.function_around(place), ast.AsyncFunctionDef):
        return False
    calls = (node for node in ast.walk(function.body[-1]) if isinstance(node, ast.Call))
    return any(spelling(call.func) == function.name for call in calls)


def _parts(path: str, value: Any) -> Iterator[tuple[str, object]]:
    """What an object holds, each with the expression for it. None of the user's code is run."""
    kind = type(value)
    if issubclass(kind, dict):
        for key, item in dict.items(value):
            yield f"{path}[{key!r}]" if type(key) in (str, int) else path, item
    for base in (list, tuple, deque, set):
        if issubclass(kind, base):
            for at, item in enumerate(base.__iter__(value)):
                yield path if base is set else f"{path}[{at}]", item
    if kind is MethodType:
        yield path, value.__self__
    elif kind is FunctionType and not settles(value):
        for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
            with suppress(ValueError):  # Not bound yet.
                yield name, cell.cell_contents
    elif not issubclass(kind, type) and origin_of(module_of(kind)) is Origin.USER:
        yield from ((f"{path}.{name}", item) for name, item in attributes_of(value).items())
