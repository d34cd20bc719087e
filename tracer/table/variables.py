"""Every variable and attribute of a run, and the steps that changed each, in place too."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from operator import attrgetter
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Final, Literal, cast

from msgspec import Struct
from msgspec.structs import replace

from tracer import progress
from tracer.table.changes import fields_set
from tracer.trace import events as ev
from tracer.trace.header import MODULE
from tracer.trace.history import references, stored_by
from tracer.trace.kinds import PRIMITIVE_STATE, is_date, is_primitive, is_promise
from tracer.trace.replay import Fields, first_content
from tracer.trace.values import Group, Ref, Value

if TYPE_CHECKING:
    from tracer.trace.model import Trace

_REFERRING = {Ref, Group}
_SHOWN = frozenset(PRIMITIVE_STATE)
_MOST_SEARCHES = 4
"""How many variables in turn may search one object, so that the work stays linear."""


UNBOUND: Final = Ellipsis
"""In the place of the value of a variable that has none."""


class Family(Struct, eq=False):
    """One name in one function or class: the `index` of every worker, every account's `balance`."""

    name: str
    owner: int | str
    """The function's number, or the name of the class."""
    reach: Literal["global", "attribute", "closure", "local"]
    bindings: dict[int, Sequence[int]]
    """For each scope or object that holds the name, the steps that bound or deleted it."""


Changes = dict[int, list[int]]
"""Steps, by the scope or object that holds the variable which they changed."""


class _Hold(Struct, gc=False):
    """A variable refers to an object from `start` until just before `end`."""

    end: int
    start: int
    target: int
    family: Family
    holder: int


class Variables:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self._index, self._events = trace.index, trace.events
        self.families: list[Family] = []
        self._by_owner: defaultdict[int | str, dict[Value, Family]] = defaultdict(dict)
        self._holds: list[_Hold] = []
        self._cleared: set[int] = set()
        lives, spots = self._index.lives.values(), self._index.spots
        self._mains = {life.scope for life in lives if spots[life.spawned].task == ev.SCRIPT}
        """The locals of `main` serve as globals: they outlast the tasks that it gives them to."""
        self._read()
        self._holds.sort(key=attrgetter("start"))
        self._holds.sort(key=attrgetter("end"), reverse=True)

    def names_of(self, target: int) -> Sequence[str]:
        """The variables that refer to an object with attributes, the longest-lived first."""
        return self._names.get(target, ())

    @cached_property
    def _names(self) -> dict[int, list[str]]:
        attributes = (family for family in self.families if family.reach == "attribute")
        objects = set[int]().union(*(family.bindings for family in attributes))
        names: defaultdict[int, list[str]] = defaultdict(list)
        for hold in self._holds:
            if hold.target in objects:
                names[hold.target].append(hold.family.name)
        return names

    def end_of(self, family: Family, holder: int) -> int:
        """The first step at which a variable is gone."""
        if family.reach != "local" or holder in self._mains or holder not in self._index.returns:
            return len(self._events)
        return self._index.returns[holder] + 1

    def value(self, family: Family, holder: int, step: int) -> Value | EllipsisType:
        """A variable after a step. Its latest binding nearly always says, which spares a replay."""
        steps = family.bindings[holder]
        if (done := bisect_right(steps, step)) and holder not in self._cleared:
            binding = self._events[steps[done - 1]]
            if type(binding) is ev.Set and binding.key == family.name:
                return binding.value
        return self._index.fields(holder, step).get(family.name, UNBOUND)

    @cached_property
    def owned_changes(self) -> dict[Family, Changes]:
        """The changes in place, each given to the longest-lived variable that leads to it.

        So a list is watched under one name, however many parameters it is passed as.
        """
        return self._claim(self._holds, everything=False)

    def changes_inside(self, family: Family) -> Changes:
        """The changes to whatever a family's variables lead to, whoever else does."""
        holds = [hold for hold in self._holds if hold.family is family]
        return self._claim(holds, everything=True)[family]

    def _read(self) -> None:
        events: Any = self._events
        functions = self.trace.header.functions
        births, changes = self._index.births, self._index.changes
        for holder, born in progress.tracked(births.items(), len(births), "reading variables"):
            birth = events[born]
            if type(birth) is ev.Call:
                if birth.args or holder in changes:
                    first: Any = first_content(birth, functions)
                    self._read_holder(holder, birth.function, born, first)
            elif birth.shape == "object" and not (
                is_promise(birth) or is_primitive(birth) or is_date(birth)
            ):
                self._read_holder(holder, birth.type, born, cast(Fields, first_content(birth, ())))

    def _read_holder(self, holder: int, owner: int | str, born: int, first: Fields) -> None:
        """Most variables are bound once, so a list of steps is made only at a second binding."""
        events: Any = self._events
        families, at_birth = self._by_owner[owner], (born,)
        # Each binding to a value that may lead to objects, and how many its variable has had.
        held: list[tuple[Family, int, Value]] = []
        for key, value in first.items():
            family = families.get(key) or self._new_family(owner, key)
            family.bindings[holder] = at_birth
            if type(value) in _REFERRING:
                held.append((family, 1, value))
        for step in self._index.changes.get(holder, ()):
            change = events[step]
            edits: Any = change.edits if type(change) is ev.Batch else (change,)
            for edit in edits:
                if (kind := type(edit)) is not ev.Set and kind is not ev.Delete:
                    self._cleared.add(holder)
                    continue
                family = families.get(edit.key) or self._new_family(owner, edit.key)
                if type(steps := family.bindings.get(holder)) is list:
                    steps.append(step)
                else:
                    steps = family.bindings[holder] = [*steps, step] if steps else (step,)
                if kind is ev.Set and type(edit.value) in _REFERRING:
                    held.append((family, len(steps), edit.value))
        for family, count, value in held:
            steps = family.bindings[holder]
            end = self.end_of(family, holder) if count == len(steps) else steps[count]
            for target in (value.id,) if type(value) is Ref else references([value]):
                self._holds.append(_Hold(end, steps[count - 1], target, family, holder))

    def _new_family(self, owner: int | str, key: Value) -> Family:
        family = self._by_owner[owner][key] = Family(str(key), owner, "attribute", {})
        self.families.append(family)
        if isinstance(owner, int):
            function = self.trace.header.functions[owner]
            inner: Any = "closure" if key in function.captured else "local"
            family.reach = "global" if function.name == MODULE else inner
        return family

    def _claim(self, holds: list[_Hold], *, everything: bool) -> dict[Family, Changes]:
        claimed: dict[Family, Changes] = defaultdict(dict)
        taken_from: dict[int, int] = {}
        searches: dict[int, int] = {}
        primitives: dict[int, tuple[ev.New, list[int]]] = {}
        changes = self._index.changes
        for hold in progress.tracked(holds, len(holds), "choosing columns"):
            if taken_from.get(hold.target, hold.end) <= hold.start:
                continue
            todo = [(hold.target, hold.start)]
            while todo:
                target, start = todo.pop()
                end = min(hold.end, taken_from.get(target, hold.end))
                if start >= end:
                    continue
                taken_from[target] = start
                if type(birth := self._index.birth(target)) is not ev.New:
                    continue
                steps = changes.get(target, [])
                if is_primitive(birth):
                    if target not in primitives:
                        primitives[target] = self._without_bookkeeping(birth, steps)
                    birth, steps = primitives[target]
                elif birth.shape == "object" and not everything:
                    continue
                if steps and (mine := steps[bisect_right(steps, start) : bisect_left(steps, end)]):
                    claimed[hold.family].setdefault(hold.holder, []).extend(mine)
                searches[target] = searches.get(target, 0) + 1
                if searches[target] <= _MOST_SEARCHES:
                    todo += self._children(birth, steps, start).items()
        return claimed

    def _without_bookkeeping(self, birth: ev.New, steps: list[int]) -> tuple[ev.New, list[int]]:
        """A lock or a queue, less its lists of waiters and the counts that its cell leaves out."""
        fields = zip(birth.items[::2], birth.items[1::2], strict=False)
        items = [value for key, value in fields if key in PRIMITIVE_STATE]
        events: Any = self._events
        shown = [step for step in steps if not _SHOWN.isdisjoint(fields_set(events[step]))]
        return replace(birth, items=tuple(items)), shown

    def _children(self, birth: ev.New, steps: list[int], start: int) -> dict[int, int]:
        """Each object that was ever put into this one, and from when."""
        children = dict.fromkeys(references(birth.items), start)
        events: Any = self._events
        for step in steps:
            change = events[step]
            if type(change) is ev.Set and type(change.value) not in _REFERRING:
                continue
            stored = change.items if type(change) is ev.Splice else stored_by(change)
            if not _REFERRING.isdisjoint(map(type, stored)):
                for child in references(stored):
                    children.setdefault(child, max(start, step))
        return children
