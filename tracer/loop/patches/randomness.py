"""Replacements that seed `random` for an installed program, but keep its UUIDs unique."""

from __future__ import annotations

import random
import sys
from collections.abc import Callable
from functools import wraps
from types import MethodType
from typing import Any

from tracer.loop.clock import package_of
from tracer.loop.environment import as_host, home_clock, this_thread
from tracer.loop.patches.interception import IMPORTS, is_called_by
from tracer.loop.seal.seeds import GLOBAL, reseed

_MODULES_LOADING = vars(sys.modules["_frozen_importlib"]).get("_module_locks", True)


@wraps(reseed)
def seed(self: random.Random, a: Any = None, version: int = 2) -> None:
    if (env := this_thread.env) and env.seal and env.is_home():
        if a is not None:
            env.seal.seeds.forget(self)
        elif package_of(sys._getframe(1).f_back) != "tempfile":  # It calls `Random()`.
            a = env.seal.seeds.seed_for(self)
    reseed(self, a, version)


def global_seed(_: object) -> object:
    return MethodType(seed, GLOBAL)


def unseeded_in_imports(name: str) -> Callable[[Any], object]:
    """A library that draws as it loads does so in a process's first run only. It must not shift
    the program's numbers, nor keep a seeded one to send out later."""
    unseeded = getattr(random.SystemRandom(), name)

    def replace(seeded: Callable[..., object]) -> object:
        def draw(*args: object) -> object:
            is_librarys = _MODULES_LOADING and home_clock() and is_called_by(IMPORTS)
            return (unseeded if is_librarys else seeded)(*args)

        return draw

    return replace


def unseeded(original: Callable[..., object]) -> object:
    def unique(*args: object, **options: object) -> object:
        if not this_thread.env:
            return original(*args, **options)
        state = GLOBAL.getstate()
        reseed(GLOBAL)
        try:
            return as_host(original, *args, **options)
        finally:
            GLOBAL.setstate(state)

    return unique
