"""Writes the steps of other threads into the journal, each thread's as a task of its own.

Such a step goes in between a `Run` and a `Wait` of its task, in one operation on the list. So it
can land anywhere among the steps of the scheduler's thread, and none of those changes its owner.
"""

import threading
from collections.abc import Callable
from itertools import count
from typing import Any

from tracer.loop.scheduler import MILLISECOND, Scheduler
from tracer.recording.journal import Journal
from tracer.trace import events as ev

_CLOCK_GRAIN = 10 * MILLISECOND


class _Thread(threading.local):
    task: int | None = None
    outermost: int | None = None
    """The scope of the call that the task stands for."""
    closer: ev.Event | None = None
    """The step that this thread added last. More can go before it while it is the latest."""


class ThreadSteps:
    """A thread is one task from its outermost call of the user's code until that call ends.

    `name_of` gives the function of a `Call` or a `Resume`. `trim` keeps the recording to its size.
    """

    def __init__(
        self,
        journal: Journal,
        scheduler: Scheduler,
        name_of: Callable[[ev.Call | ev.Resume], str],
        trim: Callable[[], None],
    ) -> None:
        self._journal, self._events, self._scheduler = journal, journal.events, scheduler
        self._name_of, self._trim = name_of, trim
        self._home, self._own = threading.get_ident(), _Thread()
        # A series of their own, so that asyncio's tasks have the same numbers in an unrecorded run.
        self._numbers = count(-1, -1)
        self._now = 0

    def tell_time(self, now: int) -> None:
        """Add a `Clock` step, unless a thread has told a later time."""
        step = ev.Clock(now)
        if now >= self._now:  # No call comes between the test and the change, so no thread can.
            self._now = now
            self._events.append(step)

    def add(self, step: Any) -> None:
        """Add a step on behalf of whichever thread calls this."""
        own, events, kind = self._own, self._events, type(step)
        if threading.get_ident() == self._home or (kind is ev.New and own.task is None):
            events.append(step)
            return
        if self._journal.closed:
            return
        if (now := self._scheduler.present()) > self._now + _CLOCK_GRAIN:
            self.tell_time(now - now % MILLISECOND)
        if own.task is None:
            self._begin(step)
        elif (kind is ev.Return or kind is ev.Yield) and step.scope == own.outermost:
            outcome: ev.Outcome = "raised" if getattr(step, "raised", False) else "returned"
            self._go_on(step, ev.End(own.task, outcome, getattr(step, "value", None)))
            own.task = own.closer = None
        else:
            self._go_on(step, ev.Wait(own.task, ev.PREEMPTED, ()))
        if len(events) >= self._journal.next_check:
            self._trim()

    def replace_latest(self, old: ev.Event, new: ev.Event) -> bool:
        """Put `new` in the place of a step of this thread's, if nothing has happened since."""
        events, closer = self._events, self._own.closer
        at = -2 if events[-1] is closer else -1
        if is_latest := events[at] is old:
            events[at] = new
        return is_latest

    def _begin(self, step: Any) -> None:
        own, events = self._own, self._events
        is_call = type(step) is ev.Call or type(step) is ev.Resume
        if not is_call and events[-1] is own.closer:
            events[-1:-1] = (step,)
            return
        task = next(self._numbers)
        if is_call:
            own.task, own.outermost = task, step.scope
            name, own.closer = self._name_of(step), ev.Wait(task, ev.PREEMPTED, ())
        else:  # Such as a library's thread that prints.
            name, own.closer = "thread", ev.End(task, "returned", None)
        events += ev.Spawn(task, name), ev.Run(task), step, own.closer

    def _go_on(self, step: ev.Event, closer: ev.End | ev.Wait) -> None:
        own, events, again = self._own, self._events, ev.Run(closer.task)
        latest, own.closer = own.closer, closer
        # No call comes between the test and the change, so no other thread can.
        if events[-1] is latest:
            events[-1:] = step, closer
        else:
            events += again, step, closer
