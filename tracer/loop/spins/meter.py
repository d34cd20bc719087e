"""Works out the virtual time that a busy program is charged, from a count of its operations."""

from tracer.loop.timeline import Timeline

STEADY = 250_000
"""Up to this count, each operation costs about what it does in Python."""
DOUBLING = 25_000
"""After `STEADY`, the cost doubles every so many operations, so that a long spin ends soon."""
_MOST_DOUBLINGS = 10


class Meter:
    """Counts one kind of operation since the program last waited, and prices each."""

    def __init__(self, scheduler: Timeline, free: int, cost: int) -> None:
        self.count = 0
        self._scheduler = scheduler
        self._free, self._cost = free, cost
        self._rest = 0

    def has_rested(self) -> bool:
        """Whether the clock has moved other than by a charge. If so, the count starts again."""
        rest = self._scheduler.now - self._scheduler.charged
        if rest == self._rest:
            return False
        self._rest, self.count = rest, 0
        return True

    def price(self, operations: int) -> int:
        """Count some operations, and return their cost in nanoseconds."""
        self.count += operations
        if self.count <= self._free:
            return 0
        doublings = min(max(self.count - STEADY, 0) // DOUBLING, _MOST_DOUBLINGS)
        return min(operations, self.count - self._free) * self._cost << doublings
