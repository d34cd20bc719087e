"""Finds the functions and classes of earlier cells that a cell uses, so that they are traced too.

Their source is put below the cell's and compiled with it, but does not run again. Instead each
live function borrows its newly compiled code for the length of the run.
"""

import ast
import gc
import linecache
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from types import CodeType, FunctionType


@dataclass
class Definition:
    """A top-level `def` or `class` of an earlier cell, with the live functions that it made."""

    node: ast.stmt
    first_line: int
    lines: list[str]
    functions: list[FunctionType]


def used_definitions(cell: ast.AST, namespace: Mapping[str, object]) -> list[Definition]:
    """Follow names from the cell to the definitions that it may call, and on from those."""
    unused, used = list(_live_definitions(namespace)), []
    todo = [cell]
    while todo:
        names = _names_in(todo.pop())
        names |= {type(namespace[name]).__name__ for name in names if name in namespace}
        for definition in [each for each in unused if not names.isdisjoint(_defined_by(each.node))]:
            unused.remove(definition)
            used.append(definition)
            todo.append(definition.node)
    return used


def _names_in(tree: ast.AST) -> set[str]:
    """Collect the variables and attributes that a syntax tree mentions."""
    nodes = (node for node in ast.walk(tree) if isinstance(node, ast.Name | ast.Attribute))
    return {node.id if isinstance(node, ast.Name) else node.attr for node in nodes}


def live_functions(namespace: Mapping[str, object]) -> list[FunctionType]:
    """List the notebook's functions, also methods and those that a decorator hides."""
    objects = gc.get_objects()
    return [obj for obj in objects if type(obj) is FunctionType and obj.__globals__ is namespace]


def code_by_place(code: CodeType) -> dict[tuple[int, str], CodeType]:
    """Index the functions in compiled code by first line and name. Lambdas may share both."""
    found = {} if code.co_name == "<lambda>" else {(code.co_firstlineno, code.co_name): code}
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            found |= code_by_place(constant)
    return found


def _live_definitions(namespace: Mapping[str, object]) -> Iterator[Definition]:
    by_cell: defaultdict[str, list[FunctionType]] = defaultdict(list)
    for function in live_functions(namespace):
        by_cell[function.__code__.co_filename].append(function)
    for filename, functions in by_cell.items():
        lines = [line.rstrip("\n") for line in linecache.getlines(filename)]
        with suppress(SyntaxError):
            for node in ast.parse("\n".join(lines)).body:
                if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                    first = min(each.lineno for each in (node, *node.decorator_list))
                    last = node.end_lineno or first
                    if own := [f for f in functions if first <= f.__code__.co_firstlineno <= last]:
                        yield Definition(node, first, lines[first - 1 : last], own)


def _defined_by(node: ast.stmt) -> Iterator[str]:
    """Give a definition's name, and for a class the names of its methods too."""
    for each in (node, *node.body) if isinstance(node, ast.ClassDef) else (node,):
        if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield each.name
