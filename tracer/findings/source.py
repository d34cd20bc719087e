"""The structure of the program's source: its loops, its functions, and which may call which."""

from __future__ import annotations

import ast
import warnings
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import PurePath
from typing import TypeAlias

from tracer.findings.name_resolution import library_name, resolve, symbol
from tracer.findings.receivers import Def, resolve_receivers
from tracer.recording.places import Place
from tracer.trace.header import Source

Loop: TypeAlias = ast.While | ast.For | ast.AsyncFor
Function: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Suspension: TypeAlias = ast.Await | ast.AsyncFor | ast.AsyncWith

_MOST_CHARACTERS = 300_000
_EXHAUSTION = frozenset(
    {"QueueEmpty", "Empty", "StopIteration", "StopAsyncIteration", "IndexError", "KeyError"}
)


class Outline:
    """The loops and functions of one file."""

    def __init__(self, tree: ast.Module) -> None:
        self.nodes = list(ast.walk(tree))
        self.functions = [node for node in self.nodes if isinstance(node, Function)]
        self._loops = [node for node in self.nodes if isinstance(node, Loop)]

    def function_around(self, line: int) -> Function | None:
        """The innermost function whose body holds a line."""
        named = (f for f in reversed(self.functions) if not isinstance(f, ast.Lambda))
        return next((f for f in named if holds(f, line) and f.body[0].lineno <= line), None)

    def function_at(self, line: int) -> Function | None:
        """The function whose code object starts at a line."""
        for function in self.functions:
            if line == min(n.lineno for n in [function, *getattr(function, "decorator_list", ())]):
                return function
        return None

    def loops_around(self, line: int) -> list[Loop]:
        """The loops that hold a line within its own function, outermost first."""
        function = self.function_around(line)
        start = function.lineno if function else 0
        return [loop for loop in self._loops if holds(loop, line) and loop.lineno > start]

    def blocks(self) -> Iterator[list[ast.stmt]]:
        bodies = (getattr(node, "body", None) for node in self.nodes)
        return (body for body in bodies if body and isinstance(body, list))


class Code:
    """All the program's files, with their names resolved."""

    def __init__(self, sources: Sequence[Source]) -> None:
        trees = [_parse(source.text) for source in sources]
        paths = (PurePath(source.path).with_suffix("") for source in sources)
        resolve(trees, {part for path in paths for part in path.parts})
        self.files = list(map(Outline, trees))
        self.nodes = [node for file in self.files for node in file.nodes]
        self._by_source = dict(zip(sources, self.files, strict=True))
        self._definitions = defaultdict[str, list[Def]](list)
        for node in self.nodes:
            if isinstance(node, Def):
                self._definitions[symbol(node)].append(node)
        resolve_receivers(self.nodes, self.definitions)

    def file_of(self, place: Place) -> Outline:
        return self._by_source[place.source]

    def loops_around(self, place: Place) -> list[Loop]:
        return self.file_of(place).loops_around(place.line)

    def function_around(self, place: Place) -> Function | None:
        return self.file_of(place).function_around(place.line)

    def definitions(self, name: ast.AST) -> list[Def]:
        """The program's functions that a name or an attribute may stand for."""
        is_name = isinstance(name, ast.Name | ast.Attribute)
        return self._definitions.get(symbol(name), []) if is_name else []

    def reached_from(
        self, code: Iterable[ast.AST], besides: Container[ast.AST] = ()
    ) -> list[ast.AST]:
        """The nodes of some code, and of every function of the program's that it may call."""
        todo = list(dict.fromkeys(code))
        seen, nodes = set(todo), dict[ast.AST, None]()
        while todo:
            for node in (each for each in ast.walk(todo.pop()) if each not in besides):
                nodes[node] = None
                todo += (called := [f for f in self.definitions(node) if f not in seen])
                seen.update(called)
        return list(nodes)


def is_quick_to_read(sources: Sequence[Source]) -> bool:
    """Whether `code_of` is worth its time, only to stop an endless run sooner."""
    return sum(len(source.text) for source in sources) <= _MOST_CHARACTERS


def code_of(sources: Sequence[Source]) -> Code:
    return _code(tuple(sources))


_code = lru_cache(maxsize=4)(Code)


@lru_cache(maxsize=16)
def outline_of(source: Source) -> Outline:
    """One file with no name resolved, which is far quicker to get than `code_of`."""
    return Outline(_parse(source.text))


def _parse(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):  # Compiling it has given them once.
            return ast.parse(text)
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def holds(node: ast.stmt | ast.expr, line: int) -> bool:
    return node.lineno <= line <= (node.end_lineno or node.lineno)


def exits(loop: Loop) -> Iterator[tuple[ast.expr, ...]]:
    """For each way out of a loop, the conditions that lead there. Giving up on an error is none."""
    if isinstance(loop, ast.While) and not isinstance(loop.test, ast.Constant):
        yield (loop.test,)
    todo: list[tuple[ast.AST, tuple[ast.expr, ...], bool]] = [(n, (), True) for n in loop.body]
    while todo:
        node, guards, is_own = todo.pop()
        is_error = isinstance(node, ast.ExceptHandler) and not catches(node, _EXHAUSTION)
        if isinstance(node, ast.Return) or (isinstance(node, ast.Break) and is_own):
            yield guards
        elif not (is_error or isinstance(node, Function | ast.ClassDef)):
            inner = (*guards, node.test) if isinstance(node, ast.If) else guards
            is_own = is_own and not isinstance(node, Loop)
            todo += [(child, inner, is_own) for child in ast.iter_child_nodes(node)]


def exit_conditions(*loops: Loop) -> list[ast.expr]:
    """The conditions of all the ways out of these loops."""
    return [guard for loop in loops for guards in exits(loop) for guard in guards]


def risks(nodes: Iterable[ast.AST]) -> Iterator[ast.expr]:
    """The divisors and look-ups, which can come to fail as a count grows."""
    for node in nodes:
        match node:
            case ast.Subscript(slice=index) if not isinstance(index, ast.Constant):
                yield node
            case ast.BinOp(op=ast.Div() | ast.FloorDiv() | ast.Mod(), right=divisor):
                yield divisor
            case ast.AugAssign(op=ast.Div() | ast.FloorDiv() | ast.Mod(), value=divisor):
                yield divisor


def catches(handler: ast.ExceptHandler, errors: Iterable[str]) -> bool:
    caught = {library_name(node) for node in ast.walk(handler.type)} if handler.type else set()
    return not caught.isdisjoint(errors)
