"""Wraps a function that leads outside, so that the seal hears of each call before it happens."""

from __future__ import annotations

import sys
from collections.abc import Callable, Container
from types import FrameType
from typing import Any

from tracer.loop.environment import this_thread
from tracer.loop.seal import Seal
from tracer.loop.spins.origin import Origin, origin_of

IMPORTS = frozenset({"importlib", "_frozen_importlib", "_frozen_importlib_external"})


def watching_seal() -> Seal | None:
    seal = this_thread.env.seal if this_thread.env else None
    return seal if seal and seal.is_watching else None


def intercepting(
    before: Callable[..., object], after: Callable[..., object] | None = None
) -> Callable[[Any], object]:
    """Make a patch's `replace`. `before` gets the seal and the arguments of each call. Unless it
    returns None, `after` gets the seal, that value and the call's result."""

    def replace(original: Callable[..., object]) -> object:
        def call(*args: object, **options: object) -> object:
            noted = (seal := watching_seal()) and before(seal, *args, **options)
            try:
                result = original(*args, **options)
            except BaseException as error:
                if error.__traceback__:  # The program's traceback is as without the wrapper.
                    error.__traceback__ = error.__traceback__.tb_next
                raise
            if after and noted is not None:
                after(seal, noted, result)
            return result

        return call

    return replace


def is_called_by(callers: Container[str]) -> bool:
    """Whether one of these packages, or `package.function`s, stands between the user's innermost
    line and this call."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        module = str(frame.f_globals.get("__name__"))
        package = module.partition(".")[0]
        if package in callers or f"{package}.{frame.f_code.co_name}" in callers:
            return True
        if package not in sys.stdlib_module_names and origin_of(module) is Origin.USER:
            return False
        if package == "tracer" and not module.startswith("tracer.loop.patches"):
            return False  # The tick or the run began here.
        frame = frame.f_back
    return False
