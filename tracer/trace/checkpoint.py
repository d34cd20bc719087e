"""Sums up the start of a run as a few steps that lead to the same state.

A long recording drops its oldest steps and puts these in their place, so it stays a whole trace.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple, replace

from tracer.trace import events as ev
from tracer.trace.header import MODULE, Function
from tracer.trace.replay import Content, apply_change, first_content
from tracer.trace.values import Group, Ref, TaskRef

_MOST_OUTPUT = 20_000_000
"""Bytes of the latest output that outlast their steps."""
_LONGEST_OUTPUT = 10_000
_MOST_FAILED = 100
_CHANGES = (ev.Set, ev.Delete, ev.Splice, ev.Clear, ev.Batch)


class _Frame(Struct, gc=False):
    scope: int
    line: ev.Line | None = None


class Checkpoint:
    """`functions` is the header's list, which may still be growing."""

    def __init__(self, functions: Sequence[Function]) -> None:
        self._functions = functions
        self._births: dict[int, ev.New | ev.Call] = {}
        self._changed: dict[int, Content] = {}
        self._unreturned: dict[int, _Frame] = {}
        self._stacks: defaultdict[int | None, list[_Frame]] = defaultdict(list)
        self._running: list[int | None] = [None]
        """What the tick runs, None for a callback, and then each task that started within it."""
        self._tick: ev.Enqueue | None = None
        self._jobs: dict[int, ev.Enqueue] = {}
        self._spawns: dict[int, ev.Spawn] = {}
        self._stops: dict[int, ev.Wait | ev.End] = {}
        self._clock: ev.Clock | None = None
        self._output: deque[ev.Output] = deque()
        self._output_size = 0

    def advance(self, events: Iterable[ev.Event]) -> None:
        """Take in the next steps. The commonest kinds come first, as this is a long run's cost."""
        stacks, jobs, stops, running = self._stacks, self._jobs, self._stops, self._running
        event: Any
        for event in events:
            kind = type(event)
            if kind is ev.Line:
                if stack := stacks.get(running[-1]):
                    stack[-1].line = event
            elif kind is ev.Enqueue:
                jobs[event.job] = event
            elif kind is ev.Tick:
                job = self._tick = jobs.pop(event.job)
                running[:] = (None,) if job.label else (job.task,)
            elif kind is ev.Wait or kind is ev.End:
                stops[event.task] = event
                if running[-1] == event.task:
                    running[-1:] = () if len(running) > 1 else (None,)
            elif kind in _CHANGES:
                self._change(event)
            else:
                self._other(event)

    def _change(self, change: ev.Change) -> None:
        target = change.target
        if (content := self._changed.get(target)) is None:
            if not (birth := self._births.get(target)):
                return
            content = self._changed[target] = first_content(birth, self._functions).copy()
        apply_change(content, change)

    def _other(self, event: ev.Event) -> None:
        if type(event) is ev.New:
            self._births[event.target] = event
        elif type(event) is ev.Call:
            self._births[event.scope] = event
            frame = self._unreturned[event.scope] = _Frame(event.scope)
            self._stacks[self._running[-1]].append(frame)
        elif type(event) is ev.Return or type(event) is ev.Yield:
            stack = self._stacks[self._running[-1]]
            depths = (at for at in reversed(range(len(stack))) if stack[at].scope == event.scope)
            del stack[next(depths, len(stack)) :]
            if type(event) is ev.Return:
                self._unreturned.pop(event.scope, None)
        elif type(event) is ev.Resume:
            if resumed := self._unreturned.get(event.scope):
                self._stacks[self._running[-1]].append(resumed)
        elif type(event) is ev.Spawn:
            self._spawns[event.task] = event
        elif type(event) is ev.Run:
            self._running.append(event.task)
        elif type(event) is ev.Drop:
            self._jobs.pop(event.job, None)
        elif type(event) is ev.Clock:
            self._clock = event
        elif type(event) is ev.Output:
            self._print(event)

    def _print(self, output: ev.Output) -> None:
        kept = self._output
        if kept and kept[-1].stderr == output.stderr and len(kept[-1].text) < _LONGEST_OUTPUT:
            self._output_size -= _size(kept[-1].text)
            output = replace(output, text=kept.pop().text + output.text)
        self._output_size += _size(output.text)
        kept.append(output)
        while self._output_size > _MOST_OUTPUT:
            self._output_size -= _size(kept.popleft().text)

    def prune(self, targets: Iterable[int], steps: Iterable[ev.Event] = ()) -> None:
        """Forget the objects, scopes and ended tasks that nothing leads to.

        `targets` and `steps` stand for the future: what they name may be used again.
        """
        waits = {task: stop for task, stop in self._stops.items() if type(stop) is ev.Wait}
        modules = (scope for scope in self._births if self._is_module(scope))
        tasks = {task for task in self._spawns if task in waits or task not in self._stops}
        failed = [task for task, stop in self._stops.items() if _is_failure(stop)]
        todo: list[Any] = [*map(TaskRef, failed[:_MOST_FAILED])]  # A finding may name them.
        todo += [*map(Ref, chain(targets, modules, self._unreturned))]
        todo += (*waits.values(), *self._jobs.values(), self._tick, *steps)
        reached = set()
        while todo:
            kind = type(value := todo.pop())
            if kind is Ref:
                if value.id not in reached and (birth := self._births.get(value.id)):
                    reached.add(value.id)
                    content = self._changed.get(value.id)
                    if type(birth) is ev.New:
                        todo.append(birth.items if content is None else content)
                    else:
                        todo += (content, birth)
            elif kind is TaskRef:
                if value.id not in tasks:
                    tasks.add(value.id)
                    todo.append(self._stops.get(value.id))
            elif kind is list or kind is tuple or kind is dict:
                parts = chain(value, value.values()) if kind is dict else value
                todo += [part for part in parts if type(part) not in _SCALARS]
            elif kind is Group:
                todo.append(value.items)
            elif value is not None and kind is not ev.Line:
                todo += _mentions(value)
        self._births = {key: birth for key, birth in self._births.items() if key in reached}
        self._changed = {key: held for key, held in self._changed.items() if key in reached}
        self._spawns = {task: spawn for task, spawn in self._spawns.items() if task in tasks}
        self._stops = {task: stop for task, stop in self._stops.items() if task in tasks}
        stacks = ((task, stack) for task, stack in self._stacks.items() if stack)
        self._stacks = defaultdict(list, stacks)

    def _is_module(self, target: int) -> bool:
        birth = self._births[target]
        return type(birth) is ev.Call and self._functions[birth.function].name == MODULE

    def steps(self) -> Iterator[ev.Event]:
        """Each call is begun and set aside, oldest first, and then resumed by its own task."""
        yield from filter(None, [self._clock])
        yield from self._output
        yield from self._spawns.values()
        # A task is named after its outermost call, so that one is made by the task itself.
        owners = {stack[0].scope: task for task, stack in self._stacks.items() if stack}
        for target, birth in self._births.items():
            if type(birth) is ev.New:
                content = self._changed.get(target)
                yield birth if content is None else replace(birth, items=_items(birth, content))
            elif (task := owners.get(target)) is None:
                yield from self._scope(target)
            else:
                yield from (ev.Run(task), *self._scope(target), ev.Wait(task, "turn", ()))
        for task, stop in self._stops.items():
            if task not in self._running:
                yield from (*self._entered(task), stop)
        first, *nested = self._running
        if first is not None:
            yield from (*self._entered(first), ev.Wait(first, "turn", ()))
        if tick := self._tick:
            is_over = first is None and not tick.label
            yield from () if is_over else (tick, ev.Tick(tick.job))
        if first is None:
            yield from self._resumed(None)
        for inner in nested:
            yield from self._entered(inner) if inner is not None else ()
        yield from self._jobs.values()

    def _scope(self, scope: int) -> Iterator[ev.Event]:
        call: Any = self._births[scope]
        yield call
        if isinstance(variables := self._changed.get(scope), dict):
            given = first_content(call, self._functions)
            yield from (ev.Delete(scope, name) for name in given if name not in variables)
            yield from (ev.Set(scope, name, value) for name, value in variables.items())
        if frame := self._unreturned.get(scope):
            yield from filter(None, [frame.line, ev.Yield(scope)])
        else:
            yield ev.Return(scope, None, False)

    def _entered(self, task: int) -> Iterator[ev.Event]:
        yield ev.Run(task)
        yield from self._resumed(task)

    def _resumed(self, task: int | None) -> Iterator[ev.Event]:
        frames = self._stacks.get(task, ())
        return (ev.Resume(frame.scope) for frame in frames if frame.scope in self._unreturned)


_SCALARS = frozenset({int, str, float, bool, type(None)})


def _size(text: str) -> int:
    """One wide character makes Python keep all of a text in up to four bytes a character."""
    return len(text) if text.isascii() else 4 * len(text)


def _is_failure(stop: ev.Wait | ev.End) -> bool:
    return type(stop) is ev.End and stop.outcome == "raised"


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
