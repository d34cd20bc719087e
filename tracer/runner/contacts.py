"""Notes where a run meets the outside, and stops one that may not go on to it."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from traceback import walk_stack
from typing import TYPE_CHECKING

from tracer.findings.run import RunView
from tracer.loop.scheduler import MILLISECOND, SECOND
from tracer.loop.seal import SealObserver
from tracer.loop.seal.paths import Paths
from tracer.recording.heap.constants import encodable
from tracer.recording.journal import Journal
from tracer.recording.places import Place
from tracer.runner.stops import SeedWouldLeak
from tracer.trace.display import safe, seconds
from tracer.trace.errors import TracerError
from tracer.trace.events import Output
from tracer.trace.header import MODULE, Outside

if TYPE_CHECKING:
    from tracer.recording.asyncio_adapter.records import TaskRecord


class ContactLog(SealObserver):
    """Notes a run's contacts, in any language. `announce` prints a notice during the run."""

    def __init__(self, journal: Journal, announce: Callable[[str], None]) -> None:
        self._journal, self._announce = journal, announce
        self.outside: Outside | None = None
        """Where the run first used a thread, a socket, a subprocess or a signal."""
        self.live: Outside | None = None
        self.unseen: Outside | None = None
        """Where the program ran an event loop that is not ours."""
        self._refuses_unseen = False

    def here(self, what: str) -> Outside:
        """A contact, with the line of the user's code that makes it."""
        raise NotImplementedError

    def reached(self, what: str) -> None:
        self.outside = self.here(what)

    def effect(self, what: str) -> None:
        self._journal.refuse(
            TracerError(
                f"{self.here(what)} is an effect, which a search would repeat in each of its runs."
                " It was stopped before that. To allow it, add --allow-effects"
            )
        )

    def seed_would_leak(self, what: str, paths: Paths) -> None:
        journal = self._journal
        printed = (e.text for e in journal.events if type(e) is Output and not e.stderr)
        self._journal.refuse(SeedWouldLeak(self.here(what), paths, "".join(printed)))

    def going_live(self, what: str, wait: int) -> None:
        contact = self.here(what)
        if wait > SECOND:
            if self._journal.closed:
                self._journal.halt()  # A stopped program is not kept waiting to clean up.
            self._announce(
                f"tracer: {contact} makes the run live, so it first waits out the"
                f" {seconds(wait - wait % MILLISECOND)} that its clock has skipped."
                " --clock virtual never waits"
            )
        self.live = self.live or contact

    def unseen_loop(self, what: str) -> None:
        self.unseen = unseen = self.unseen or self.here(what)
        if self._refuses_unseen:
            self._journal.refuse(
                TracerError(
                    f"{unseen.file}:{unseen.line}: this program cannot be searched, because it runs"
                    f" {unseen.what}, whose timers tracer can neither see nor choose"
                )
            )

    def refuse_unseen_loops(self) -> None:
        """Have the run stopped before it starts an event loop that is not ours."""
        self._refuses_unseen = True


class Contacts(ContactLog):
    """Finds the line of each contact of a Python program."""

    def __init__(self, run: RunView, journal: Journal, announce: Callable[[str], None]) -> None:
        super().__init__(journal, announce)
        self._run = run

    def steps(self) -> int:
        return self._run.step + self._run.work

    def here(self, what: str) -> Outside:
        place = self._run.places.here() or self._waiting_line() or self._run.places.top
        return Outside(place.source.path, place.line, encodable(what))

    def _waiting_line(self) -> Place | None:
        """The line that a library's task or thread works for. The top level is the last resort."""
        lines = [*filter(None, self._waiting_lines())]
        return min(lines, key=lambda place: place.function == MODULE, default=None)

    def _waiting_lines(self) -> Iterator[Place | None]:
        """The last task's line, its creator's, the running lines, and for a thread any task's."""
        places, tasks = self._run.places, self._run.tasks
        live = sorted([*tasks.live.values()], key=lambda each: -each.step) if tasks else []

        def line_of(record: TaskRecord) -> Place | None:
            return None if (task := record.task()) is None else places.innermost(task.get_coro())

        if tasks and live:
            last = tasks.current or live[0]
            yield from (line_of(last), last.origin)
        frame = sys._current_frames().get(self._run.scheduler.outside.home)
        yield from (places.of_frame(each) for each, _ in walk_stack(frame))
        if threading.get_ident() != self._run.scheduler.outside.home:
            yield from map(line_of, live)


def to_terminal(message: str) -> None:
    """Write to the real standard error, past the capture of output and over any progress line."""
    erase = "\r\x1b[K" if os.isatty(2) else ""
    with suppress(OSError):
        os.write(2, f"{erase}{safe(message)}\n".encode(errors="backslashreplace"))
