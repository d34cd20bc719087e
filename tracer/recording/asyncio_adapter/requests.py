"""Names the tasks that serve an HTTP request after it: `POST /orders #2`.

A request is recognised by its object, an ASGI scope or aiohttp's request, so no server is patched.
The variables of a coroutine are read through the collector, which leaves no copy of them behind.
"""

from __future__ import annotations

import gc
import sys
from collections import Counter
from collections.abc import Container, Iterator
from itertools import count
from types import CellType, CoroutineType
from typing import Any, NamedTuple

from tracer.classes import module_of
from tracer.recording.heap.constants import encodable

_LONGEST_TITLE = 48


class _Request(NamedTuple):
    task: int
    title: str
    name: str
    subtasks: Iterator[int]


class RequestNames:
    """The first task to hold a request gets its name. Later ones, as middleware makes, add `.1`."""

    def __init__(self, files: Container[str]) -> None:
        self._files = files
        self._totals = Counter[str]()
        self._open: dict[int, _Request] = {}
        """The requests whose first task has not ended, by the `id` of their object."""
        self._addresses: dict[int, int] = {}

    def of_new_task(self, task: int, coroutine: object) -> str | None:
        """Look among the task's arguments, where a server puts the request."""
        for value in _variables(coroutine):
            home = module_of(type(value))
            if home == "aiohttp.web_request":
                return self._name(task, value, f"{value.method} {value.path}")
            scope = getattr(value, "scope", None) if home.startswith("uvicorn.") else value
            if title := _title(scope):
                return self._name(task, scope, title)
        return None

    def of_started_task(self, task: int, coroutine: Any, given_name: str) -> str | None:
        """Look along the task's awaits, as for middleware or a client that calls the app itself."""
        if not _is_automatic(given_name):
            return None
        while type(coroutine) is CoroutineType and coroutine.cr_code.co_filename not in self._files:
            for value in _variables(coroutine):
                if title := _title(value):
                    return self._name(task, value, title)
            coroutine = coroutine.cr_await
        return None

    def task_ended(self, task: int) -> None:
        address = self._addresses.pop(task, 0)
        if address in self._open and self._open[address].task == task:
            del self._open[address]

    def _name(self, task: int, request: object, title: str) -> str:
        if len(title := encodable(title)) > _LONGEST_TITLE:
            title = f"{title[: _LONGEST_TITLE - 1]}…"
        if (known := self._open.get(id(request))) and known.title == title:
            return f"{known.name}.{next(known.subtasks)}"
        self._totals[title] += 1
        name = f"{title} #{self._totals[title]}"
        self._open[id(request)] = _Request(task, title, name, count(1))
        self._addresses[task] = id(request)
        return name


def _variables(coroutine: object) -> Iterator[Any]:
    for value in gc.get_referents(coroutine):
        yield from gc.get_referents(value) if type(value) is CellType else (value,)


def _title(scope: object) -> str | None:
    """The method and the path, if this is the ASGI scope of a request."""
    if type(scope) is not dict or type(kind := scope.get("type")) is not str:
        return None
    method, path = "WS" if kind == "websocket" else scope.get("method"), scope.get("path")
    is_request = kind in ("http", "websocket") and type(method) is type(path) is str
    return f"{method} {path}" if is_request else None


def _is_automatic(name: str) -> bool:
    """Whether a task's name is asyncio's `Task-7`, or its function's dotted one, as anyio gives."""
    package, dot, _ = name.partition(".")
    return name.startswith("Task-") or (bool(dot) and package in sys.modules)
