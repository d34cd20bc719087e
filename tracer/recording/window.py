"""Keeps a recording to its latest steps, so that a run of any length fits in memory."""

from collections import deque
from collections.abc import Callable, Collection, Sequence
from itertools import islice

from tracer.recording.heap.lock import LOCK
from tracer.recording.heap.room import ONE_IN, text_size
from tracer.recording.journal import Journal
from tracer.recording.limits import Limits
from tracer.trace.checkpoint import Checkpoint
from tracer.trace.header import Function

_FEWEST_KEPT = 100_000
"""While the program runs. The detectors read this far back."""
_SEGMENTS = 4
_BYTES_PER_STEP = 100
_TEXT_PER_STEP, _MOST_TEXT = 40, 20_000
"""Bytes of JSON: what a step may take on average, and the most that one sampled step counts for."""


class Window:
    """Steps are dropped a segment at a time. A segment of large values has fewer steps.

    `live` gives the numbers of the objects and scopes that the program can still reach.
    """

    def __init__(
        self,
        journal: Journal,
        functions: Sequence[Function],
        live: Callable[[], Collection[int]],
        last: int | None,
    ) -> None:
        """`last` is None where the steps are not wanted for a trace."""
        self.before_drop: Callable[[], object] = lambda: None
        self._journal, self._live, self._last = journal, live, last
        self._checkpoint = Checkpoint(functions)
        self._segment_steps = max(last or 0, _FEWEST_KEPT) // _SEGMENTS
        self._segment_bytes = max(last or 0, Limits.last) * _BYTES_PER_STEP // _SEGMENTS
        self._segment_text = max(last or 0, Limits.last) * _TEXT_PER_STEP // _SEGMENTS
        self._text, self._next_sample = 0, 0
        """The size of this segment's JSON, and the step from which it is yet to be counted."""
        self._ends: deque[tuple[int, Collection[int]]] = deque()
        """The step after each segment, and what was live there."""
        self._next_end = self._segment_steps, self._segment_bytes

    def check(self) -> None:
        journal = self._journal
        steps, weight = journal.step + 1, journal.weight
        is_heavy = self._count_text() >= self._segment_text or weight >= self._next_end[1]
        if steps < self._next_end[0] and not is_heavy:
            return
        self._text = 0
        self._next_end = steps + self._segment_steps, weight + self._segment_bytes
        with LOCK:
            self._end_segment(is_heavy)

    def _count_text(self) -> int:
        """Small values are too many to weigh as they are recorded, so a sample stands for them."""
        journal = self._journal
        sample = journal.events[self._next_sample - journal.offset :: ONE_IN]
        self._next_sample += len(sample) * ONE_IN
        self._text += sum(min(text_size(step), _MOST_TEXT) for step in sample) * ONE_IN
        return self._text

    def _end_segment(self, is_heavy: bool) -> None:
        journal = self._journal
        # Another thread may yet add to its latest steps, so the segment stops short of them.
        self._ends.append((journal.step - 1, self._live()))
        if len(self._ends) > _SEGMENTS:
            end, live = self._ends.popleft()
            # A drop costs as much as its checkpoint, so light steps wait until they are as many.
            if not is_heavy and end - journal.dropped < journal.checkpoint:
                return
            self._advance(end)
            self._checkpoint.prune(live)
            journal.drop(end, list(self._checkpoint.steps()))

    def finish(self) -> None:
        """The run is over, so a short window can be cut to its size."""
        journal = self._journal
        last = self._last or _FEWEST_KEPT
        if last < _FEWEST_KEPT and (end := journal.step + 1 - last) > journal.dropped:
            self._advance(end)
            self._checkpoint.prune((), journal.events[journal.index(end) : journal.length])
            journal.drop(end, list(self._checkpoint.steps()))

    def _advance(self, end: int) -> None:
        journal = self._journal
        self.before_drop()
        self._checkpoint.advance(islice(journal.events, journal.checkpoint, journal.index(end)))
