"""How to read an object of each type without running any of the user's code.

`isinstance`, `len`, `iter` and `getattr` can all reach the user's methods, so objects are read
only through their type and through the methods of the built-in class that they derive from.
"""

from __future__ import annotations

import sys
from collections import OrderedDict, deque
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain, filterfalse
from types import FunctionType, GetSetDescriptorType, MemberDescriptorType, ModuleType
from typing import Any

from tracer.classes import module_of, of_class
from tracer.trace.events import Shape

Entries = list[tuple[object, object]]

_CONTAINERS = (list, deque, bytearray, tuple, dict, set, frozenset)
_OPEN_LIBRARY_CLASSES = {
    ("types", "SimpleNamespace"),
    ("argparse", "Namespace"),
    ("collections", "UserDict"),
    ("collections", "UserList"),
    ("collections", "ChainMap"),
}


@dataclass(frozen=True, slots=True)
class Kind:
    """`read` gives a list's items, or any other object's `(key, value)` pairs.

    A library's object has no `read`: only the attributes that the user's code sets are recorded.
    """

    name: str
    shape: Shape
    read: Callable[[Any], list[Any]] | None
    base: Any = None
    """The built-in container that the type derives from."""
    mirror: Callable[[], object] = dict
    size: Callable[[Any], int] = len
    """A container's length."""
    is_plain: bool = False
    """Whether it is a built-in container whose items are stored by its own methods."""
    is_weak: bool = False
    """Whether its instances can be weakly referred to."""
    attribute: Callable[[Any, str], object] | None = None
    """Reads one attribute, giving `UNSET` if there is none."""
    own_items: bool = False
    """Whether the user's code stores the items, and so records them itself."""
    fills_itself: bool = False
    """Whether reading a missing key adds it."""
    side_attribute: Callable[[Any, str], object] | None = None
    """Like `attribute`, for an exception or a container whose class gives it attributes."""
    stores_attributes_as_items: bool = False
    """Whether it is a container with a `__setattr__` of its own, which may set an item."""
    has_library_descriptors: bool = False
    """Whether reading an attribute can set one, as `functools.cached_property` does."""
    fields: tuple[str, ...] = ()
    """A named tuple's."""
    is_record: bool = False
    """Whether it is a frozen dataclass of the user's, which as a key is known by its fields."""
    is_definition: bool = False
    is_view: bool = False
    """Whether it is a library's object, shown through fields of our choosing."""


UNSET = object()
_attribute = object.__getattribute__


def inherited(cls: type, name: str) -> Any:
    """What a class or its nearest base defines under `name`, without binding it."""
    for base in of_class(cls, "__mro__"):
        if name in (members := of_class(base, "__dict__")):
            return members[name]
    return None


def is_users(cls: type, modules: Container[str]) -> bool:
    return any(module_of(base) in modules for base in of_class(cls, "__mro__"))


def classify(cls: type, modules: Container[str]) -> Kind:
    """The kind of the instances of `cls`. `modules` are the names of the user's own."""
    name = of_class(cls, "__name__")
    store = inherited(cls, "__setitem__")
    is_overridden = type(store) is FunctionType
    own_items = is_overridden and store.__module__ in modules
    is_weak = bool(of_class(cls, "__weakrefoffset__"))
    kind = partial(Kind, name, is_weak=is_weak, own_items=own_items)
    base: Any = next((base for base in _CONTAINERS if issubclass(cls, base)), None)
    if issubclass(cls, BaseException) or (base is not None and base is not cls):
        kind = partial(kind, side_attribute=_Attributes(cls, modules).one)
    if base is None:
        attributes, origin = _Attributes(cls, modules), (module_of(cls), name)
        is_open = is_users(cls, modules) or origin in _OPEN_LIBRARY_CLASSES
        options = inherited(cls, "__dataclass_params__")
        is_record = bool(is_open and options and options.frozen and options.eq)
        read = attributes.all if is_open else None
        is_lazy = is_open and _has_library_descriptors(cls, modules)
        kind = partial(kind, is_record=is_record, has_library_descriptors=is_lazy)
        return kind("object", read, attribute=attributes.one)
    size = len if cls is base else base.__len__
    kind = partial(kind, base=base, size=size, is_plain=not is_overridden)
    if inherited(cls, "__setattr__") is not inherited(base, "__setattr__"):
        kind = partial(kind, stores_attributes_as_items=True)
    if base is dict:
        entries = _ordered_entries if issubclass(cls, OrderedDict) else _entries
        fills = type(inherited(cls, "__missing__")) not in (FunctionType, type(None))
        return kind("dict", entries, fills_itself=fills)
    if base is set or base is frozenset:
        return kind("set", partial(_members, base))
    items = list.copy if base is list else partial(_items, base)
    fields = inherited(cls, "_fields") if base is tuple else ()
    if type(fields) is not tuple or any(type(field) is not str for field in fields):
        fields = ()
    return kind("list", items, mirror=deque if base is deque else list, fields=fields)


def _has_library_descriptors(cls: type, modules: Container[str]) -> bool:
    own = (base for base in of_class(cls, "__mro__") if module_of(base) in modules)
    members = (member for base in own for member in [*of_class(base, "__dict__").values()])
    getters = (inherited(type(member), "__get__") for member in members)
    return any(type(get) is FunctionType and get.__module__ not in modules for get in getters)


def _is_installed(cls: type, modules: Container[str]) -> bool:
    """Whether a class is neither the user's nor the standard library's."""
    module = module_of(cls)
    return module not in modules and module.partition(".")[0] not in sys.stdlib_module_names


@lru_cache(maxsize=1024)
def definition(name: str) -> Kind:
    """The kind of one function, class or module of the user's: its data, without its machinery."""
    read, attribute = _definition_entries, _definition_attribute
    return Kind(name, "object", read, is_weak=True, attribute=attribute, is_definition=True)


def walk(start: Callable[[Any], Iterable[object]], container: object) -> Iterable[object]:
    """Starts when it is first read, so that no other thread can cut in between the two."""
    return chain.from_iterable(map(start, (container,)))


def _items(base: Any, sequence: object) -> list[object]:
    return list(walk(base.__iter__, sequence))


def _entries(mapping: dict[object, object]) -> Entries:
    return list(dict.items(mapping))


def _ordered_entries(mapping: OrderedDict[object, object]) -> Entries:
    # Walking an OrderedDict in its own order hashes every key.
    if any(
        type(inherited(cls, "__hash__")) is FunctionType for cls in _types(_items(dict, mapping))
    ):
        return _entries(mapping)
    return list(OrderedDict.items(mapping))


def _types(objects: Iterable[object]) -> Iterable[type]:
    return {id(cls): cls for cls in map(type, objects)}.values()


def _members(base: Any, members: object) -> Entries:
    return [(member, None) for member in _items(base, members)]


class _Attributes:
    """Reads an object's attributes, without those that a base class from a library keeps there."""

    def __init__(self, cls: type, modules: Container[str]) -> None:
        self._modules = modules
        bases = of_class(cls, "__mro__")
        self._is_framed = is_users(cls, modules) and any(_is_installed(b, modules) for b in bases)
        namespace = inherited(cls, "__dict__")
        self._has_dict = type(namespace) in (GetSetDescriptorType, MemberDescriptorType)
        # Names only: a descriptor would keep its class alive.
        self._slots = {
            name: None
            for base in reversed(of_class(cls, "__mro__"))
            if "__slots__" in (members := of_class(base, "__dict__"))
            for name in members
            if type(inherited(cls, name)) is MemberDescriptorType
            if not (self._is_framed and name.startswith("_") and _is_installed(base, modules))
        }

    def all(self, obj: object) -> Entries:
        entries: Entries = []
        for name in self._slots:
            if (value := self.one(obj, name)) is not UNSET:
                entries.append((name, value))
        if self._has_dict:
            entries += dict.items(_attribute(obj, "__dict__"))
        return [*filterfalse(self._is_internal, entries)] if self._is_framed else entries

    def _is_internal(self, entry: tuple[object, object]) -> bool:
        name, value = entry
        is_private = type(name) is str and name.startswith("_")
        return is_private and _is_installed(type(value), self._modules)

    def one(self, obj: object, name: str) -> object:
        if name in self._slots:
            try:
                return _attribute(obj, name)
            except AttributeError:
                return UNSET
        if self._has_dict:
            return dict.get(_attribute(obj, "__dict__"), name, UNSET)
        return UNSET


def _namespace(defined: Any) -> Any:
    if issubclass(type(defined), type):
        return of_class(defined, "__dict__")
    return _attribute(defined, "__dict__")


def _definition_entries(defined: object) -> Entries:
    names = [name for name in list(_namespace(defined)) if type(name) is str]
    entries = [(name, _definition_attribute(defined, name)) for name in names]
    return [(name, value) for name, value in entries if value is not UNSET]


def _definition_attribute(defined: object, name: str) -> object:
    value = _namespace(defined).get(name, UNSET)
    if name.startswith("__") and name.endswith("__"):
        return UNSET
    if issubclass(type(defined), ModuleType):
        return value
    is_machinery = name.startswith(("_abc_", "_field")) or inherited(type(value), "__get__")
    return UNSET if is_machinery else value
