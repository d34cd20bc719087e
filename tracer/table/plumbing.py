"""Finds a library's plumbing: the tasks, waits and cancellations that the program never sees."""

import re
from bisect import bisect_right

from msgspec import Struct

from tracer.table.callbacks import uses_asyncio
from tracer.table.name_resolution import NameResolver
from tracer.table.source import line_of, mentions
from tracer.trace import events as ev
from tracer.trace.caching import once_per_run
from tracer.trace.index import Index, Spot
from tracer.trace.model import Trace
from tracer.trace.values import Ref, TaskRef

_OUTSIDE = ("io", "thread", "turn")
_CREATORS = r"create_task|ensure_future|gather|wait_for|shield|as_completed|start_soon|asyncio\.run"


class Plumbing(Struct, frozen=True):
    """What the story leaves out. The empty one leaves out nothing."""

    tasks: frozenset[int] = frozenset()
    """The tasks that run none of the program's code, and that it did not ask for."""
    steps: frozenset[int] = frozenset()
    """The steps that create or cancel a task for a library's own ends, or deliver such a cancel."""


@once_per_run
def plumbing_of(index: Index) -> Plumbing:
    if not uses_asyncio(index):
        return Plumbing()
    tasks, steps = set[int](), set[int]()
    for task, life in index.lives.items():
        if life.scope is None and not _is_asked_for(index, task):
            tasks.add(task)
        if task in tasks or not index.spots[life.spawned].line:
            steps.add(life.spawned)
        for cancel in index.cancels.get(task, ()):
            resumed = next_run(index, task, cancel)
            if task in tasks or (resumed and _is_unnoticed(index, task, cancel, resumed)):
                steps.update((cancel, resumed or cancel))
    return Plumbing(frozenset(tasks), frozenset(steps))


def next_run(index: Index, task: int, step: int) -> int | None:
    """The step at which a task next begins to run."""
    life = index.lives[task]
    later = range(bisect_right(life.steps, step), len(life.steps))
    return next((life.steps[at] for at in later if life.statuses[at] == "running"), None)


def is_hosted(index: Index, task: int) -> bool:
    """Whether a task that is outside the program's code is a library's, which calls the program."""
    return index.lives[task].scope is not None and uses_asyncio(index)


def is_library_wait(trace: Trace, wait: ev.Wait, step: int, spot: Spot | None = None) -> bool:
    """Whether a wait is for the outside, or for nothing that the program has a name for."""
    if wait.reason in _OUTSIDE:
        return uses_asyncio(trace.index)
    if wait.on and isinstance(wait.on[0], str):
        return True
    hidden, resolver = plumbing_of(trace.index).tasks, NameResolver(trace, step, spot)
    return bool(wait.on) and all(
        (isinstance(each, TaskRef) and each.id in hidden)
        or (isinstance(each, Ref) and not resolver.name_of(each.id))
        for each in wait.on
    )


def _is_asked_for(index: Index, task: int) -> bool:
    """Whether the program's own line creates a task, as `create_task(queue.join())` does."""
    spawned = index.lives[task].spawned
    spawn = index.events[spawned]
    name = re.escape(spawn.name) if isinstance(spawn, ev.Spawn) else ""
    pattern = rf"(?:{name}|{_CREATORS})\("
    return task == ev.SCRIPT or mentions(index.header, index.spots[spawned], pattern)


def _is_unnoticed(index: Index, task: int, cancel: int, resumed: int) -> bool:
    """Whether a library both asks a task to stop and keeps the error from the program's code."""
    asker, request, spot = index.spots[cancel], index.events[cancel], index.spots[resumed]
    if (asker.line and asker.task != task) or (type(request) is ev.Cancel and request.reason):
        return False
    life = index.lives[task]
    if not spot.line:
        return life.scope is not None
    stopped = life.steps[min(bisect_right(life.steps, resumed), len(life.steps) - 1)]
    if index.spots[stopped] is spot and type(index.events[stopped]) is ev.Wait:
        return True
    if life.statuses[-1] == "cancelled":
        return False
    # The error shows if it leaves a call, enters a handler, or goes back to a `with` line.
    for step in range(resumed, stopped):
        if type(event := index.events[step]) is ev.Return and event.raised:
            return False
        if type(event) is ev.Line:
            is_handler = mentions(index.header, index.spots[step], r"except\b")
            follows_finally = line_of(index.header, event.file, event.line - 1) == "finally:"
            return event.line > spot.line and not is_handler and not follows_finally
    return True
