"""Ends the program's objects as Python's exit would, in a process that goes on."""

from __future__ import annotations

import gc
import io
import sys
import weakref
from collections.abc import Collection, Container, Iterator
from contextlib import suppress
from itertools import compress
from types import FrameType, FunctionType, GeneratorType, ModuleType
from typing import Any

from tracer.classes import module_of, of_class
from tracer.object_graph import reachable

_BUFFERED = {io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom}
_SHARED = (type, ModuleType, FunctionType, FrameType)
"""These lead to everything, so a search for what a variable holds stops at them."""


def finalize_modules(names: Collection[str], files: Container[str], *, in_use: bool) -> None:
    """Unload the program's modules. Their globals stay whole if a thread has them `in_use`.

    All that is older than the run is frozen, so the collector lists only the run's objects.
    """
    namespaces = {id(vars(sys.modules[name])) for name in names if _is_module(name)}
    flush_files()  # The collector may close a file before the buffer that is to go into it.
    # As in Python, this puts each object before those that it holds, and they end in that order.
    gc.collect()
    for name in names:
        sys.modules.pop(name, None)
    gc.collect()
    if not in_use and (kept := _surviving(namespaces, names)):
        _finalize_own_objects(names, files)
        _release_resources(kept, names)
        flush_files()


def flush_files() -> None:
    """Flush the files that the run has left open. A pipe is left alone, as it could block."""
    objects = gc.get_objects()
    buffered = set(map(id, _BUFFERED))
    for file in compress(objects, map(buffered.__contains__, map(id, map(type, objects)))):
        with suppress(Exception):  # It is closed, or fails again when Python closes it.
            if file.seekable():
                file.flush()


def _is_module(name: str) -> bool:
    return issubclass(type(sys.modules.get(name)), ModuleType)


def _surviving(namespaces: set[int], names: Container[str]) -> list[dict[str, object]]:
    """One class in `typing`'s cache keeps all globals, and only a real exit would clear that."""
    objects = gc.get_objects()
    found = compress(objects, map(namespaces.__contains__, map(id, objects)))
    return [each for each in found if type(each) is dict and each.get("__name__") in names]


def _finalize_own_objects(names: Container[str], files: Container[str]) -> None:
    """Do as the collector does with garbage: call each finalizer once, while all is in place."""
    objects = gc.get_objects()
    classes = {id(cls): cls for cls in map(type, objects)}
    own = {key for key, cls in classes.items() if _is_own(cls, names) and _has_finalizer(cls)}
    mortal = [
        obj
        for obj in objects
        if id(type(obj)) in own or (type(obj) is GeneratorType and obj.gi_code.co_filename in files)
    ]
    if mortal:
        import ctypes

        signature = ctypes.PYFUNCTYPE(None, ctypes.py_object)
        call_finalizer = signature(("PyObject_CallFinalizer", ctypes.pythonapi))
        for obj in mortal:
            call_finalizer(ctypes.py_object(obj))


def _release_resources(namespaces: list[dict[str, object]], names: Container[str]) -> None:
    """Unbind the variables that hold a library's object with a finalizer, such as a zip file.

    A library may share such an object, so only the loss of its last reference can end it. If it
    lives on, the variable is bound again, for any callback that a library has kept.
    """
    unbound = []
    for owner, name in [*_Resources(names).variables(namespaces)]:
        with suppress(TypeError):
            unbound.append((owner, name, weakref.ref(_variables(owner)[name])))
        if type(owner) is dict:
            del owner[name]
        else:
            type.__delattr__(owner, name)
    gc.collect()
    for owner, name, reference in unbound:
        if (value := reference()) is not None:
            (dict.__setitem__ if type(owner) is dict else type.__setattr__)(owner, name, value)


class _Resources:
    def __init__(self, names: Container[str]) -> None:
        self._names = names
        self._unsearched = set(map(id, gc.get_objects()))

    def variables(self, namespaces: list[dict[str, object]]) -> Iterator[tuple[Any, str]]:
        """The globals and class attributes that lead to one, each with its dict or class."""
        values = {id(value): value for each in namespaces for value in each.values()}.values()
        classes = [v for v in values if issubclass(type(v), type) and _is_own(v, self._names)]
        for owner in (*namespaces, *classes):
            for name, value in [*_variables(owner).items()]:
                if not str(name).startswith("__") and self._leads_to_one(value):
                    yield owner, name

    def _leads_to_one(self, value: object) -> bool:
        def is_unsearched(obj: object) -> bool:
            return id(obj) in self._unsearched and not issubclass(type(obj), _SHARED)

        if not is_unsearched(value):
            return False
        seen = set()
        for obj in reachable([value], lambda each: filter(is_unsearched, gc.get_referents(each))):
            if _has_finalizer(type(obj)) and not _is_own(type(obj), self._names):
                return True
            seen.add(id(obj))
        self._unsearched -= seen
        return False


def _variables(owner: Any) -> Any:
    return owner if type(owner) is dict else of_class(owner, "__dict__")


def _is_own(cls: Any, names: Container[str]) -> bool:
    return module_of(cls) in names


def _has_finalizer(cls: type) -> bool:
    return any("__del__" in of_class(base, "__dict__") for base in of_class(cls, "__mro__"))
