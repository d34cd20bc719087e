"""Proves that a sleeping task shares nothing, so that others can tell only when it ends.

Its code must name nothing but `asyncio.sleep`, pure built-ins, constants and functions of the same
kind, and its data must be constant or its own. Whatever is in doubt counts as shared.
"""

from __future__ import annotations

import builtins
import dis
import gc
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from types import (
    CellType,
    CodeType,
    CoroutineType,
    FrameType,
    FunctionType,
    GeneratorType,
    MethodDescriptorType,
    MethodType,
)
from typing import TYPE_CHECKING, Any

from tracer.object_graph import reachable
from tracer.recording.hooks.pacing import Pacer

if TYPE_CHECKING:
    from tracer.findings.run import RunView
    from tracer.recording.asyncio_adapter.records import TaskRecord

_ATOMS = {type(None), bool, int, float, str, bytes, range}
_CONTAINERS = {list, tuple, dict, set, frozenset}
_ITERABLES: Sequence[Any] = ([], (), "", range(0), {}, {}.values(), {}.items(), set())
_OWNABLE = {
    *(CellType, CoroutineType, GeneratorType, enumerate, zip, *_CONTAINERS),
    *(type(iter(iterable)) for iterable in _ITERABLES),
}
_PURE = {
    *(abs, all, any, divmod, enumerate, len, max, min, reversed, round, sorted, sum, zip),
    *(_ATOMS | _CONTAINERS),
}
_REACHING_OUT = {
    *("STORE_GLOBAL", "DELETE_GLOBAL", "STORE_ATTR", "DELETE_ATTR", "LOAD_NAME"),
    *("IMPORT_NAME", "LOAD_BUILD_CLASS"),
    "PUSH_EXC_INFO",  # A task that handles its cancellation can tell others how far it had got.
}
_MOST_OBJECTS = 1_000


def independent_tasks(run: RunView) -> list[TaskRecord]:
    """Find the asyncio tasks that are asleep and share nothing."""
    proof, live = _Proof(run), run.tasks.live.values() if run.tasks else ()
    asleep = ((record, record.task()) for record in live if record.reason == "timer")
    return [record for record, task in asleep if task and proof.owns_its_data(task.get_coro())]


class _Proof:
    def __init__(self, run: RunView) -> None:
        self._files = run.files
        self._text = "\n".join(source.text for source in run.sources)
        self._verdicts: dict[CodeType, bool] = {}

    def owns_its_data(self, coroutine: object) -> bool:
        """Whether nothing outside a coroutine refers to its objects, by their reference counts."""
        if type(coroutine) is not CoroutineType:
            return False
        objects = [*islice(reachable([coroutine], self._own_parts), _MOST_OBJECTS)]
        if len(objects) == _MOST_OBJECTS or any(self._parts(each) is None for each in objects):
            return False
        within = Counter(id(part) for each in objects for part in self._own_parts(each))
        # Two more are ours: the list's, and the argument. The coroutine is its task's.
        others = range(1, len(objects))
        return all(sys.getrefcount(objects[n]) == within[id(objects[n])] + 2 for n in others)

    def _own_parts(self, obj: object) -> list[object]:
        parts = (part for part in self._parts(obj) or () if type(part) not in (CodeType, FrameType))
        return [part for part in parts if not self._is_constant(part)]

    def _parts(self, obj: Any) -> list[object] | None:
        """List what an object refers to, or give None for a kind that a task cannot own."""
        kind = type(obj)
        if kind is CoroutineType and obj.cr_code is sys.modules["asyncio"].sleep.__code__:
            return [obj.cr_frame.f_locals["result"]] if obj.cr_frame else []
        if kind is FunctionType and self._is_closed(obj.__code__, obj):
            return [obj.__closure__, obj.__defaults__, obj.__kwdefaults__]
        return gc.get_referents(obj) if kind in _OWNABLE else None

    def _is_constant(self, obj: Any) -> bool:
        kind = type(obj)
        if kind in (tuple, frozenset):
            return all(map(self._is_constant, obj))
        if kind is FunctionType:
            is_plain = not (obj.__closure__ or obj.__kwdefaults__)
            return obj is sys.modules["asyncio"].sleep or (
                is_plain
                and self._is_closed(obj.__code__, obj)
                and self._is_constant(obj.__defaults__)
            )
        if kind is MethodType:  # The hook that waits on the stack for a comprehension's result.
            return obj.__func__ is Pacer.built
        if kind is MethodDescriptorType:
            return obj.__objclass__ in _PURE
        return kind in _ATOMS or any(obj is pure for pure in _PURE)

    def _is_closed(self, code: CodeType, function: FunctionType) -> bool:
        if code not in self._verdicts:
            self._verdicts[code] = False  # Which is also the answer for recursion.
            inner = (constant for constant in code.co_consts if type(constant) is CodeType)
            self._verdicts[code] = (
                code.co_filename in self._files
                and all(self._stays_in(*pair, function) for pair in pairwise(_own_steps(code)))
                and all(self._is_closed(each, function) for each in inner)
            )
        return self._verdicts[code]

    def _stays_in(
        self, one: dis.Instruction, then: dis.Instruction, function: FunctionType
    ) -> bool:
        name = one.argval
        if one.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            return not name.startswith(("_", "cr_", "gi_", "ag_"))
        if one.opname != "LOAD_GLOBAL":
            return one.opname not in _REACHING_OUT
        value = function.__globals__.get(name, vars(builtins).get(name, sys))
        if value is sys.modules["asyncio"]:
            return then.opname in ("LOAD_ATTR", "LOAD_METHOD") and then.argval == "sleep"
        may_change = re.search(rf"\bglobal\b.*\b{name}\b|[.'\"]{name}\b", self._text)
        return not may_change and (name.isupper() or callable(value)) and self._is_constant(value)


def _own_steps(code: CodeType) -> Iterator[dis.Instruction]:
    """Without those that use an attribute of the hooks, as the count of a loop's turns does."""
    is_hooks = False
    for step in dis.Bytecode(code):
        if not is_hooks:
            yield step
        is_hooks = step.opname == "LOAD_CONST" and type(step.argval).__module__ != "builtins"
