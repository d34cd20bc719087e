"""`deadlock` among promises: the loop has nothing left to run, and the main line of work waits.

The main line is the script. If that has ended, it is each call that the script started after its
own last wait, or failing those each `then` that it set up.
A runner that idles in a loop is no part of it, nor is the loser of a race.
This module reads only a trace and a list of what is pending, whichever runtime gives them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from tracer.table.name_resolution import NameResolver
from tracer.table.wording import listed
from tracer.trace import events as ev
from tracer.trace.display import safe
from tracer.trace.header import Finding
from tracer.trace.index import Spot
from tracer.trace.model import Trace
from tracer.trace.values import Ref, TaskRef, Value


class Pending(NamedTuple):
    """A task that waits, or a promise that has not settled."""

    name: TaskRef | Ref
    """A promise that is in no step can have any number that no object has."""
    sources: Sequence[TaskRef | Ref] = ()
    """The pending things that it awaits, follows, adopts or combines."""
    resolver: Ref | None = None
    """The function that resolves it, if that is in the trace."""
    made: ev.Line | None = None
    is_top_level: bool = False
    """Whether it is a call or a `then` that the script itself began, after its own last wait."""
    is_given_up: bool = False
    """Whether all that wanted its result has gone on without it, as after a race."""
    is_awaited: bool = False
    """Whether an `await` or a `then` expects its result. A `catch` does not."""
    at: ev.Line | None = None
    """Where a task stands, for a trace that may have no lines."""


Holder = Callable[[Ref], str | bool]
"""Names the variable that holds a resolver, or else says whether anything holds it."""


def unsettled_finding(
    trace: Trace,
    pending: Iterable[Pending],
    idles: Callable[[Spot], bool],
    holder: Holder | None = None,
) -> Finding | None:
    """`idles` says whether a wait at a spot is in a loop that has no set number of passes.

    Without `holder`, resolvers are looked for among the trace's variables.
    """
    waits = _Waits(trace, pending, holder)
    roots = [root for root in waits.main_line() if not waits.is_runner(root, idles)]
    calls = [root for root in roots if type(root.name) is TaskRef]
    return waits.finding(calls or roots, idles) if roots else None


class _Waits:
    def __init__(self, trace: Trace, pending: Iterable[Pending], holder: Holder | None) -> None:
        self._holder = holder
        self._trace, self._index, self._state = trace, trace.index, trace.state_at(-1)
        self._pending = {each.name: each for each in pending}
        self._tasks: dict[Value, Spot] = {
            TaskRef(task.id): task.spot for task in self._state.tasks if task.status == "waiting"
        }

    def main_line(self) -> list[Pending]:
        if script := self._pending.get(TaskRef(ev.SCRIPT)):
            return [script]
        return [p for p in self._pending.values() if p.is_top_level and not p.is_given_up]

    def is_runner(self, root: Pending, idles: Callable[[Spot], bool]) -> bool:
        if root.is_awaited or root.name == TaskRef(ev.SCRIPT) or type(root.name) is Ref:
            return False
        ends = [root] if root.name in self._tasks else self._ends(root)
        return all(end.name in self._tasks and idles(self._spot(end)) for end in ends)

    def finding(self, roots: list[Pending], idles: Callable[[Spot], bool]) -> Finding:
        from tracer.findings.wording import some  # It is slow to import, and most runs are clean.

        chain = [*self._chain(roots)]
        # No promise links a queued job to its caller, so the stuck jobs are told beside it.
        names = self._tasks.keys() - {each.name for each in chain}
        others = (each for each in self._pending.values() if each.name in names)
        stuck = (each for each in others if not (each.is_given_up or idles(self._spot(each))))
        if not any(each.name in self._tasks for each in chain):
            chain[:0] = stuck
        elif any(not end.resolver for end in self._ends(chain[-1])):  # A library has the queue.
            chain += stuck
        groups: defaultdict[tuple[str, bool, type], list[Pending]] = defaultdict(list)
        for task in chain:
            groups[self._place(task), self._is_last(task), type(task.name)].append(task)
        last = next(filter(self._is_last, chain), chain[-1])
        spot = self._spot(last)
        verb = "waits" if len(roots) == 1 else "wait"
        message = f"the event loop has nothing left to run, and {self._names(roots)} still {verb}"
        evidence = some(groups.values(), self._words)
        path = self._trace.header.sources[spot.file].path
        return Finding("deadlock", path, spot.line or 1, message, (*evidence,), self._state.step)

    def _chain(self, roots: list[Pending]) -> Iterator[Pending]:
        """The tasks that the roots wait for, however indirectly, nearest first."""
        todo, seen = [*roots], {root.name for root in roots}
        for task in todo:
            yield task
            for end in self._ends(task):
                if end.name in self._tasks and end.name not in seen:
                    seen.add(end.name)
                    todo.append(end)

    def _ends(self, start: Pending) -> list[Pending]:
        """The waiting tasks, and the promises with no source, that lie just behind `start`."""
        todo, seen, ends = [*start.sources], set(), []
        for name in todo:
            if name not in seen and (each := self._pending.get(name)):
                seen.add(name)
                if name in self._tasks or not each.sources:
                    ends.append(each)
                else:
                    todo += each.sources
        return ends

    def _is_last(self, task: Pending) -> bool:
        return not any(end.name in self._tasks for end in self._ends(task))

    def _words(self, tasks: list[Pending]) -> str:
        ends = {end.name: end for task in tasks for end in self._ends(task)}.values()
        others = [end for end in ends if end.name in self._tasks]
        promises = [end for end in ends if end.name not in self._tasks]
        things = [self._names(others)] if others else []
        things += [self._promises(promises, self._spot(tasks[0]))] if promises else []
        words = f"{self._names(tasks)} {'waits' if len(tasks) == 1 else 'wait'}"
        return f"{words} at {self._place(tasks[0])} for {' and '.join(things) or 'a promise'}"

    def _promises(self, promises: list[Pending], spot: Spot) -> str:
        first = promises[0]
        words = "a promise" if len(promises) == 1 else f"{len(promises):,} promises"
        if first.made:
            words += f" made at {self._where(first.made)}"
        holder = self._holder_of(first.resolver, spot) if first.resolver else False
        if not holder:
            return f"{words}, which none of your code can resolve"
        whose = "its" if len(promises) == 1 else "the first's"
        if holder is True:
            return f"{words}; no variable in sight holds {whose} resolve function"
        return f"{words}; {whose} resolve function is in {holder}"

    def _holder_of(self, resolver: Ref, spot: Spot) -> str | bool:
        if self._holder:
            return self._holder(resolver)
        spots = (spot, *self._tasks.values())
        names = (
            NameResolver(self._trace, self._state.step, at).name_of(resolver.id) for at in spots
        )
        return next(filter(None, names), True)

    def _spot(self, task: Pending) -> Spot:
        """Where a task waits, or where it returned the promise that its own now waits for."""
        if task.at:
            return Spot(task.name.id, None, task.at.file, task.at.line, None)
        if task.name in self._tasks:
            return self._tasks[task.name]
        if type(task.name) is Ref:
            at = task.made or ev.Line(0, 1)
            return Spot(None, None, at.file, at.line, None)
        return self._index.spots[self._index.lives[task.name.id].steps[-1] - 1]

    def _place(self, task: Pending) -> str:
        return self._where(self._spot(task))

    def _where(self, spot: Spot | ev.Line) -> str:
        return f"{safe(self._trace.header.sources[spot.file].path)}:{spot.line or 1}"

    def _names(self, tasks: list[Pending]) -> str:
        names = self._trace.task_names
        if type(tasks[0].name) is Ref:
            return "a `then`" if len(tasks) == 1 else f"{len(tasks):,} `then`s"
        return listed([safe(names[task.name.id]) for task in tasks[:3]], len(tasks))
