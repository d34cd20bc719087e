"""Finds the socket, pipe or process that a suspended task is waiting for."""

from __future__ import annotations

import asyncio
import gc
import os
import socket
import sys
from collections.abc import Container, Iterator
from contextlib import suppress
from inspect import CO_OPTIMIZED
from itertools import chain
from traceback import walk_stack
from types import CoroutineType, FrameType, GetSetDescriptorType, ModuleType
from typing import Any

from tracer.classes import module_of
from tracer.loop.await_chain import frames_of
from tracer.recording.heap.constants import encodable
from tracer.recording.heap.kinds import inherited

MAY_BE_IO = ("io", "future", "event")
"""The reasons for a wait under which a library may be waiting for I/O."""
PIPES = ("stdin", "stdout", "stderr")
_ENDPOINTS = (asyncio.BaseTransport, asyncio.Server, socket.socket)
_UNSHARED = 3
"""The references to a frame's `f_locals`: its own, a variable's and an argument's."""
_SHARED_BY_ALL = (type, ModuleType, asyncio.AbstractEventLoop)


def library_frames(coroutine: object, files: Container[str]) -> list[FrameType]:
    """The frames below the user's innermost line, innermost first."""
    frames: list[FrameType] = []
    if type(coroutine) is not CoroutineType:  # A library's object may wrap one, as aiohttp's do.
        coroutine = next((c for c in attributes(coroutine) if type(c) is CoroutineType), None)
    for frame in frames_of(coroutine):
        if frame.f_code.co_filename in files:
            frames.clear()
        else:
            frames += [frame, *_in_greenlet(frame)]
    return frames[::-1]


def _in_greenlet(frame: FrameType) -> list[FrameType]:
    """The frames of the synchronous code that a coroutine drives, as SQLAlchemy's do."""
    if greenlet := getattr(sys.modules.get("greenlet"), "greenlet", None):
        for value in variables(frame).values():
            if issubclass(type(value), greenlet) and value.gr_frame:
                return [each for each, _ in walk_stack(value.gr_frame)][::-1]
    return []


def variables(frame: FrameType) -> dict[str, Any]:
    """A frame's variables. Before Python 3.13 it would keep a copy, and so keep them alive."""
    found = dict(snapshot := frame.f_locals)
    is_copy = type(snapshot) is dict and frame.f_code.co_flags & CO_OPTIMIZED
    if is_copy and sys.getrefcount(snapshot) == _UNSHARED:  # Else the program holds `locals()`.
        snapshot.clear()
    return found


def attributes(obj: object) -> Iterator[Any]:
    """The values of an object's attributes, read without running any of its code."""
    if module_of(type(obj)) != "builtins" and not issubclass(type(obj), _SHARED_BY_ALL):
        for value in gc.get_referents(obj):
            if type(value) is dict and value is namespace(obj):
                yield from [*value.values()]
            else:
                yield value


def namespace(obj: object) -> dict[str, Any]:
    """An object's `__dict__`, or an empty one if Python does not provide that itself."""
    slot = inherited(type(obj), "__dict__")
    found = slot.__get__(obj) if type(slot) is GetSetDescriptorType else None
    return found if type(found) is dict else {}


def endpoint_in(frames: list[FrameType]) -> Any:
    """The transport, server or socket that a library's frames are working on, or None."""
    for frame in frames:
        local = variables(frame)
        if frame.f_code.co_name == "_drain_helper":
            continue  # One protocol serves all of a child's pipes. Its caller knows which this is.
        near = [*attributes(local.get("self"))]
        far = (each for value in near for each in attributes(value))
        for each in chain([local.get("sock"), local.get("self")], near, far):
            if issubclass(type(each), _ENDPOINTS):
                return each
    return None


def child_of(endpoint: Any) -> Any:
    """The transport of the child process that an endpoint is, or is a pipe of. Else None."""
    if isinstance(endpoint, asyncio.SubprocessTransport):
        return endpoint
    if module_of(type(endpoint)) == "asyncio.unix_events":
        return getattr(endpoint.get_protocol(), "proc", None)
    return None


def describe_io(frames: list[FrameType]) -> str | None:
    """What these frames wait for, in words that follow "waits for". None if it is not I/O."""
    if (endpoint := endpoint_in(frames)) is None:
        return None
    with suppress(OSError, AttributeError, IndexError):  # It is being closed.
        return encodable(_describe(endpoint, variables(frames[0]).get("address")))
    return None


def _describe(endpoint: Any, dialled: object) -> str:
    if child := child_of(endpoint):
        process = process_name(child.get_extra_info("subprocess"))
        if child is endpoint:
            return f"{process} to exit"
        return f"the {PIPES[endpoint.get_protocol().fd]} pipe of {process}"
    if isinstance(endpoint, asyncio.Server):
        return f"a connection on {_address(endpoint.sockets[0].getsockname())}"
    if not isinstance(endpoint, socket.socket):
        if peer := endpoint.get_extra_info("peername"):
            return f"the socket to {_address(peer)}"
        if not (endpoint := endpoint.get_extra_info("socket")):
            return "a pipe"
    if dialled:
        return f"a connection to {_address(dialled)}"
    with suppress(OSError):
        if peer := endpoint.getpeername():
            return f"the socket to {_address(peer)}"
    return f"the socket on {_address(own)}" if (own := endpoint.getsockname()) else "a socket"


def _address(address: Any) -> str:
    if isinstance(address, tuple):
        host, port = address[:2]
        return f"[{host}]:{port}" if ":" in str(host) else f"{host}:{port}"
    return os.fsdecode(address)


def process_name(popen: Any) -> str:
    """A child's program, without its arguments or variables, which may hold a secret."""
    command = popen.args
    if isinstance(command, str | bytes):
        if "=" in (program := "".join(os.fsdecode(command).split()[:1])):
            return "a shell process"
    else:
        program = os.fsdecode(command if isinstance(command, os.PathLike) else command[0])
    return f"the process {os.path.basename(program)}"
