"""What a run did, apart from how its source is laid out. Snapshots compare this.

Moving code changes line numbers, the order in which the top level binds its names, and with that
the number of every object. So lines and definitions are left out, a global's first value is told
where the global is next changed, and objects are numbered in the order in which they are used.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import zip_longest
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import astuple, replace

from tracer.trace import events as ev
from tracer.trace.header import BLOCK
from tracer.trace.masking.shapes import MARK
from tracer.trace.model import Trace
from tracer.trace.values import Opaque, Ref, Value

Fact: TypeAlias = tuple[int, str]
"""A step, and what it did. As text, 1 differs from True and from 1.0."""

_LINE_NUMBER = re.compile(r'(?:\S+\.py(?::|", line )|\blines? )\d+')
_TURNS = ev.Spawn | ev.Run | ev.Wait | ev.End
_DEFINED = ("function ", "class ")
_IMPORTED = ("<function ", "<class ", "<module ")


def first_difference(a: Trace, b: Trace) -> tuple[Fact, Fact] | None:
    """Where each run first does what the other does not. None if they behave alike."""
    pairs = zip_longest(_Behaviour(a).facts(), _Behaviour(b).facts())
    # Marks are numbered from the top of the source, so moving code changes their numbers too.
    differing = ((x, y) for x, y in pairs if x[1] != y[1])
    return next(((x, y) for x, y in differing if _unnumbered(x) != _unnumbered(y)), None)


class _Behaviour:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._index = trace.index
        self._modules = set(trace.index.modules)
        self._numbers: dict[int, int] = {}
        self._untold: deque[ev.New] = deque()
        self._first_values: dict[tuple[int, Value], tuple[int, ev.Set]] = {}
        self._changed: set[tuple[int, Value]] = set()

    def facts(self) -> Iterator[Fact]:
        header, last = self._trace.header, len(self._trace) - 1
        # How many turns a spin makes before it is stopped depends on the steps that came before.
        end = min((f.step for f in header.findings if f.is_spin), default=last)
        for step, event in self._in_order(end):
            yield from self._of_step(step, event)
        # A function's module holds much that the function has nothing to do with.
        if "::" not in header.program:
            for step, event in sorted(self._first_values.values(), key=lambda s: str(s[1].key)):
                yield self._fact(step, self._of_change(event))
        for finding in header.findings:
            message = "" if finding.is_spin else _without_line_numbers(finding.message)
            yield finding.step, f"{finding.kind}: {message}"
        chosen = sorted((p.name, p.value) for p in header.parameters if p.is_changed)
        yield last, f"the end {chosen} {header.argv} {header.exit_status}"

    def _in_order(self, end: int) -> Iterator[tuple[int, ev.Event]]:
        """Real time and the turns of threads differ between runs, so each thread is told apart."""
        header, spots = self._trace.header, self._index.spots
        skipped = {ev.Line, ev.New, *([ev.Clock] if header.outside or header.live else [])}
        of_threads: defaultdict[int, list[tuple[int, ev.Event]]] = defaultdict(list)
        for step, event in enumerate(self._trace.events[: end + 1]):
            kind = type(event)
            if kind in skipped or (isinstance(event, _TURNS) and event.task < ev.SCRIPT):
                continue
            if (task := spots[step].task) is not None and task < ev.SCRIPT:
                of_threads[task].append((step, event))
            else:
                yield step, event
        for steps in of_threads.values():
            yield from steps

    def _of_step(self, step: int, event: ev.Event) -> Iterator[Fact]:
        match event:
            case ev.Call(scope) | ev.Return(scope, _, False) if scope in self._modules:
                return
            case ev.Call(scope) | ev.Return(scope) if self._is_expression(scope):
                return
            case ev.Set(target) | ev.Delete(target) if self._is_side_object(target):
                return
            case ev.Set() if self._is_definition(event):
                return
            case ev.Set(scope, name) | ev.Delete(scope, name) if scope in self._modules:
                if first := self._first_values.pop((scope, name), None):
                    yield self._fact(first[0], self._of_change(first[1]))
                elif type(event) is ev.Set and self._is_first_at_top_level(step, event):
                    self._first_values[scope, name] = step, event
                    return
                self._changed.add((scope, name))
                told = self._of_change(event)
            case ev.Set() | ev.Delete() | ev.Splice() | ev.Clear() | ev.Batch():
                told = self._of_change(event)
            case ev.Call(scope, function, args, outer):
                called = self._trace.header.functions[function]
                scopes = self._number(scope), outer and self._number(outer)
                told = called.name, called.parameters, self._plain(args), scopes
            case ev.Return(scope) | ev.Yield(scope) | ev.Resume(scope):
                told = self._plain(replace(event, scope=self._number(scope)))
            case ev.Enqueue():
                told = self._plain(replace(event, site=()))
            case ev.Output(text, True):  # Logs and tracebacks say where they come from.
                told = "stderr", _without_line_numbers(text)
            case _:
                told = self._plain(event)
        yield self._fact(step, told)

    def _of_change(self, change: ev.Change) -> object:
        if isinstance(change, ev.Batch):
            return [self._of_change(edit) for edit in change.edits]
        if isinstance(change, ev.Set):
            change = replace(change, value=self._field(change.target, change.key, change.value))
        return self._plain(replace(change, target=self._number(change.target)))

    def _fact(self, step: int, told: object) -> Fact:
        """A step's fact includes the first content of each object that it mentions first."""
        parts = [told]
        while self._untold:
            new = self._untold.popleft()
            items: list[object] = list(new.items)
            if new.shape == "object":
                pairs = zip(new.items[::2], new.items[1::2], strict=True)
                by_name = sorted(pairs, key=lambda pair: str(pair[0]))
                items = [(key, self._field(new.target, key, value)) for key, value in by_name]
            parts.append((new.type, self._plain(items)))
        return step, repr(parts)

    def _plain(self, value: object) -> object:
        if isinstance(value, Ref):
            return "Ref", self._number(value.id)
        if isinstance(value, Struct):
            return type(value).__name__, self._plain(astuple(value))
        if isinstance(value, list | tuple):
            return list(map(self._plain, value))
        return value

    def _number(self, target: int) -> int:
        if target in self._modules:
            return 0
        if target not in self._numbers:
            self._numbers[target] = len(self._numbers) + 1
            if isinstance(birth := self._index.birth(target), ev.New):
                self._untold.append(birth)
        return self._numbers[target]

    def _field(self, target: int, key: Value, value: Value) -> Value:
        """A field's value, or None for the line since which a lock is held, as lines may move."""
        birth = self._index.birth(target) if key == "since" else None
        is_lock = isinstance(birth, ev.New) and birth.shape == "object" and "holder" in birth.items
        return None if is_lock else value

    def _is_expression(self, scope: int) -> bool:
        """Whether a scope is a lambda's or a comprehension's, which format 1 did not record."""
        is_python = self._trace.header.language == "python"
        return is_python and self._index.function_of(scope).name == BLOCK

    def _is_side_object(self, target: int) -> bool:
        """Format 1 did not record the attributes of exceptions and containers either."""
        birth = self._index.birth(target)
        return isinstance(birth, ev.New) and birth.type.startswith(ev.ATTRIBUTES_OF)

    def _is_definition(self, event: ev.Set) -> bool:
        """Whether this is a `def`, a `class` or an `import`."""
        if not isinstance(self._index.birth(event.target), ev.Call):
            return False
        if new := self._index.object_of(event.value):
            return any(new.type == f"{kind}{event.key}" for kind in _DEFINED)
        text = event.value.text if isinstance(event.value, Opaque) else ""
        return text.startswith("<module ") or (
            text.startswith(_IMPORTED) and text.endswith((f" {event.key}>", f".{event.key}>"))
        )

    def _is_first_at_top_level(self, step: int, event: ev.Set) -> bool:
        is_new = (event.target, event.key) not in self._changed
        return is_new and self._index.spots[step].scope == event.target


def _unnumbered(fact: Fact) -> str:
    return MARK.sub("[masked]", fact[1])


def _without_line_numbers(text: str) -> str:
    return _LINE_NUMBER.sub("a line", text)
