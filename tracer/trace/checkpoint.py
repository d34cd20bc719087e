"""Sums up the start of a run as a few steps that lead to the same state.

A long recording drops its oldest steps and puts these in their place, so it stays a whole trace.
"""

from collections import defaultdict, deque
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import chain, groupby, islice
from operator import attrgetter, itemgetter
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import astuple, replace

from tracer.trace import events as ev
from tracer.trace.events import CHANGES, Call, End, Enqueue, Line, Return, Tick, Wait, Yield
from tracer.trace.header import MODULE, Function
from tracer.trace.replay import Content, apply_change, first_content
from tracer.trace.values import Group, Ref, TaskRef, size_in_memory

_MOST_OUTPUT = 20_000_000
"""Bytes of the latest output that outlast their steps."""
_LONGEST_OUTPUT = 10_000
_MOST_FAILED = 100

T = TypeVar("T")


class _Frame(Struct, gc=False):
    scope: int
    line: Line | None = None


class Checkpoint:
    """`functions` is the header's list, which may still be growing."""

    def __init__(self, functions: Sequence[Function]) -> None:
        self._functions = functions
        self._births: dict[int, ev.New | Call] = {}
        self._changed: dict[int, Content] = {}
        self._changes: defaultdict[int, list[ev.Change]] = defaultdict(list)
        """Those that are not yet in `_changed`."""
        self._unreturned: dict[int, _Frame] = {}
        self._stacks: defaultdict[int | None, list[_Frame]] = defaultdict(list)
        self._running: list[int | None] = [None]
        """What the tick runs, None for a callback, and then each task that started within it."""
        self._tick: Enqueue | None = None
        self._jobs: dict[int, Enqueue] = {}
        self._spawns: dict[int, ev.Spawn] = {}
        self._stops: dict[int, Wait | End] = {}
        self._clock: ev.Clock | None = None
        self._output: deque[ev.Output] = deque()
        self._output_size = 0

    def advance(self, events: Iterable[ev.Event]) -> None:
        """Take in the next steps. This is a long run's cost, so the common kinds call nothing."""
        stacks, jobs, stops, running = self._stacks, self._jobs, self._stops, self._running
        births, changes, unreturned = self._births, self._changes, self._unreturned
        stack, printed = stacks.get(running[-1]), []
        event: Any
        for event in events:
            kind = type(event)
            if kind is Line:
                if stack:
                    stack[-1].line = event
            elif kind is Enqueue:
                jobs[event.job] = event
            elif kind is Tick:
                job = self._tick = jobs.pop(event.job)
                running = [None if job.label else job.task]
                stack = stacks.get(running[0])
            elif kind is Wait or kind is End:
                stops[event.task] = event
                if running[-1] == event.task:
                    running = running[:-1] or [None]
                    stack = stacks.get(running[-1])
            elif kind in CHANGES:
                changes[event.target].append(event)
            elif kind is Call:
                births[event.scope], stack = event, stacks[running[-1]]
                stack.append(frame := _Frame(event.scope))
                unreturned[event.scope] = frame
            elif kind is Return or kind is Yield:
                if stack and stack[-1].scope == event.scope:
                    stack.pop()
                elif stack:
                    depths = (at for at, frame in enumerate(stack) if frame.scope == event.scope)
                    del stack[max(depths, default=len(stack)) :]
                if kind is Return:
                    unreturned.pop(event.scope, None)
            elif kind is ev.New:
                births[event.target] = event
            elif kind is ev.Spawn:
                self._spawns[event.task] = event
            elif kind is ev.Clock:
                self._clock = event
            elif kind is ev.Output:
                printed.append(event)
            elif kind is ev.Resume and event.scope in unreturned:
                (stack := stacks[running[-1]]).append(unreturned[event.scope])
            elif kind is ev.Run:
                running.append(event.task)
                stack = stacks.get(event.task)
            elif kind is ev.Drop:
                jobs.pop(event.job, None)
        self._running = running
        for is_stderr, outputs in groupby(printed, attrgetter("stderr")):
            self._print("".join(map(attrgetter("text"), outputs)), is_stderr)

    def _content(self, target: int) -> Content | None:
        """None if it is as it began. Changes wait until now, as most objects die first."""
        content = self._changed.get(target)
        if changes := self._changes.pop(target, None):
            if content is None:
                content = first_content(self._births[target], self._functions)
                self._changed[target] = content
            for change in changes:
                apply_change(content, change)
        return content

    def _print(self, text: str, is_stderr: bool) -> None:
        kept = self._output
        if kept and kept[-1].stderr == is_stderr:
            self._output_size -= size_in_memory(kept[-1].text)
            text = kept.pop().text + text
        for start in range(0, len(text), _LONGEST_OUTPUT):
            kept.append(ev.Output(text[start : start + _LONGEST_OUTPUT], is_stderr))
            self._output_size += size_in_memory(kept[-1].text)
        while self._output_size > _MOST_OUTPUT:
            self._output_size -= size_in_memory(kept.popleft().text)

    def prune(self, targets: Iterable[int], steps: Iterable[ev.Event] = ()) -> None:
        """Forget the objects, scopes and ended tasks that nothing leads to.

        `targets` and `steps` stand for the future: what they name may be used again.
        """
        births, stops = self._births, self._stops
        ended = {task: stop for task, stop in stops.items() if type(stop) is End}
        failed = (task for task, stop in ended.items() if stop.outcome == "raised")
        modules = (scope for scope, birth in births.items() if self._is_module(birth))
        roots = chain(
            map(TaskRef, [*islice(failed, _MOST_FAILED)]),  # A finding may name them.
            map(Ref, chain(targets, [*modules], self._unreturned)),
            (stop.on for stop in stops.values() if type(stop) is Wait),
            self._jobs.values(),
            [self._tick, *steps],
        )
        unreached, todo = set(births), list[Any]()
        for root in roots:
            todo.append(root)
            while todo:
                kind = type(value := todo.pop())
                if kind is Ref:
                    if value.id in unreached:
                        unreached.remove(value.id)
                        todo += self._parts(value.id)
                elif kind is TaskRef:
                    if end := ended.pop(value.id, None):
                        todo.append(end.value)
                elif kind is tuple or kind is Group:
                    todo += _compound(value if kind is tuple else value.items)
                elif kind not in _SCALARS and kind is not Line:
                    todo += _mentions(value)
        self._changes.clear()
        self._births, self._changed = (
            _without(births, unreached),
            _without(self._changed, unreached),
        )
        self._spawns, self._stops = _without(self._spawns, ended), _without(stops, ended)
        self._stacks = defaultdict(list, filter(itemgetter(1), self._stacks.items()))

    def _parts(self, target: int) -> list[Any]:
        """The values through which an object or a scope may lead to others."""
        birth, content = self._births[target], self._content(target)
        values: list[Iterable[Any]] = []
        if content is not None:
            values += (content, content.values()) if isinstance(content, dict) else (content,)
        if type(birth) is Call:
            values += birth.args, () if birth.outer is None else (Ref(birth.outer),)
        elif content is None and type(birth) is ev.New:
            values.append(birth.items)
        return _compound(chain(*values))

    def _is_module(self, birth: ev.New | Call) -> bool:
        return type(birth) is Call and self._functions[birth.function].name == MODULE

    def steps(self) -> Iterator[ev.Event]:
        """Each call is begun and set aside, oldest first, and then resumed by its own task."""
        yield from filter(None, [self._clock])
        yield from self._output
        yield from self._spawns.values()
        # A task is named after its outermost call, so that one is made by the task itself.
        owners = {stack[0].scope: task for task, stack in self._stacks.items() if stack}
        for target, birth in self._births.items():
            if type(birth) is ev.New:
                content = self._content(target)
                yield birth if content is None else replace(birth, items=_items(birth, content))
            elif (task := owners.get(target)) is None:
                yield from self._scope(target)
            else:
                yield from (ev.Run(task), *self._scope(target), Wait(task, "turn", ()))
        for task, stop in self._stops.items():
            if task not in self._running:
                yield from (*self._entered(task), stop)
        first, *nested = self._running
        if first is not None:
            yield from (*self._entered(first), Wait(first, "turn", ()))
        if tick := self._tick:
            is_over = first is None and not tick.label
            yield from () if is_over else (tick, Tick(tick.job))
        if first is None:
            yield from self._resumed(None)
        for inner in nested:
            yield from self._entered(inner) if inner is not None else ()
        yield from self._jobs.values()

    def _scope(self, scope: int) -> Iterator[ev.Event]:
        call: Any = self._births[scope]
        yield call
        if isinstance(variables := self._content(scope), dict):
            given = first_content(call, self._functions)
            yield from (ev.Delete(scope, name) for name in given if name not in variables)
            yield from (ev.Set(scope, name, value) for name, value in variables.items())
        if frame := self._unreturned.get(scope):
            yield from filter(None, [frame.line, Yield(scope)])
        else:
            yield Return(scope, None, False)

    def _entered(self, task: int) -> Iterator[ev.Event]:
        yield ev.Run(task)
        yield from self._resumed(task)

    def _resumed(self, task: int | None) -> Iterator[ev.Event]:
        frames = self._stacks.get(task, ())
        return (ev.Resume(frame.scope) for frame in frames if frame.scope in self._unreturned)


_SCALARS = frozenset({int, str, float, bool, type(None)})
_COMPOUND = frozenset({Ref, TaskRef, Group, tuple, ev.Set, ev.Delete, ev.Splice})
"""What can name an object or a task, among the parts of a value or of a `Batch`."""


def _compound(values: Iterable[Any]) -> list[Any]:
    return [value for value in values if type(value) in _COMPOUND]


def _without(table: dict[int, T], gone: Container[int]) -> dict[int, T]:
    return {key: value for key, value in table.items() if key not in gone} if gone else table


def _mentions(step: Any) -> Iterator[object]:
    """A step's values, and the objects, scopes and tasks that it names by their numbers."""
    for field, value in zip(step.__struct_fields__, astuple(step), strict=True):
        if type(value) is int and field in ("target", "scope", "outer"):
            yield Ref(value)
        elif type(value) is int and field == "task":
            yield TaskRef(value)
        elif type(value) not in _SCALARS:
            yield value


def _items(birth: ev.New, content: Content) -> tuple[Any, ...]:
    if isinstance(content, list) or birth.shape == "set":
        return tuple(content)
    return tuple(chain.from_iterable(content.items()))
