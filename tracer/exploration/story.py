"""Tells a failure, or an unusual output, as the few steps that led to it.

The story is about the tasks that fail or are delayed, the shared state that they depend on, and the
tasks that change that state. Everyone else is a bystander.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import cast

from tracer.exploration.accesses import Access, Accesses, Cell
from tracer.exploration.delay_steps import LATE_REPLY, DelaySteps
from tracer.exploration.endings import at_difference, at_failure
from tracer.loop.scheduler import MILLISECOND
from tracer.table.step_text import step_words
from tracer.table.wording import task_name, who_at
from tracer.trace import events as ev
from tracer.trace.display import count, safe, seconds, width_of
from tracer.trace.index import NOWHERE
from tracer.trace.model import Trace
from tracer.trace.show import show

_LONGEST = 20
"""A story of more lines keeps only its delays, its leading tasks' last steps and its end."""
_MOST_STEPS = 50_000
"""How far back from the failure the search for causes goes."""


def story(trace: Trace, usual_output: str | None = None) -> list[str]:
    """Write the numbered lines for a run that followed a schedule, up to its failure.

    With `usual_output`, the story ends where the run prints something else.
    """
    if not (trace.header.schedule and (trace.findings or usual_output is not None)):
        return []
    return _Story(trace, usual_output).lines()


class _Story:
    def __init__(self, trace: Trace, usual_output: str | None) -> None:
        self._trace, self._spots = trace, trace.index.spots
        self._accesses = Accesses(trace)
        if usual_output is None:
            self._ending = at_failure(trace, self._accesses)
        else:
            self._ending = at_difference(trace, usual_output)
        self._end = self._ending.step
        self._delay_steps = DelaySteps(trace, self._accesses)
        self._delays = self._delay_steps.words

    def lines(self) -> list[str]:
        told = dict(self._delay_steps.io_meanwhile(self._end)) | self._causes() | self._delays
        steps = sorted(told)
        kept = self._most_telling(steps)
        rows = [(*self._heading(step), told[step]) for step in kept]
        time, who, where = self._heading(self._end)
        last = self._ending
        rows.append(
            (time, who, where, last.words) if last.has_actor else (time, "", "", last.words)
        )
        widths = [max(width_of(row[column]) for row in rows) for column in range(3)]
        lines, places = [], {step: place for place, step in enumerate(steps)}
        for number, (*heading, words) in enumerate(rows):
            if 0 < number < len(kept) and (
                gap := places[kept[number]] - places[kept[number - 1]] - 1
            ):
                lines.append(f"     ({count(gap, 'more step')})")
            cells = [
                text + " " * (w - width_of(text)) for text, w in zip(heading, widths, strict=True)
            ]
            lines.append("  ".join([f"{number + 1:>2}.", *cells, words]))
        return lines

    def _causes(self) -> dict[int, str]:
        by_cell = self._contested()
        involved = {self._spots[step].task for step in (self._end, *self._delays)}
        involved |= self._stuck()
        cells: set[Cell] = set()
        while new := {
            cell
            for cell, accesses in by_cell.items()
            if cell not in cells
            and any(self._depends(a) and self._spots[a.step].task in involved for a in accesses)
        }:
            cells |= new
            changes = (a for cell in new for a in by_cell[cell] if a.kind == "change")
            involved |= {self._spots[access.step].task for access in changes}
        relevant = sorted(
            (a for cell in cells for a in by_cell[cell] if self._spots[a.step].task in involved),
            key=lambda access: access.step,
        )
        phrases: defaultdict[int, list[str]] = defaultdict(list)
        for step, phrase in (*self._word(relevant), *self._cancellations(involved)):
            phrases[step].append(phrase)
        return {step: "; ".join(dict.fromkeys(each)) for step, each in phrases.items()}

    def _stuck(self) -> set[int]:
        """Find, in a hang, the tasks that wait for a lock, a queue or the like."""
        if not self._ending.is_hang:
            return set()
        tasks = self._trace.state_at(self._end).tasks
        return {task.id for task in tasks if task.wait and task.wait.reason != "timer"}

    def _contested(self) -> dict[Cell, list[Access]]:
        """Find the state that changes, and that more than one task or callback touches."""
        accesses = list(self._accesses.among(range(self._start(), self._end + 1)))
        changed = {(a.statement, a.cell) for a in accesses if a.kind == "change"}
        by_cell: defaultdict[Cell, list[Access]] = defaultdict(list)
        for access in accesses:
            is_own = access.kind == "read" and (access.statement, access.cell) in changed
            if not (is_own and self._is_blind(access)):
                by_cell[access.cell].append(access)
        return {
            cell: touches
            for cell, touches in by_cell.items()
            if len({self._actor(access.step) for access in touches}) > 1
            and any(access.kind in ("change", "wait") for access in touches)
            and not self._is_librarys(cell, touches)
        }

    def _is_librarys(self, cell: Cell, touches: list[Access]) -> bool:
        """Whether a cell is a future or an event that the user's code never names, as a query's."""
        birth = self._trace.index.birth(cell[0])
        is_signal = isinstance(birth, ev.New) and birth.type in ("Future", "Event")
        return is_signal and not (self._ending.is_hang or any(each.name for each in touches))

    def _is_blind(self, read: Access) -> bool:
        """Whether a statement ignores what it changes: `n += 1` does, `n += await f()` does not."""
        statement = self._accesses.statement_at(read.step)
        return statement.is_bare and not (statement.awaits and read.cell[1] is not None)

    def _start(self) -> int:
        """Find the end of the program's set-up: its second task, or its first timer."""
        index = self._trace.index
        spawns = [life.spawned for life in index.lives.values()][2:3]
        return max(
            min([*spawns, *self._delays, *index.clocks[:1]], default=0), self._end - _MOST_STEPS
        )

    def _actor(self, step: int) -> object:
        task = self._spots[step].task
        return ("tick", self._trace.state_at(step).tick) if task is None else task

    def _depends(self, access: Access) -> bool:
        return access.kind != "change" or self._accesses.is_shared_by_design(access.cell[0])

    def _word(self, accesses: list[Access]) -> Iterator[tuple[int, str]]:
        """Put accesses into words, leaving out each read that is no news to its task."""
        trace = self._trace
        known: dict[tuple[object, Cell], int] = {}
        versions: dict[Cell, int] = {}
        for access in accesses:
            step, cell, knower = access.step, access.cell, (self._actor(access.step), access.cell)
            is_primitive = self._accesses.is_shared_by_design(cell[0])
            if access.name and is_primitive and access.kind != "check":
                continue
            name, value = safe(access.name), show(trace, access.value, step, 40)
            if access.kind in ("read", "check"):
                if known.get(knower) != versions.get(cell, -1):
                    known[knower] = versions.get(cell, -1)
                    is_read = access.kind == "read"
                    yield step, f"reads {name} = {value}" if is_read else f"checks {name}()"
            elif access.kind == "wait" or name or self._is_worth_telling(access):
                versions[cell] = known[knower] = step
                yield step, f"writes {name} = {value} again" if name else step_words(trace, step)

    def _is_worth_telling(self, change: Access) -> bool:
        """Whether a change is more than a lock's or a queue's bookkeeping of who waits."""
        event, owner = cast(ev.Change, self._trace.events[change.step]), change.cell[0]
        if not self._accesses.is_shared_by_design(owner):
            return True
        if event.target == owner:
            return not step_words(self._trace, change.step).startswith("changes ")
        fields = self._trace.index.content(owner, change.step)
        return isinstance(fields, dict) and getattr(fields.get("items"), "id", None) == event.target

    def _cancellations(self, involved: set[int | None]) -> Iterator[tuple[int, str]]:
        for task, steps in self._trace.index.cancels.items():
            for step in steps if task in involved else ():
                reason = cast(ev.Cancel, self._trace.events[step]).reason
                if step <= self._end and reason != "shutdown":
                    yield step, "times out" if reason else step_words(self._trace, step)

    def _most_telling(self, steps: list[int]) -> list[int]:
        if len(steps) < _LONGEST:
            return steps
        leads = {self._spots[step].task for step in (self._end, *self._delays)}
        theirs = [place for place, step in enumerate(steps) if self._spots[step].task in leads]
        near = {place - back for place in theirs[-_LONGEST // 3 :] for back in (0, 1)}
        near.update(range(len(steps) - _LONGEST // 3, len(steps)))
        return [step for place, step in enumerate(steps) if place in near or step in self._delays]

    def _heading(self, step: int) -> tuple[str, str, str]:
        trace, spot, state = self._trace, self._spots[step], self._trace.state_at(step)
        who, event = who_at(trace, step), trace.events[step]
        if isinstance(event, ev.Cancel) and event.reason:
            who, spot = task_name(trace, event.task), state.task(event.task).spot
        if isinstance(event, ev.Enqueue) and event.label == LATE_REPLY:
            who, spot = "loop", NOWHERE
        if not spot.line and spot.task is not None:
            spot = self._spots[trace.index.lives[spot.task].spawned]
        now = state.nanoseconds
        if trace.header.live or trace.header.outside:
            now -= now % MILLISECOND
        return seconds(now), who, self._where(spot.file, spot.line)

    def _where(self, file: int, line: int) -> str:
        path = safe(self._trace.header.sources[file].path)
        return f"{path}:{line}" if file else f"line {line}" if line else ""
