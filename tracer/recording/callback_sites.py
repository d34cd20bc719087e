"""Finds where the program wrote a callback, so that a reader can name it by its source text."""

from collections.abc import Mapping
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any, TypeAlias

Site: TypeAlias = tuple[int, ...]
"""As `Enqueue.site`. It is empty for a callback that is not the program's own."""

_MOST_WRAPPERS = 8


class CallbackSites:
    def __init__(self, files: Mapping[str, int]) -> None:
        self._files = files
        self._known: dict[int, tuple[Site, CodeType]] = {}
        """By the `id` of a code object, which is slow to hash and so is kept alive here."""

    def of(self, function: Any) -> Site:
        for _ in range(_MOST_WRAPPERS):
            kind = type(function)
            if kind is partial or kind is MethodType:
                function = function.func if kind is partial else function.__func__
            elif kind is not FunctionType:
                break
            elif (code := function.__code__).co_filename in self._files:
                if id(code) not in self._known:
                    self._known[id(code)] = (self._files[code.co_filename], *_extent(code)), code
                return self._known[id(code)][0]
            else:
                function = function.__dict__.get("__wrapped__")
        return ()


def _extent(code: CodeType) -> Site:
    """A function's first line. For a lambda, from where to where its instructions are written."""
    spans = [
        ((line, column or 0), (last_line, last_column))
        for line, last_line, column, last_column in code.co_positions()
        if line and last_line and last_column and code.co_name == "<lambda>"
    ]
    if not spans:
        return (code.co_firstlineno,)
    return (*min(start for start, _ in spans), *max(end for _, end in spans))
