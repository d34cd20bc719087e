"""Calls a function when a module has been imported, so that tracer need not import it first."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class ImportHook:
    """Calls `loaded` with the name of each module that it waits for, once that module has run."""

    def __init__(self, loaded: Callable[[str], object]) -> None:
        self._loaded = loaded
        self._waiting: set[str] = set()

    def wait_for(self, name: str) -> None:
        if not self._waiting and self not in sys.meta_path:
            sys.meta_path.insert(0, self)
        self._waiting.add(name)

    def close(self) -> None:
        self._waiting.clear()
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._waiting:
            return None
        # Only the later finders, some of which may be waiting for the same module.
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path) for finder in later)), None)
        if spec and spec.loader:
            spec.loader = _NotifyingLoader(spec, self._notify)  # type: ignore[assignment]
        return spec

    def _notify(self, name: str) -> None:
        if name in self._waiting:
            self._waiting.discard(name)
            self._loaded(name)


class _NotifyingLoader:
    """Stands in for a module's loader until the module runs, and then calls `notify`."""

    def __init__(self, spec: ModuleSpec, notify: Callable[[str], None]) -> None:
        self._spec, self._notify = spec, notify
        self._loader: Any = spec.loader

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._spec.loader = self._loader
        self._loader.exec_module(module)
        self._notify(self._spec.name)

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)


@contextmanager
def once_imported(name: str, make: Callable[[], AbstractContextManager[object]]) -> Iterator[None]:
    """Enter the context that `make` returns as soon as the module is loaded, which may be now."""
    with ExitStack() as stack:
        if name in sys.modules:
            stack.enter_context(make())
        else:
            hook = ImportHook(lambda _: stack.enter_context(make()))
            hook.wait_for(name)
            stack.callback(hook.close)
        yield
