"""A timeline in Chrome's trace-event JSON, which https://ui.perfetto.dev opens.

Ticks take no virtual time, so each step is given a sliver of it: enough to be seen in order, and
too little to move a timer visibly.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from itertools import chain, islice
from typing import TypeAlias, cast

import msgspec

from tracer import progress
from tracer.table import Table
from tracer.table.columns import Column
from tracer.table.wording import ON_THREAD, job_words, task_name, wait_words
from tracer.trace import events as ev
from tracer.trace.display import clip, safe
from tracer.trace.index import Life, is_on_thread

Entry: TypeAlias = dict[str, object]

_CALLBACKS = 1
"""The track of what runs outside any task. Those of the tasks follow it."""
_LONGEST_STEP = 1_000
_STEPS_SHARE = 100
"""All steps together take at most one part in so many of the virtual time."""
_MOST_SERIES = 8
_BATCH = 10_000


def perfetto_json(table: Table) -> Iterator[bytes]:
    entries, separator = _Timeline(table).entries(), b"\n"
    yield b'{"displayTimeUnit":"ns","traceEvents":['
    while batch := list(islice(entries, _BATCH)):
        yield separator + msgspec.json.encode(batch)[1:-1]
        separator = b",\n"
    yield b"\n]}\n"


class _Timeline:
    def __init__(self, table: Table) -> None:
        self._columns, self._trace, self._index = table.columns, table.trace, table.trace.index
        self._events, self._last = table.trace.events, len(table.trace) - 1
        self._times = [0, *(cast(ev.Clock, self._events[at]).now for at in self._index.clocks)]
        sliver = self._times[-1] // (len(self._events) * _STEPS_SHARE)
        self._step = max(1, min(sliver, _LONGEST_STEP)) if self._times[-1] else _LONGEST_STEP
        self._kept = min(table.trace.header.checkpoint, self._last)
        self._tracks = {task: n for n, task in enumerate(self._index.lives, _CALLBACKS + 1)}
        self._tick_starts = sorted([*self._index.ticks, *self._index.clocks, self._last + 1])
        self._waits = self._wait_words()

    def _wait_words(self) -> dict[int, str]:
        """Word every wait, in step order: going task by task would replay containers each time."""
        steps = sorted(
            step
            for life in self._index.lives.values()
            for step, status in zip(life.steps, life.statuses, strict=True)
            if status == "waiting"
        )
        return {
            at: wait_words(self._trace, cast(ev.Wait, self._events[at]), at)
            for at in progress.tracked(steps, len(steps), "reading waits")
        }

    def entries(self) -> Iterator[Entry]:
        lives = progress.tracked(self._index.lives.items(), len(self._tracks), "exporting tasks")
        return chain(
            self._names(),
            chain.from_iterable(self._life(*each) for each in lives),
            self._ticks(),
            chain.from_iterable(map(self._counter, self._columns)),
            self._moments(),
        )

    def _names(self) -> Iterator[Entry]:
        program = safe(self._trace.header.program)
        yield self._entry("M", "process_name", _CALLBACKS, 0, args={"name": program})
        names = {track: task_name(self._trace, task) for task, track in self._tracks.items()}
        for track, name in {_CALLBACKS: "callbacks", **names}.items():
            yield self._entry("M", "thread_name", track, 0, args={"name": name})
            yield self._entry("M", "thread_sort_index", track, 0, args={"sort_index": track})

    def _life(self, task: int, life: Life) -> Iterator[Entry]:
        """Draw a slice for each status of a task. The step where it stops is in its run."""
        if task < 0:  # A thread runs on while the steps of others are recorded.
            last = self._last if is_on_thread(task, life.statuses[-1]) else life.steps[-1]
            start, end = self._time(life.spawned), self._time(last) + self._step
            if last >= self._kept:
                yield self._slice(
                    ON_THREAD, "running", self._tracks[task], start, end, life.spawned
                )
            return
        starts = [
            self._time(step) + self._step * (before == "running" and step >= self._kept)
            for step, before in zip(life.steps, ["", *life.statuses], strict=False)
        ]
        ends = [*starts[1:], self._time(self._last) + self._step]
        for step, status, start, end in zip(life.steps, life.statuses, starts, ends, strict=True):
            if status in ("running", "ready", "waiting") and end > start:
                name = self._waits[step] if status == "waiting" else status
                yield self._slice(name, status, self._tracks[task], start, end, step)

    def _ticks(self) -> Iterator[Entry]:
        """Draw a slice for each plain callback, and an arrow to each wake-up from its cause."""
        ticks = self._index.ticks
        for step in progress.tracked(ticks, len(ticks), "exporting ticks"):
            job = self._index.job(queued := self._index.queued_for(step))
            if job.task is None or job.label:
                last = self._tick_starts[bisect_right(self._tick_starts, step)] - 1
                name, end = job_words(self._trace, job), self._time(last) + self._step
                if last >= self._kept:
                    yield self._slice(name, job.queue, _CALLBACKS, self._time(step), end, step)
            elif queued >= self._kept and (cause := self._running_at(queued)):
                track, when = self._tracks[job.task], self._time(step)
                yield self._entry("s", "wakes", *cause, cat="wake", id=step)
                yield self._entry("f", "wakes", track, when, cat="wake", id=step, bp="e")

    def _running_at(self, step: int) -> tuple[int, int] | None:
        """Find the track and time of the slice that ran a step, or that ended just before it."""
        if (task := self._index.spots[step].task) is not None:
            return self._tracks[task], self._time(step)
        position = bisect_right(self._tick_starts, step)
        start = self._tick_starts[position - 1] if position else 0
        if isinstance(self._events[start], ev.Clock):
            return None
        if (task := self._index.spots[start].task) is None:
            return (_CALLBACKS, self._time(step)) if position else None
        changes = self._index.lives[task].steps
        stopped = changes[max(bisect_right(changes, step) - 1, 0)]
        return self._tracks[task], self._time(stopped)

    def _counter(self, column: Column) -> Iterator[Entry]:
        """Plot a watched number, or a container's length. A few tasks get a series each."""
        index = self._index
        owners = {holder: index.spots[index.births[holder]].task for holder in column.families}
        is_split = 1 < len(set(owners.values())) <= _MOST_SERIES
        for step in progress.tracked(column.steps, len(column.steps), f"exporting {column.name}"):
            holder, name = column.holders[step], column.name
            value = index.fields(holder, step).get(column.key)
            if (birth := index.object_of(value)) and birth.shape != "object":
                name, value = f"len({name})", len(index.content(birth.target, step))
            if is_split and (owner := owners[holder]) is not None:
                name = f"{name} of {task_name(self._trace, owner)}"
            if isinstance(value, int | float):
                yield self._entry("C", name, _CALLBACKS, self._time(step), args={"value": +value})

    def _moments(self) -> Iterator[Entry]:
        for step in self._index.outputs:
            text, task = cast(ev.Output, self._events[step]).text, self._index.spots[step].task
            track = _CALLBACKS if task is None else self._tracks[task]
            name = "earlier output" if step < self._kept else clip(safe(text.strip()), 60)
            yield self._entry("i", name, track, self._time(step), s="t", args={"output": text})
        for caveat in self._trace.header.caveats:
            yield self._entry("i", safe(caveat), _CALLBACKS, self._time(0), s="g")
        for finding in self._trace.header.findings:
            when, args = self._time(finding.step), {"finding": str(finding)}
            yield self._entry("i", finding.kind, _CALLBACKS, when, s="g", args=args)

    def _time(self, step: int) -> int:
        """The stand-ins for dropped steps take no time, so only the state that they leave shows."""
        step = max(step, self._kept)
        return self._times[bisect_right(self._index.clocks, step)] + step * self._step

    def _slice(self, name: str, kind: str, track: int, start: int, end: int, step: int) -> Entry:
        spot, args = self._index.spots[step], dict[str, object](step=step)
        if spot.line and spot.task is not None and self._tracks[spot.task] == track:
            args["at"] = f"{self._trace.header.sources[spot.file].path}:{spot.line}"
        return self._entry("X", name, track, start, cat=kind, dur=(end - start) / 1000, args=args)

    @staticmethod
    def _entry(phase: str, name: str, track: int, nanoseconds: int, **more: object) -> Entry:
        return {"ph": phase, "name": name, "pid": 1, "tid": track, "ts": nanoseconds / 1000, **more}
