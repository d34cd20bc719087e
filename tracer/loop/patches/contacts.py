"""Replacements that tell the seal of sockets, other processes and databases."""

from __future__ import annotations

import os

from tracer.loop.patches.interception import IMPORTS, intercepting, is_called_by, watching_seal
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
        from urllib.parse import parse_qs, unquote, urlsplit

        address = urlsplit(name)
        name = "" if parse_qs(address.query).get("mode") == ["memory"] else unquote(address.path)
    if not name or (isinstance(name, str) and name.startswith(":memory:")):
        return
    if (path := seal.paths.resolve(name)) and not seal.paths.is_scratch(path):
        seal.contact(f"the database {seal.paths.shown(path)}")


socket, database = intercepting(_socket), intercepting(_database)
process, signal = intercepting(_process), intercepting(_signal)
