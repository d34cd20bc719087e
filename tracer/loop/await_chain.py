"""Follows a suspended coroutine or generator inward, through everything that it waits in."""

import gc
from collections.abc import Iterator
from types import AsyncGeneratorType, CoroutineType, FrameType, GeneratorType
from typing import Any

SUSPENDABLE = (CoroutineType, GeneratorType, AsyncGeneratorType)
_WRAPPERS = {
    "async_generator_asend",
    "async_generator_athrow",
    "anext_awaitable",
    "coroutine_wrapper",
}
"""Built-in awaitables that drive a coroutine, which only the garbage collector can see."""


def frame_and_awaited(suspendable: Any) -> tuple[FrameType | None, object]:
    """The frame of a coroutine or a generator, if it has not ended, and what it waits for."""
    if (kind := type(suspendable)) is CoroutineType:
        return suspendable.cr_frame, suspendable.cr_await
    if kind is GeneratorType:
        return suspendable.gi_frame, suspendable.gi_yieldfrom
    return suspendable.ag_frame, suspendable.ag_await


def frames_of(awaited: object) -> Iterator[FrameType]:
    """The frames of a suspended coroutine, outermost first."""
    return (frame for _, frame in links_of(awaited) if frame)


def coroutine_in(awaited: object) -> Any:
    """The coroutine that an async generator or an `__await__` is waiting in, or None."""
    return next((link for link, _ in links_of(awaited) if type(link) is CoroutineType), None)


def links_of(awaited: object) -> Iterator[tuple[object, FrameType | None]]:
    """Each coroutine, generator or wrapper in a chain of awaits, with its frame if it has one."""
    while True:
        link, kind = awaited, type(awaited)
        if kind is CoroutineType or kind is GeneratorType or kind is AsyncGeneratorType:
            frame, awaited = frame_and_awaited(link)
        elif kind.__name__ in _WRAPPERS and (within := gc.get_referents(link)):
            frame, awaited = None, within[0]
        else:
            return
        yield link, frame
