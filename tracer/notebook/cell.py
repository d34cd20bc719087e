"""Turns a notebook cell into a module that the recorder can instrument."""

import ast
import inspect
from collections.abc import Mapping
from types import CodeType, FunctionType
from typing import cast

from tracer.notebook.definitions import code_by_place, used_definitions

BODY = "<cell>"
"""The name of the coroutine function that holds a cell with a top-level `await`."""
VALUE = "__value__"
"""The variable that takes the value of the cell's last expression."""


class Cell:
    """A cell's source, followed in `text` by the definitions from earlier cells that it uses."""

    def __init__(self, source: str, namespace: Mapping[str, object]) -> None:
        self._namespace = namespace
        self._is_async = bool(compile_plain(source, BODY).co_flags & inspect.CO_COROUTINE)
        lines = source.rstrip().split("\n")
        self._last_line = len(lines)
        self.borrowers: dict[FunctionType, tuple[int, str]] = {}
        """The functions of earlier cells, each with its first line in `text` and its name."""
        for position, definition in enumerate(used_definitions(ast.parse(source), namespace)):
            lines += ["", ""] if position else ["", "", "# Defined in earlier cells:", ""]
            shift = len(lines) + 1 - definition.first_line
            lines += definition.lines
            for function in definition.functions:
                code = function.__code__
                self.borrowers[function] = code.co_firstlineno + shift, code.co_name
        self.text = "\n".join(lines) + "\n"

    def tree(self) -> ast.Module:
        """Build the module. If the cell awaits, the module only defines the function `BODY`."""
        module = ast.parse(self.text)
        own = [node for node in module.body if node.lineno <= self._last_line]
        earlier = module.body[len(own) :]
        imports = [node for node in own if self._must_come_first(node)]
        own = [node for node in own if node not in imports]
        if own and isinstance(last := own[-1], ast.Expr):
            keep = ast.Assign([ast.Name(VALUE, ast.Store())], last.value)
            own[-1] = ast.copy_location(keep, last)
        # Assigning a variable to itself changes nothing, but puts its value in the trace.
        used = {node.id for node in ast.walk(module) if isinstance(node, ast.Name)}
        known = sorted(used.intersection(self._namespace))
        variables = ast.parse("; ".join(f"{name} = {name}" for name in known)).body
        # The test is false, but not constant, so that the compiler keeps the definitions.
        unrun = ast.If(ast.parse("not [0]", mode="eval").body, earlier or [ast.Pass()], [])
        body = [self._as_coroutine(own)] if self._is_async else own
        module.body = [*imports, *variables, unrun, *body]
        return ast.fix_missing_locations(module)

    def _must_come_first(self, node: ast.stmt) -> bool:
        """Python allows a future import only at the start, and `import *` in no function."""
        return isinstance(node, ast.ImportFrom) and (
            node.module == "__future__" or (self._is_async and node.names[0].name == "*")
        )

    def _as_coroutine(self, body: list[ast.stmt]) -> ast.stmt:
        """Wrap statements in an `async def` in which every variable is the notebook's."""
        codes = code_by_place(compile_plain(self.text, BODY)).values()
        names = {VALUE, *(name for code in codes for name in code.co_names)}
        function = ast.parse("async def cell(): pass").body[0]
        assert isinstance(function, ast.AsyncFunctionDef)
        function.name, function.body = BODY, [ast.Global(sorted(names)), *body]
        function.end_lineno = self._last_line
        _GlobalAnnotations().generic_visit(function)
        return function


class _GlobalAnnotations(ast.NodeVisitor):
    """Makes `x: int = 1` into `(x): int = 1`, the form that Python allows for a global."""

    def visit(self, node: ast.AST) -> None:
        if isinstance(node, ast.AnnAssign):
            node.simple = 0
        elif not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            self.generic_visit(node)


def compile_plain(source: str, filename: str) -> CodeType:
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    return cast(CodeType, compile(source, filename, "exec", flags, dont_inherit=True))
