"""Keeps a long run within memory, and stops a sealed one that shows no sign of ending."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Sequence
from itertools import islice, pairwise
from typing import Any

from tracer.findings.patience import (
    NAMED_AFTER,
    PATIENCE,
    STOPPED_AFTER,
    WARNING,
    Grace,
    Stopwatch,
    endless_message,
)
from tracer.node.modules import Modules
from tracer.node.timers import Timers
from tracer.recording.journal import Journal
from tracer.recording.window import Window
from tracer.trace import events as ev
from tracer.trace.values import Ref

_PATIENCE, _PATIENT_TURNS = PATIENCE, 200_000
"""The steps, or the turns of the loop, before the first look at whether the run gets anywhere."""
_RECENT = 20_000
_USING = frozenset({ev.Call, ev.Set, ev.Splice, ev.Batch, ev.Delete})
_OPEN_SEGMENTS = 5
_SEGMENT_PER_STATE = 10


class NodeWindow(Window):
    """Node cannot say which objects are alive, so those that the kept steps use stand for them."""

    def __init__(self, journal: Journal, modules: Modules, last: int, *, is_wanted: bool) -> None:
        super().__init__(journal, modules.functions, self._new_segment, last)
        self._used: deque[tuple[int, set[int]]] = deque(maxlen=_OPEN_SEGMENTS)
        """For each segment's end, the objects and scopes that are used after it."""
        self._read = 0
        if is_wanted:
            self.before_drop = self._read_uses

    def check(self) -> None:
        """A drop copies the whole state, so the segments grow with that."""
        journal = self._journal
        if (
            not self._used
            or journal.step - self._used[-1][0] >= _SEGMENT_PER_STATE * journal.checkpoint
        ):
            super().check()

    def _new_segment(self) -> set[int]:
        self._used.append((self._journal.step - 1, set()))
        return self._used[-1][1]

    def _read_uses(self) -> None:
        journal, index = self._journal, self._journal.index
        for at, ((start, _), (end, _)) in enumerate(pairwise(self._used)):
            if start >= self._read:
                used = _used_by(journal.events[index(start) : index(end)])
                for _, since_then in islice(self._used, at + 1):
                    since_then |= used
                self._read = end


def _used_by(events: Sequence[ev.Event]) -> set[int]:
    used = set()
    event: Any
    for event in [each for each in events if type(each) in _USING]:
        if (kind := type(event)) is ev.Call:
            used.add(event.outer or 0)
            used.update([value.id for value in event.args if type(value) is Ref])
        else:
            used.add(event.target)
            if kind is ev.Set and type(event.value) is Ref:
                used.add(event.value.id)
    return used


class Patience:
    """`stop` ends the run with a message, and `announce` prints a notice."""

    def __init__(
        self,
        journal: Journal,
        modules: Modules,
        timers: Timers,
        stop: Callable[[str], object],
        announce: Callable[[str], None],
    ) -> None:
        self._journal, self._modules, self._stop, self._announce = journal, modules, stop, announce
        self._turns, self._watch = 0, Stopwatch(time.monotonic_ns())
        self._next_look = _PATIENCE, _PATIENT_TURNS
        self._timers, self._grace = timers, Grace()

    def check(self, turns: int) -> None:
        """`turns` counts how often the event loop has turned."""
        step, watch = self._journal.step, self._watch
        watch.read(time.monotonic_ns(), is_held_up=turns == self._turns)
        self._turns = turns
        if watch.is_to_be_named and self._has_ticks() and self._can_finish():
            watch.reset()  # Microtasks are getting on with their work.
        elif watch.is_to_be_stopped:
            self._stop(f"stopped after {STOPPED_AFTER} s with no turn of the loop (--max-steps)")
        elif watch.is_to_be_named:
            lines = (each for each in reversed(self._journal.events) if type(each) is ev.Line)
            at = next(lines, ev.Line(0, 1))
            self._announce(
                f"tracer: the loop has not turned for {NAMED_AFTER} s, and the run is now at"
                f" {self._modules.sources[at.file].path}:{at.line}. {WARNING}"
            )
        if step >= self._next_look[0] or turns >= self._next_look[1]:
            self._next_look = step + _PATIENCE // 5, turns + _PATIENT_TURNS // 5
            if not self._only_beats():
                self._grace.reset()
            elif not self._grace.lasts(self._timers.pending, self._timers.now):
                self._stop(endless_message(step))

    def _only_beats(self) -> bool:
        """Whether the run goes on setting timers, or waiting in a loop, with no way out."""
        recent = self._journal.events[-_RECENT:]
        queues = {step.queue for step in recent if type(step) is ev.Enqueue}
        idles = any(self._modules.outline(each.file).idles(each.line) for each in self._lines())
        return (idles or bool(queues & {"timers", "immediates"})) and not self._can_finish()

    def _can_finish(self) -> bool:
        return any(self._modules.outline(at.file).can_finish(at.line) for at in self._lines())

    def _has_ticks(self) -> bool:
        return ev.Tick in map(type, self._journal.events[-_RECENT:])

    def _lines(self) -> set[ev.Line]:
        return {step for step in self._journal.events[-_RECENT:] if type(step) is ev.Line}
