"""Classifies modules and classes as the user's, a pure library's, tracer's or anyone else's."""

import sys
from enum import Enum, auto

from tracer.classes import module_of


class Origin(Enum):
    USER = auto()
    PURE = auto()
    """A library whose answers depend only on what it is given."""
    INERT = auto()
    """tracer, the event loop and logging, whose state cannot affect the program."""
    FOREIGN = auto()
    """Any other library. It may read the clock, random numbers or the outside world."""


RECORDER_PACKAGES = ("tracer.runner.", "tracer.findings.", "tracer.recording.")
"""The packages whose frames are on the program's stack without being part of the program."""
_PURE = (
    {"abc", "builtins", "contextlib", "contextvars", "copy", "dataclasses", "enum", "types"}
    | {"bisect", "collections", "collections_abc", "functools", "heapq", "math", "operator"}
    | {"asyncio", "json", "logging", "re", "reprlib", "string", "typing"}
)
_NO_STATE = ("traceback", "code", "Context", "member_descriptor", "getset_descriptor", "_abc_data")


def origin_of(module: object) -> Origin:
    if not (isinstance(module, str) and module):
        return Origin.FOREIGN
    package = module.partition(".")[0]
    if package == "tracer":
        pure = module.startswith("tracer.js.") and module != "tracer.js.realm"
        return Origin.PURE if pure else Origin.INERT
    if module == "__main__":
        return Origin.USER
    if package in sys.stdlib_module_names and package.lstrip("_") in _PURE:
        return Origin.PURE
    file = getattr(sys.modules.get(package), "__dict__", {}).get("__file__") or ""
    installed = "site-packages" in file or "dist-packages" in file
    return Origin.FOREIGN if installed or package in sys.stdlib_module_names else Origin.USER


def origin_of_type(kind: type) -> Origin:
    """The origin of a class. A user's class with a foreign base is foreign too."""
    own = origin_of(module_of(kind))
    if own is Origin.PURE and (kind.__name__ in _NO_STATE or module_of(kind) == "logging"):
        return Origin.INERT
    if is_a(kind, "asyncio", "AbstractEventLoop"):
        return Origin.INERT
    if own is Origin.USER and Origin.FOREIGN in (origin_of(module_of(b)) for b in kind.__mro__):
        return Origin.FOREIGN
    return own


def is_a(kind: type, module: str, name: str) -> bool:
    """`issubclass`, for a class of a module that the program may never import."""
    base = getattr(sys.modules.get(module), name, None)
    return base is not None and issubclass(kind, base)
