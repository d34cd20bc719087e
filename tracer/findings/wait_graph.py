"""The wait-for graph. It finds the tasks that can never go on, whatever timers are left."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from graphlib import CycleError, TopologicalSorter

from tracer.findings.waiting import FOR_TASKS, Waiting
from tracer.recording.asyncio_adapter.objects import Holdable
from tracer.recording.asyncio_adapter.records import TaskRecord


def stuck_tasks(waiting: Waiting) -> list[TaskRecord]:
    """The tasks in or behind a cycle of waits, or behind a holder that has ended.

    Start from all that wait on other tasks, and strike out each that has a way forward.
    """
    timed = waiting.with_awaited([t.owner for t in waiting.timers if t.is_timeout and t.owner])
    candidates = [task for task in waiting.tasks if task.is_blocked and task not in timed]
    needs = _needs(waiting, candidates)
    needed_by = defaultdict(list)
    for node, others in needs.items():
        for other in others:
            needed_by[other].append(node)
    # How many of its needs must come free before a node does.
    left = {
        node: len(others) if isinstance(node, TaskRecord) and node.needs_all else 1
        for node, others in needs.items()
    }
    free = [node for node in needed_by if node not in needs and not _has_ended(node)]
    while free:
        for node in needed_by[free.pop()]:
            left[node] -= 1
            if left[node] == 0:
                free.append(node)
    return [task for task in candidates if left.get(task, 0) > 0]


def cycle_among(waiting: Waiting, tasks: Sequence[TaskRecord]) -> list[TaskRecord]:
    """Tasks of which each waits on the next, and the last on the first. Empty if there are none."""
    try:
        TopologicalSorter(_needs(waiting, tasks)).prepare()
    except CycleError as error:
        return [node for node in error.args[1][:0:-1] if isinstance(node, TaskRecord)]
    return []


def _needs(waiting: Waiting, tasks: Sequence[TaskRecord]) -> dict[Hashable, Sequence[Hashable]]:
    """The graph's edges. A lock is a node too, so that there are no more edges than waits."""
    needs: dict[Hashable, Sequence[Hashable]] = {}
    seen = set()
    # A library's timeout is a plain timer, which may cancel its task and all that it awaits.
    in_time = waiting.with_awaited([timer.owner for timer in waiting.timers if timer.owner])
    for task in tasks:
        shared = task.shared
        if held := waiting.exclusive(task):
            if task not in in_time:
                needs[task] = [held.key]
                needs.setdefault(held.key, waiting.holders(task))
        elif task.reason in FOR_TASKS and (children := waiting.awaited_by(task)):
            needs[task] = children
        elif isinstance(shared, Holdable) and not shared.passed_on:
            needs[task] = [shared]
            if shared not in seen:
                seen.add(shared)
                if (holders := waiting.holders(task)) and not shared.is_changing_hands:
                    needs[shared] = holders
    return needs


def _has_ended(node: Hashable) -> bool:
    return isinstance(node, TaskRecord) and node.outcome is not None
