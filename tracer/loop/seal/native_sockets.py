"""Finds the sockets that C libraries open, which pass no Python function on the way."""

import gc
import os
import sys
from os import listdir  # The real one, which a run replaces.
from stat import S_ISSOCK
from time import monotonic_ns

_BETWEEN_SCANS = 200_000
"""The real nanoseconds between scans: less than a connection takes, yet enough to be cheap."""


class NativeSockets:
    def __init__(self) -> None:
        self._older = {*filter(_status, _descriptors())}  # Without the listing's own.
        self._pythons: set[int] = set()
        """The inodes of Python's own sockets, whose use the patches report."""
        self._next_scan = 0

    def has_new(self) -> bool:
        if (now := monotonic_ns()) < self._next_scan:
            return False
        self._next_scan = now + _BETWEEN_SCANS
        sockets = _sockets_among(_descriptors() - self._older)
        if sockets <= self._pythons:
            return False
        self._pythons |= _sockets_among(_python_descriptors())
        # Once more, as another thread may have closed one meanwhile.
        return bool(sockets & _sockets_among(_descriptors()) - self._pythons)


def _descriptors() -> set[int]:
    try:
        return {*map(int, listdir("/dev/fd"))}
    except OSError:  # Windows has no such folder.
        return set()


def _status(descriptor: int) -> os.stat_result | None:
    try:
        return os.fstat(descriptor)
    except OSError:
        return None


def _sockets_among(descriptors: set[int]) -> set[int]:
    return {s.st_ino for s in map(_status, descriptors) if s and S_ISSOCK(s.st_mode)}


def _python_descriptors() -> set[int]:
    if not (module := sys.modules.get("_socket")):
        return set()
    socket = module.socket
    return {socket.fileno(each) for each in gc.get_objects() if issubclass(type(each), socket)}
