"""Lists the variables in scope at the cursor, as a tree whose values expand."""

from collections.abc import Container, Iterator
from itertools import count, islice
from typing import TypeAlias

from msgspec import Struct

from tracer.navigation.cursor import Cursor
from tracer.trace.kinds import is_declaration
from tracer.trace.model import Trace
from tracer.trace.show import show
from tracer.trace.state import Frame
from tracer.trace.values import Group, Ref, Value

Path: TypeAlias = tuple[int, str, *tuple[str, ...]]
"""A scope, then a variable's name and the labels that lead into its value."""

_MOST_CHILDREN = 500
_COMPARED_WIDTH = 200


class Caption(Struct, frozen=True):
    text: str


class Entry(Struct, frozen=True):
    """A variable or a part of one. `before` holds its earlier value, if it had one."""

    path: Path
    value: Value
    before: tuple[Value, ...]

    @property
    def label(self) -> str:
        return str(self.path[-1])

    @property
    def variable(self) -> tuple[int, str]:
        return self.path[0], self.path[1]


def entries(cursor: Cursor, opened: Container[Path]) -> list[Caption | Entry]:
    """List the watched globals, the task's frames from the innermost out, and the other globals."""
    state, watched = cursor.state, cursor.watched
    modules = state.globals[::-1]
    listed: list[Caption | Entry] = []

    def add(frame: Frame, names: list[str]) -> None:
        index = cursor.trace.index
        born = index.births[frame.scope] <= cursor.since
        earlier = dict(index.fields(frame.scope, cursor.since)) if born else {}
        for name in names:
            before = (earlier[name],) if name in earlier else ()
            entry = Entry((frame.scope, name), frame.variables[name], before)
            listed.extend(_opened(cursor, entry, opened))

    for module in modules:
        add(module, [name for name in _names(cursor.trace, module) if name in watched])
    for frame in _frames(cursor):
        place = f", line {frame.line}" if frame.line else ", enclosing"
        if frame.line and cursor.trace.index.returns.get(frame.scope, cursor.step) < cursor.step:
            place = f", ended at line {frame.line}"
        listed.append(Caption(f"{frame.function}(){place}"))
        add(frame, _names(cursor.trace, frame))
    for module in modules:
        if names := [name for name in _names(cursor.trace, module) if name not in watched]:
            listed.append(Caption("globals" if len(modules) == 1 else module.file))
            add(module, names)
    return listed


def has_changed(cursor: Cursor, entry: Entry) -> bool:
    if not entry.before:
        return True
    trace, (before,) = cursor.trace, entry.before
    if before != entry.value or type(before) is not type(entry.value):
        return True
    if isinstance(before, Ref) and trace.index.is_changed(before.id, cursor.since + 1, cursor.step):
        return True
    return isinstance(before, Ref | Group) and (
        show(trace, before, cursor.since, _COMPARED_WIDTH)
        != show(trace, before, cursor.step, _COMPARED_WIDTH)
    )


def can_open(trace: Trace, value: Value, step: int) -> bool:
    return any(True for _ in _children(trace, value, step))


def _frames(cursor: Cursor) -> list[Frame]:
    """The chain of awaits from the innermost call out, then the scopes that it closes over."""
    state, task, returns = cursor.state, cursor.task, cursor.trace.index.returns
    spot = state.spot if task is None else cursor.spot_of(task)
    frames: dict[int, Frame] = {}
    for frame in reversed(state.frames(spot)):
        # A task that has ended is shown with the locals that it ended with.
        last = min(cursor.step, returns.get(frame.scope, cursor.step))
        frames[frame.scope] = cursor.trace.state_at(last).scope(frame.scope, frame.line)
    for frame in state.visible_scopes(spot):
        if frame.variables:
            frames.setdefault(frame.scope, frame)
    return [frame for frame in frames.values() if frame.scope not in cursor.trace.index.modules]


def _names(trace: Trace, frame: Frame) -> list[str]:
    return [name for name, value in frame.variables.items() if not is_declaration(trace, value)]


def _opened(cursor: Cursor, entry: Entry, opened: Container[Path]) -> Iterator[Caption | Entry]:
    yield entry
    if entry.path not in opened:
        return
    trace = cursor.trace
    earlier = {
        label: value
        for before in entry.before
        for label, value in islice(_children(trace, before, cursor.since), _MOST_CHILDREN)
    }
    children = list(islice(_children(trace, entry.value, cursor.step), _MOST_CHILDREN + 1))
    for label, value in children[:_MOST_CHILDREN]:
        child = Entry((*entry.path, label), value, (earlier[label],) if label in earlier else ())
        yield from _opened(cursor, child, opened)
    if len(children) > _MOST_CHILDREN:
        yield Caption(f"{'  ' * len(entry.path)}… only the first {_MOST_CHILDREN} are listed")


def _children(trace: Trace, value: Value, step: int) -> Iterator[tuple[str, Value]]:
    if isinstance(value, Group):
        labels = (f".{name}" for name in value.fields) if value.fields else _positions()
        yield from zip(labels, value.items, strict=False)
    elif birth := trace.index.object_of(value):
        content = trace.index.content(birth.target, step)
        if isinstance(content, list) or birth.shape == "set":
            yield from zip(_positions(), content, strict=False)
        elif birth.shape == "object":
            yield from ((f".{key}", item) for key, item in content.items())
        else:
            # Showing a key may read this same dict again, so the pairs are taken first.
            pairs = list(islice(content.items(), _MOST_CHILDREN + 1))
            yield from ((f"[{show(trace, key, step, 40)}]", item) for key, item in pairs)


def _positions() -> Iterator[str]:
    return map("[{}]".format, count())
