"""One container's content at any step, from its changes and a few checkpoints."""

from bisect import bisect_right
from collections.abc import Callable, Sequence, Sized
from typing import Any, Generic, TypeVar

from tracer.trace.events import Batch, Call, Clear, Delete, Event, New, Set, Splice
from tracer.trace.header import Function
from tracer.trace.values import Value

Fields = dict[Value, Value]
Content = list[Value] | Fields
C = TypeVar("C", bound=list[Any] | dict[Any, Any])

_CLOSEST_CHECKPOINTS = 128
_ITEMS_PER_CHANGE = 16


class Replay(Generic[C]):
    """Rebuilds a container at a step, by applying its changes to the nearest checkpoint.

    Checkpoints are made on the way to the furthest step asked for. They lie further apart as the
    container grows, so that memory stays in proportion to the number of changes.
    """

    def __init__(
        self, first: C, steps: Sequence[int], apply: Callable[[C, Sequence[int]], None]
    ) -> None:
        """`apply` changes a content by some of the `steps`, which follow one another."""
        self._steps = steps
        self._apply = apply
        self._counts = [0]
        self._checkpoints = [first]
        self._next_checkpoint = _gap(first)
        self._count, self._content = 0, self._copy(first)

    def at(self, step: int) -> C:
        """The content after `step`. It is good until the next call, and not to be changed."""
        wanted, count = bisect_right(self._steps, step), self._count
        if wanted == count:
            return self._content
        if wanted < count or count < self._counts[-1]:
            nearest = bisect_right(self._counts, wanted) - 1
            if not self._counts[nearest] <= count <= wanted:
                count = self._counts[nearest]
                self._content = self._copy(self._checkpoints[nearest])
        content = self._content
        while count < wanted:
            stop = wanted if wanted < self._next_checkpoint else self._next_checkpoint
            self._apply(content, self._steps[count:stop])
            count = stop
            if stop == self._next_checkpoint:
                self._counts.append(stop)
                self._checkpoints.append(self._copy(content))
                self._next_checkpoint += _gap(content)
        self._count = count
        return content

    @staticmethod
    def _copy(content: C) -> C:
        return content.copy()  # type: ignore[return-value]


def _gap(checkpoint: Sized) -> int:
    """How many changes lie between a checkpoint and the next."""
    return max(_CLOSEST_CHECKPOINTS, len(checkpoint) // _ITEMS_PER_CHANGE)


def first_content(birth: New | Call, functions: Sequence[Function]) -> Content:
    if isinstance(birth, Call):
        return dict(zip(functions[birth.function].parameters, birth.args, strict=False))
    if birth.shape == "list":
        return [*birth.items]
    if birth.shape == "set":
        return dict.fromkeys(birth.items)
    return dict(zip(birth.items[::2], birth.items[1::2], strict=False))


def apply_change(content: Content, change: Event) -> None:
    """Apply a change in place. One that does not fit, as in a damaged file, is passed over."""
    if type(change) is Set:
        if isinstance(content, dict):
            content[change.key] = change.value
        elif isinstance(index := change.key, int) and 0 <= index < len(content):
            content[index] = change.value
    elif type(change) is Splice and isinstance(content, list):
        content[change.start : change.start + change.removed] = change.items
    elif type(change) is Delete and isinstance(content, dict):
        content.pop(change.key, None)
    elif type(change) is Clear:
        content.clear()
    elif type(change) is Batch:
        for edit in change.edits:
            apply_change(content, edit)
