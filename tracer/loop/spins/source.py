"""What the source says about a loop. Unlike bytecode, it is the same recorded or not."""

from __future__ import annotations

import ast
import linecache
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple, TypeAlias

Loop: TypeAlias = ast.While | ast.For | ast.AsyncFor
Function: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

REPORTS = frozenset({"print", "debug", "info", "warning", "error", "exception"})
ENDLESS = frozenset({"count", "cycle", "repeat"})
_EXHAUSTION = frozenset(
    {"QueueEmpty", "Empty", "StopIteration", "StopAsyncIteration", "IndexError", "KeyError"}
)
_SPECIAL_METHODS = [
    f"__{name}__"
    for name in ("bool", "len", "call", "contains", "getitem", "next", "anext", "await")
    + ("enter", "aenter", "exit", "aexit", "eq", "ne", "lt", "le", "gt", "ge")
]


class Site(NamedTuple):
    """The line where a frame stands, or the first line of a function that is `queued`."""

    file: str
    line: int
    queued: bool


class Names(NamedTuple):
    variables: set[str]
    attributes: set[str]
    ignored: frozenset[tuple[str, ...]] = frozenset()
    """Entries of dicts, each by its variable and its key."""


class Outline:
    """The loops and functions of one file."""

    def __init__(self, text: str) -> None:
        try:
            with warnings.catch_warnings(action="ignore"):  # Compiling it has given them once.
                self.nodes = list(ast.walk(ast.parse(text)))
        except (SyntaxError, ValueError):  # The file has changed since.
            self.nodes = []
        self._loops = [node for node in self.nodes if isinstance(node, Loop)]
        self._functions = [node for node in self.nodes if isinstance(node, Function)]
        self.definitions: defaultdict[str, list[Function]] = defaultdict(list)
        for function in self._functions:
            self.definitions[getattr(function, "name", "")].append(function)

    def loops_around(self, line: int) -> list[Loop]:
        """The loops that hold a line within its own function, outermost first."""
        starts = [f.lineno for f in self._functions if holds(f, line) and f.lineno < line]
        start = max(starts, default=0)
        return [loop for loop in self._loops if holds(loop, line) and loop.lineno > start]

    def repeated_at(self, site: Site) -> Loop | Function | None:
        """The code that runs again and again, if the program is spinning at this site."""
        if not site.queued:
            return next(iter(self.loops_around(site.line)), None)
        for function in self._functions:
            head = [function, *getattr(function, "decorator_list", ())]
            if site.line == min(node.lineno for node in head):
                return function
        return None


@lru_cache(maxsize=16)
def outline_of(text: str) -> Outline:
    return Outline(text)


def outline_at(file: str) -> Outline:
    linecache.checkcache(file)  # It may have been edited since an earlier run.
    return outline_of("".join(linecache.getlines(file)))


def tallies(sites: Iterable[Site]) -> set[str]:
    """The names that the code at these sites counts up or down, and never acts on."""
    uses = _Uses()
    for site in sites:
        outline = outline_at(site.file)
        if code := outline.repeated_at(site):
            uses.read(code, outline)
    if uses.counters and uses.counters.isdisjoint(uses.consulted):
        uses.counted.add("count()")
    return (uses.counted | uses.counters) - uses.consulted


class _Uses:
    def __init__(self) -> None:
        self.counted: set[str] = set()
        self.counters: set[str] = set()
        """The variables of loops over `itertools.count()`."""
        self.consulted: set[str] = set()
        self._read: set[ast.AST] = set()

    def read(self, code: Loop | Function, outline: Outline) -> None:
        """Read some code, and the functions of its file that it may call."""
        todo = [code]
        while todo:
            if (code := todo.pop()) not in self._read:
                self._read.add(code)
                self._visit(code, returns_leave=isinstance(code, Loop))
                # A property is called without a call, and a special method without its name.
                named = {*map(name_of, ast.walk(code)), *_SPECIAL_METHODS} - {""}
                todo += [f for name in named for f in outline.definitions.get(name, ())]

    def _visit(self, node: ast.AST, returns_leave: bool) -> None:
        children: Iterable[ast.AST] = ast.iter_child_nodes(node)
        if counted := _counted_by(node):
            self.counted.add(counted)
            children = _all_but(node, counted)
        elif isinstance(node, ast.For) and is_call_of(node.iter, {"count"}):
            self.counters.add(name_of(node.target))
        elif isinstance(node, ast.If):
            children = [node.test, *_while_spinning(node, returns_leave)]
        elif is_call_of(node, REPORTS):
            children = ()
        elif isinstance(getattr(node, "ctx", None), ast.Load):
            self.consulted.add(name_of(node))
        for child in children:
            self._visit(child, returns_leave)


def _while_spinning(choice: ast.If, returns_leave: bool) -> Iterator[ast.stmt]:
    """The statements of an `if`, less the plain ones on a way out, as in `resolve(spins)`."""
    for branch, other in ((choice.body, choice.orelse), (choice.orelse, choice.body)):
        leaves = bool(branch) and isinstance(branch[-1], ast.Break | ast.Return | ast.Raise)
        stops_counting = any(map(_counted_by, other)) and not any(map(_counted_by, branch))
        for statement in branch:
            plain = isinstance(statement, ast.Expr) or (
                returns_leave and isinstance(statement, ast.Return)
            )
            if not (plain and (leaves or stops_counting)):
                yield statement


def _counted_by(node: ast.AST) -> str:
    """The `n` of `n += 1` or `n = n + 1`."""
    if isinstance(node, ast.AugAssign) and isinstance(node.op, ast.Add | ast.Sub):
        return name_of(node.target)
    if isinstance(node, ast.Assign) and isinstance(total := node.value, ast.BinOp):
        name = name_of(total.left)
        if isinstance(total.op, ast.Add | ast.Sub) and [*map(name_of, node.targets)] == [name]:
            return name
    return ""


def _all_but(update: ast.AST, counted: str) -> Iterator[ast.AST]:
    """The parts of an update that are not the count itself."""
    for child in ast.iter_child_nodes(update):
        if name_of(child) == counted or isinstance(child, ast.BinOp):
            yield from _all_but(child, counted)
        else:
            yield child


def name_of(node: ast.AST) -> str:
    """What an expression calls its value: `n`, `self.n`, `stats["n"]` and `n[i]` all give n."""
    if isinstance(node, ast.Subscript):
        key = node.slice.value if isinstance(node.slice, ast.Constant) else None
        return key if isinstance(key, str) else name_of(node.value)
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def is_call_of(node: ast.AST, names: Iterable[str]) -> bool:
    return isinstance(node, ast.Call) and name_of(node.func) in names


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


def names(code: ast.AST) -> set[str]:
    return {name_of(node) for node in ast.walk(code) if isinstance(node, ast.Name | ast.Attribute)}


def catches(handler: ast.ExceptHandler, errors: Iterable[str]) -> bool:
    return handler.type is not None and not names(handler.type).isdisjoint(errors)
