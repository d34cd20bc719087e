"""Which variables the table watches, and under what headings."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, islice

from tracer.table.callbacks import is_own, uses_asyncio
from tracer.table.changes import is_implicit
from tracer.table.comments import Comments, end_of_statement
from tracer.table.decisions import catches, caught_binding
from tracer.table.name_resolution import NameResolver
from tracer.table.plumbing import plumbing_of
from tracer.table.queues import QUEUE_NAMES, queues_of
from tracer.table.variables import Changes, Family, Variables
from tracer.trace import events as ev
from tracer.trace.display import safe
from tracer.trace.errors import TracerError, closest
from tracer.trace.kinds import is_definition, is_promise
from tracer.trace.values import TaskRef, Value

_MOST_COLUMNS = 8
_MOST_INSTANCES = 3
"""Up to this many objects of a class get a column each."""
_SELVES = ("self", "cls", "this")
_SAMPLE = 50
_MOST_LISTED = 40
_NAMED, _SHARED, _CLOSURE, _PRIVATE, _SCRATCH = range(5)


class Column:
    """One of the scheduler's queues, or the variables of one name.

    Where there are several variables, a row shows the one that its task sees.
    """

    def __init__(
        self, name: str, key: str, *, is_private: bool = False, queue: ev.QueueName | None = None
    ) -> None:
        self.queue = queue
        self.name = safe(name)
        self.key = key
        self.is_private = is_private
        """Whether it is watched only by default, and no other task sees it."""
        self.families: dict[int, Family] = {}
        """For each scope or object that holds one of the variables."""
        self.holders: dict[int, int] = {}
        """For each step that changes one of them, its holder."""
        self.silent: set[int] = set()
        """The steps that are no news: they make one more of many objects, or end a handler."""

    def __repr__(self) -> str:
        return f"<Column {self.name}>"

    def add(self, family: Family, inside: Changes, holders: list[int]) -> None:
        if family.reach == "attribute" and len(holders) > 1:
            self.silent.update(family.bindings[holder][0] for holder in holders)
        for holder in holders:
            self.families[holder] = family
            steps = chain(family.bindings[holder], inside.get(holder, ()))
            self.holders.update(dict.fromkeys(steps, holder))

    @cached_property
    def steps(self) -> list[int]:
        return sorted(self.holders)

    def last_change(self, step: int) -> int | None:
        position = bisect_right(self.steps, step)
        return self.steps[position - 1] if position else None


class ColumnChooser:
    def __init__(self, variables: Variables, comments: Comments) -> None:
        self._variables, self._trace = variables, variables.trace
        self._index = variables.trace.index
        self._comments = comments

    def default(self) -> list[Column]:
        """A column for what changes after its first binding, the most widely shared first."""
        owned = self._variables.owned_changes
        ranks = {
            family: rank
            for family in self._variables.families
            if (rank := self._rank(family, owned.get(family, {}))) is not None
        }
        if any(rank < _SCRATCH for rank in ranks.values()):
            ranks = {family: rank for family, rank in ranks.items() if rank != _SCRATCH}
        columns: dict[str, Column] = {}
        for family in sorted(ranks, key=lambda family: (ranks[family], _first_bound(family))):
            for name, holders in self._headings(family).items():
                inside = owned.get(family, {})
                changing = self._changing(family, holders, inside)
                is_idle = ranks[family] != _NAMED and next(changing, None) is None
                if not is_idle and (name in columns or len(columns) < _MOST_COLUMNS):
                    new = Column(name, family.name, is_private=ranks[family] >= _PRIVATE)
                    column = columns.setdefault(name, new)
                    column.add(family, inside, holders)
        return [*self._default_queues(min(ranks.values(), default=_SCRATCH)), *columns.values()]

    def _default_queues(self, best_rank: int) -> list[Column]:
        """The queues are the story of a program whose variables have none to tell."""
        enough = _PRIVATE if uses_asyncio(self._index) else _CLOSURE
        if best_rank <= enough or plumbing_of(self._index).tasks:
            return []
        index = self._index
        is_alone = sum(task > ev.SCRIPT for task in index.lives) < 1 + uses_asyncio(index)
        if is_alone and not any(is_own(index, queued) for queued in index.enqueued.values()):
            return []  # With one task and no callback, there is no order to explain.
        return [Column(name, name, queue=queue) for name, queue in self._queues.items()]

    @cached_property
    def _queues(self) -> dict[str, ev.QueueName]:
        """The queues that the run uses, by heading. A variable of the same name comes first."""
        taken = {family.name for family in self._variables.families}
        return {f"loop.{name}" if name in taken else name: name for name in queues_of(self._index)}

    def named(self, names: Sequence[str], kept: Mapping[str, Column]) -> list[Column]:
        return [kept.get(name) or self._column(name) for name in dict.fromkeys(names)]

    def watchable(self) -> list[str]:
        """The names of all that holds data, in the order of their first bindings."""
        families = sorted(filter(self._holds_data, self._variables.families), key=_first_bound)
        names = (name for family in families for name in self._headings(family))
        return list(dict.fromkeys(chain(names, self._queues)))

    def _column(self, name: str) -> Column:
        prefix, _, key = name.rpartition(".")
        column = Column(name, key)
        families = [family for family in self._variables.families if family.name == key]
        if not prefix:
            families = [family for family in families if family.reach != "attribute"] or families
        for family in families:
            if holders := self._holders_called(prefix, family):
                column.add(family, self._variables.changes_inside(family), holders)
        if column.families:
            column.silent.update(filter(self._ends_handler, column.holders))
            return column
        if key in QUEUE_NAMES and prefix in ("", "loop"):
            return Column(name, key, queue=key)
        raise TracerError(self._unknown(name))

    def _ends_handler(self, step: int) -> bool:
        event = self._trace.events[step]
        return type(event) is ev.Delete and is_implicit(self._index, event, step)

    def _holders_called(self, prefix: str, family: Family) -> list[int]:
        """The holders that a prefix picks: a class, a function, or a path such as `self`."""
        if not prefix or prefix == self._owner_name(family):
            return list(family.bindings)
        if family.reach != "attribute":
            return []
        if holders := self._headings(family).get(f"{prefix}.{family.name}"):
            return holders
        name = prefix.rpartition(".")[2]
        return [holder for holder in family.bindings if name in self._variables.names_of(holder)]

    def _unknown(self, name: str) -> str:
        names = self.watchable()
        message = f"there is no variable {safe(name)!r} to watch"
        if not names:
            return f"{message}: this run has none"
        close = closest(name, names)
        hint = f" (did you mean {close}?)" if close else ""
        more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
        return f"{message}{hint}; there are {', '.join(names[:_MOST_LISTED])}{more}"

    def _rank(self, family: Family, inside: Changes) -> int | None:
        if family in self._commented:
            return _NAMED
        if _first_bound(family) in self._caught:
            return None
        changing = self._changing(family, family.bindings, inside)
        lives = [
            sorted(_sample(family.bindings[holder]) + _sample(inside.get(holder, [])))
            for holder in islice(changing, _SAMPLE)
        ]
        if not lives or not family.name.strip("_") or not self._holds_data(family):
            return None
        spots, ticks = self._index.spots, self._index.ticks
        is_shared = any(len({spots[step].task for step in life}) > 1 for life in lives)
        if family.reach != "local":
            is_shared |= any(len({spots[step].scope for step in life}) > 1 for life in lives)
        spans_ticks = any(
            bisect_right(ticks, life[0]) < bisect_right(ticks, life[-1]) for life in lives
        )
        if not is_shared and not spans_ticks:
            return _SCRATCH
        if family.reach == "closure":
            return _CLOSURE
        return _SHARED if is_shared or family.reach != "local" else _PRIVATE

    def _changing(self, family: Family, holders: Iterable[int], inside: Changes) -> Iterator[int]:
        """The holders whose variable changes after its first binding, other than by going."""
        events, bindings = self._trace.events, family.bindings
        for holder in holders:
            steps = bindings[holder]
            if holder in inside or (
                len(steps) > 1 and any(type(events[s]) is not ev.Delete for s in steps[1:3])
            ):
                yield holder

    def _holds_data(self, family: Family) -> bool:
        """Whether a variable holds more than functions, tasks and promises, which words tell of."""
        bindings = islice(family.bindings.items(), _SAMPLE)
        values = (self._bound(family, h, step) for h, steps in bindings for step in _sample(steps))
        # None alone is data, but beside timers or tasks it only stands for the lack of one.
        others: list[Value] = [value for value in values if value is not None]
        return not family.name.startswith("__") and any(map(self._is_data, others or [None]))

    def _is_data(self, value: Value) -> bool:
        birth = self._index.object_of(value)
        if birth and birth.shape == "object":
            is_blank = not birth.items and birth.target not in self._index.changes
            if is_blank or is_promise(birth):
                return False
        return not isinstance(value, TaskRef) and not is_definition(self._trace, value)

    def _bound(self, family: Family, holder: int, step: int) -> Value:
        event = self._trace.events[step]
        if isinstance(event, ev.Set):
            return event.value
        return self._index.fields(holder, step).get(family.name)

    @cached_property
    def _caught(self) -> set[int | None]:
        """The steps that name a caught exception, which the row's words already show."""
        return {caught_binding(self._index, step) for step in catches(self._index)}

    @cached_property
    def _commented(self) -> set[Family]:
        """What the comments name, as seen from where each last applies."""
        last = len(self._trace) - 1
        steps = {comment: step for step, comment in self._comments.items()}
        found: set[tuple[int, str]] = set()
        for comment, step in steps.items():
            resolver = NameResolver(self._trace, end_of_statement(self._trace, step, last))
            found.update(filter(None, map(resolver.find, comment.names)))
        return {
            family
            for family in self._variables.families
            if any(key == family.name and holder in family.bindings for holder, key in found)
        }

    def _owner_name(self, family: Family) -> str:
        if isinstance(family.owner, int):
            return self._trace.header.functions[family.owner].name.rpartition(".")[2]
        return family.owner.rpartition(" ")[2]

    def _headings(self, family: Family) -> dict[str, list[int]]:
        """The holders by heading: `index`, `ann.balance`, or `Account.balance` for many."""
        holders = list(family.bindings)
        if family.reach != "attribute":
            return {family.name: holders}
        if len(holders) <= _MOST_INSTANCES:
            names = [self._name_of(holder) for holder in holders]
            if all(names) and len(set(names)) == len(names):
                return {f"{n}.{family.name}": [h] for n, h in zip(names, holders, strict=True)}
        return {f"{self._owner_name(family)}.{family.name}": holders}

    def _name_of(self, target: int) -> str:
        return next((name for name in self._variables.names_of(target) if name not in _SELVES), "")


def _sample(steps: Sequence[int]) -> list[int]:
    return [*steps] if len(steps) <= 2 * _SAMPLE else [*steps[:_SAMPLE], *steps[-_SAMPLE:]]


def _first_bound(family: Family) -> int:
    return next(iter(family.bindings.values()))[0]
