"""Tells the seal of sockets, other processes and databases."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from functools import partial, reduce
from inspect import getattr_static
from typing import TYPE_CHECKING
from urllib.parse import parse_qs, unquote, urlsplit

from tracer.loop.patches.entry_points import IMPORTS, entry_point, is_called_by, watching_seal
from tracer.loop.patches.patching import BuiltIn, Patch, Patches, Rebinding

if TYPE_CHECKING:
    from collections.abc import Callable

    from tracer.loop.seal import Seal

_WAKE_UP_PIPE = {"asyncio._make_self_pipe", "asyncio._read_from_self", "asyncio._write_to_self"}


def _socket(seal: Seal, *_: object, **__: object) -> None:
    if not is_called_by(_WAKE_UP_PIPE):
        seal.contact("a socket")


def _process(seal: Seal, *_: object, **__: object) -> None:
    if not is_called_by(IMPORTS):  # A library may ask `ldconfig` or `uname` as it loads.
        seal.contact("a subprocess")


def before_process() -> None:
    if seal := watching_seal():
        _process(seal)


def _signal(seal: Seal, target: object = None, *_: object) -> None:
    if target != os.getpid():
        seal.contact("another process")


def _database(seal: Seal, database: object = None, *_: object, **options: object) -> None:
    name = options.get("file", database)
    if isinstance(name, str) and name.startswith("file:"):
        address = urlsplit(name)
        name = "" if parse_qs(address.query).get("mode") == ["memory"] else unquote(address.path)
    if not name or (isinstance(name, str) and name.startswith(":memory:")):
        return
    if (path := seal.paths.resolve(name)) and not seal.paths.is_scratch(path):
        seal.contact(f"the database {seal.paths.shown(path)}")


_SOCKET_METHODS = (
    *("connect", "connect_ex", "listen", "accept", "send", "sendall", "sendto", "sendmsg"),
    *("recv", "recv_into", "recvfrom", "recvfrom_into", "recvmsg", "recvmsg_into"),
)
_ENTRY_POINTS: dict[str, tuple[Callable[..., None], *tuple[str, ...]]] = {
    "socket": (_socket, *(f"socket.{name}" for name in _SOCKET_METHODS)),
    "ssl": (_socket, "SSLSocket.read", "SSLSocket.send"),
    "sqlite3": (_database, "connect", "dbapi2.connect"),
    "dbm": (_database, "open"),
    "duckdb": (_database, "connect"),
    # These connect in C. The scan for sockets would miss one that closes before the next jump.
    "psycopg": (_socket, "connect", "Connection.connect", "AsyncConnection.connect"),
    "psycopg2": (_socket, "_connect"),
    "MySQLdb": (_socket, "connect"),
    "pyodbc": (_socket, "connect"),
}


def _entry_points(module: str) -> Iterator[Patch]:
    before, *names = _ENTRY_POINTS[module]
    for name in names:
        *path, attribute = name.split(".")
        owner = reduce(lambda at, part: getattr(at, part, None), path, sys.modules.get(module))
        if isinstance(original := getattr_static(owner, attribute, None), classmethod):
            yield owner, attribute, classmethod(entry_point(original.__func__, before))
        elif original:
            yield owner, attribute, entry_point(original, before)


_PROCESS_CALLS = [
    (vars(os)[name], BuiltIn(entry_point(vars(os)[name], before)))
    for before, names in [
        (_process, ("system", "forkpty", "posix_spawn", "posix_spawnp", "execv", "execve")),
        (_signal, ("kill", "killpg")),
    ]
    for name in names
    if name in vars(os)
]

CONTACT_PATCHES = (
    Patches("os", Rebinding(_PROCESS_CALLS, also_in=[os])),
    *(Patches(module, partial(_entry_points, module)) for module in _ENTRY_POINTS),
)
