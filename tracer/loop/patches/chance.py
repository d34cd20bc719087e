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
from tracer.loop.patches.patching import Patch, Patches, Rebinding
from tracer.loop.seeds import GLOBAL, reseed


@wraps(reseed)
def _seed(self: random.Random, a: Any = None, version: int = 2) -> None:
    if home_clock() and here.outside and (seal := here.outside.seal):
        if a is not None:
            seal.seeds.forget(self)
        elif package_of(sys._getframe(1).f_back) != "tempfile":  # It calls `Random()`.
            a = seal.seeds.seed_for(self)
    reseed(self, a, version)


def _random() -> Iterator[Patch]:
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
