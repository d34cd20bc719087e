"""Proves that a run only repeats itself, and says what kind of spin that is.

Two passes with the same steps leave the recorded state the same. The rest of the proof is that no
other state takes part: the agent has seen none, and each call goes to traced code or is harmless.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from msgspec.structs import astuple
from tree_sitter import Node

from tracer.findings.spins.cycle import Cycle, without_numbers
from tracer.node.modules import Modules
from tracer.node.outline import can_end
from tracer.table.name_resolution import NameResolver
from tracer.trace import events as ev
from tracer.trace.header import Finding
from tracer.trace.languages.javascript_syntax import FUNCTIONS, text_of
from tracer.trace.model import Trace
from tracer.trace.values import Ref, Tagged, TaskRef

WINDOW = 1_500
"""The steps that must repeat. The agent counts a job as unseen state once it is 1,000 steps old."""

_QUEUEING = {"resolve", "reject", "setTimeout", "setImmediate", "clearTimeout", "queueMicrotask"}
_HARMLESS = {
    *("Promise", "console", "Math", "JSON", "Array", "Object", "Number", "String", "Boolean"),
    *("Error", "Map", "Set", "process.nextTick", "process.stdout.write", *_QUEUEING),
}
_NUMBERED = {"scope": Ref, "target": Ref, "outer": Ref, "task": TaskRef, "job": int}


class Spins:
    def __init__(self, modules: Modules, trace: Callable[[], Trace]) -> None:
        self._modules, self._trace = modules, trace
        self._verdicts: dict[frozenset[ev.Line], bool] = {}

    def proven(self, events: Sequence[ev.Event]) -> Cycle | None:
        """The cycle that the last steps repeat, if they are bound to."""
        cycle = Cycle.at_end_of(events, WINDOW, without_numbers)
        if not (cycle and cycle.lines and _restores_containers(cycle.steps)):
            return None
        passes = [*_relative(events[-WINDOW:])][-2 * len(cycle) :]
        if passes[: len(cycle)] != passes[len(cycle) :]:
            return None
        if (lines := frozenset(cycle.lines)) not in self._verdicts:
            self._verdicts[lines] = self._hides_nothing(self._trace(), cycle)
        return cycle if self._verdicts[lines] else None

    def finding(self, cycle: Cycle) -> Finding:
        from tracer.findings.spins.wording import Repetition

        trace = self._trace()
        spin, place = Repetition(trace, cycle), self._place(trace, cycle)
        turns = sum(queue in ("timers", "immediates") for queue in _queues(cycle)) * spin.passes
        if not turns:
            return spin.finding("starvation", place, *spin.starvation(not cycle.has(ev.Tick)))
        if not cycle.has(ev.Clock):
            return spin.finding("busy-wait", place, *spin.busy_wait(turns))
        loops = self._modules.outline(place.file).loops(place.line)
        if any(map(can_end, loops)) if loops else self._has_a_choice(cycle):
            return spin.finding("busy-wait", place, *spin.poll_on_timer(turns))
        return spin.finding("limit", place, *spin.heartbeat())

    def _place(self, trace: Trace, cycle: Cycle) -> ev.Line:
        """The header of the oldest call's outermost loop, or else that call's first line."""
        lines = [*_lines(trace, cycle)]
        loops = [each for each in lines if self._loops(each[1])]
        spots = trace.index.spots
        return min(loops or lines, key=lambda each: (spots[each[0]].scope, each[1].line))[1]

    def _loops(self, line: ev.Line) -> list[Node]:
        return self._modules.outline(line.file).loops(line.line)

    def _has_a_choice(self, cycle: Cycle) -> bool:
        return any(self._modules.outline(each.file).chooses(each.line) for each in cycle.lines)

    def _hides_nothing(self, trace: Trace, cycle: Cycle) -> bool:
        functions, index = trace.header.functions, trace.index
        called = {functions[step.function].name for step in cycle.steps if type(step) is ev.Call}
        lines = [*_lines(trace, cycle)]
        if any(type(s) is ev.Yield or getattr(s, "reason", "") == "yield" for s in cycle.steps):
            return False  # Whoever takes from a generator may be counting.
        if any(loop.type == "for_in_statement" for _, line in lines for loop in self._loops(line)):
            return False
        if not cycle.has(ev.Tick) and not any(
            self._loops(line) and index.births[index.spots[step].scope or 0] < len(trace) - WINDOW
            for step, line in lines
        ):
            return False  # The loop is a built-in's, as in `forEach`.
        return all(
            self._is_harmless(callee, trace, NameResolver(trace, step), line.file, called)
            for step, line in lines
            for callee in self._modules.outline(line.file).callees(line.line)
        )

    def _is_harmless(
        self, callee: Node, trace: Trace, sight: NameResolver, file: int, called: set[str]
    ) -> bool:
        path = text_of(callee).replace("?.", ".")
        receiver, _, name = path.rpartition(".")
        if callee.type in FUNCTIONS or name in called or name in ("then", "catch", "finally"):
            return True
        if not sight.find(root := path.partition(".")[0]):
            return bool({root, path} & {*_HARMLESS, *self._modules.outline(file).timer_imports()})

        def birth(path: str) -> ev.New | None:
            found = sight.find(path)
            return trace.index.object_of(sight.fields(found[0])[found[1]]) if found else None

        if function := birth(path):
            return function.type.partition(" ")[2] in called | _QUEUEING
        container = birth(receiver) if receiver else None
        return container is not None and container.type in ("Array", "Map", "Set")


def _lines(trace: Trace, cycle: Cycle) -> Iterator[tuple[int, ev.Line]]:
    steps = enumerate(cycle.steps, len(trace) - len(cycle))
    return ((step, event) for step, event in steps if type(event) is ev.Line)


def _queues(cycle: Cycle) -> list[str]:
    return [step.queue for step in cycle.steps if type(step) is ev.Enqueue]


def _restores_containers(steps: Sequence[ev.Event]) -> bool:
    """Whether each list gets back what it loses, at the same place, and no map gains a key."""
    growth: Counter[tuple[int, int]] = Counter()
    made = {step.target for step in steps if type(step) is ev.New}
    for step in steps:
        for edit in step.edits if type(step) is ev.Batch else [step]:
            if type(edit) is ev.Splice and edit.target not in made:
                growth[edit.target, edit.start] += len(edit.items) - edit.removed
            elif type(edit) is ev.Set and isinstance(edit.key, Ref | TaskRef):
                return False
    return not any(growth.values())


def _relative(events: Sequence[ev.Event]) -> Iterator[object]:
    """The steps, with each object, task and job that is born in them known by its age."""
    births: dict[tuple[type, int], int] = {}
    now: int | None = None

    def aged(kind: type, number: int | None) -> object:
        return (kind, step - births[kind, number]) if (kind, number) in births else number  # type: ignore[index]

    def plain(part: Any, name: str = "") -> object:
        if isinstance(part, Ref | TaskRef):
            return aged(type(part), part.id)
        if isinstance(part, Tagged):
            return type(part), *map(plain, astuple(part), part.__struct_fields__)
        if isinstance(part, list | tuple):
            return [plain(item) for item in part]
        if name in ("due", "now") and part is not None and now is not None:
            return part - now
        return aged(_NUMBERED[name], part) if name in _NUMBERED else (type(part), part)

    for step, event in enumerate(events):
        match event:
            case ev.New(number) | ev.Call(number):
                births[Ref, number] = step
            case ev.Spawn(number):
                births[TaskRef, number] = step
            case ev.Enqueue(number):
                births[int, number] = step
        yield plain(event)
        now = event.now if type(event) is ev.Clock else now
