"""Seeds `random` for an installed program, but not the names that have to be unique."""

from __future__ import annotations

import random
import sys
import uuid
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any

from tracer.loop.clock import package_of
from tracer.loop.outside import as_host, here, home_clock
from tracer.loop.patches.entry_points import IMPORTS, is_called_by
from tracer.loop.patches.patching import BuiltIn, Patch, Patches, Rebinding
from tracer.loop.seeds import GLOBAL, reseed


@wraps(reseed)
def _seed(self: random.Random, a: Any = None, version: int = 2) -> None:
    if home_clock() and here.outside and (seal := here.outside.seal):
        if a is not None:
            seal.seeds.forget(self)
        elif package_of(sys._getframe(1).f_back) != "tempfile":  # It calls `Random()`.
            a = seal.seeds.seed_for(self)
    reseed(self, a, version)


def _unseeded_in_imports(name: str) -> Callable[..., object]:
    """A library that draws as it loads does so in a process's first run only. It must not shift
    the program's numbers, nor keep a seeded one to send out later."""
    seeded, unseeded = getattr(GLOBAL, name), getattr(random.SystemRandom(), name)

    def draw(*args: object) -> object:
        is_librarys = _MODULES_LOADING and home_clock() and is_called_by(IMPORTS)
        return (unseeded if is_librarys else seeded)(*args)

    draw.__module__, draw.__name__, draw.__qualname__ = "random", name, name
    return BuiltIn(draw)


_MODULES_LOADING = vars(sys.modules["_frozen_importlib"]).get("_module_locks", True)
_DRAWS = {name: _unseeded_in_imports(name) for name in ("random", "getrandbits")}
"""All the generator's other methods call these."""


def _random() -> Iterator[Patch]:
    for name, draw in _DRAWS.items():
        yield random, name, draw
        yield GLOBAL, name, draw
    yield random.Random, "seed", _seed
    yield random, "seed", GLOBAL.seed


def _unseeded(make: Callable[..., uuid.UUID]) -> Callable[..., uuid.UUID]:
    """Some kinds of UUID are made of the date and of `random`'s numbers."""

    @wraps(make)
    def unique(*args: object, **options: object) -> uuid.UUID:
        if not here.outside:
            return make(*args, **options)
        state = GLOBAL.getstate()
        reseed(GLOBAL)
        try:
            return as_host(make, *args, **options)
        finally:
            GLOBAL.setstate(state)

    return unique


_UUID_MAKERS = [
    vars(uuid)[name] for name in ("uuid1", "uuid6", "uuid7", "uuid8") if name in vars(uuid)
]

CHANCE_PATCHES = (
    Patches("random", _random),
    Patches("uuid", Rebinding([(make, _unseeded(make)) for make in _UUID_MAKERS], also_in=[uuid])),
)
