"""Reads what Python keeps about any class, without running the program's code."""

from typing import Any

_OF_CLASS = dict(vars(type))


def of_class(cls: Any, name: str) -> Any:
    """A class's own `__name__`, `__dict__` or `__mro__`, whatever its metaclass."""
    try:
        return _OF_CLASS[name].__get__(cls)
    except AttributeError:
        return ""


def module_of(cls: Any) -> str:
    """The name of a class's module, or "". A class may lack `__module__`, or put anything there."""
    module = of_class(cls, "__module__")
    return module if isinstance(module, str) else ""
