"""Reads what is in an object, as the values that its shadow holds."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from tracer.recording.heap.constants import HEAD, INT_BITS
from tracer.recording.heap.groups import CaptureAll, Groups
from tracer.recording.heap.shadows import NODES, Bundle, Held, Shadow, value_of
from tracer.trace.values import Group, Value


class Contents:
    def __init__(
        self, capture: Callable[[Any], Any], capture_all: CaptureAll, groups: Groups
    ) -> None:
        self._capture, self._capture_all, self._groups = capture, capture_all, groups

    def fill(self, shadow: Shadow, obj: object) -> list[Value]:
        """Give a new shadow its content. The result is the `items` of its `New` step."""
        kind, content = shadow.kind, shadow.content
        if kind.read is None:
            return []
        if kind.shape == "list":
            held, items = self._capture_all(kind.read(obj))
            content += held
            return items
        items = []
        key: Any
        for key, value in kind.read(obj):
            # Most keys are names or numbers, which stand for themselves and cannot read alike.
            if not (type(key) is str and len(key) <= HEAD and key.isascii()) and not (
                type(key) is int and key.bit_length() < INT_BITS
            ):
                return self._fill_with_any_keys(shadow, obj)
            content[key] = each = self._capture(value)
            items.append(key)
            items.append(each.value if type(each) in NODES else each)
        if kind.shape == "set":
            items = sorted(content, key=self._groups.order) if len(content) > 1 else [*content]
            shadow.content = dict.fromkeys(items)
        return items

    def entries(self, shadow: Shadow, obj: object) -> list[tuple[Held, Held]]:
        """The present content of anything but a list."""
        kind, groups = shadow.kind, self._groups
        pairs = [] if kind.read is None else kind.read(obj)
        if kind.shape == "set" and len(pairs) > 1:
            pairs.sort(key=lambda pair: groups.order(pair[0]))
        held: list[tuple[Held, Held]] = []
        may_read_alike = False
        for name, value in pairs:
            if (key := groups.key(name)) is not name:
                may_read_alike = True
            held.append((key, self._capture(value)))
        shadow.ambiguous = may_read_alike and len({value_of(key) for key, _ in held}) < len(held)
        return _told_apart(held) if shadow.ambiguous else held

    def _fill_with_any_keys(self, shadow: Shadow, obj: object) -> list[Value]:
        items: list[Value] = []
        entries = self.entries(shadow, obj)
        shadow.clear()  # It may have the first few, and a set's in the order of their hashes.
        for key, held in entries:
            shadow.put(key, held)
            items += value_of(key), value_of(held)
        return items[::2] if shadow.kind.shape == "set" else items


def _told_apart(entries: list[tuple[Held, Held]]) -> list[tuple[Held, Held]]:
    """Different keys can read alike, as two `ValueError()` do. Each repeat gets a number."""
    seen = Counter[Value]()
    numbered: list[tuple[Held, Held]] = []
    for key, held in entries:
        seen[value := value_of(key)] += 1
        repeat = Bundle(Group("repeat", (value, seen[value])), [key])
        numbered.append((key if seen[value] == 1 else repeat, held))
    return numbered
