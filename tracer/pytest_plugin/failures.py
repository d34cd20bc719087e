"""Keeps the trace of a failed test, and spells the command that opens it."""

import hashlib
import re
import shlex
import tempfile
from pathlib import Path

import pytest

from tracer.pytest_plugin.ledger import LEDGER
from tracer.trace.model import Trace

_LONGEST_NAME = 60


def keep(item: pytest.Item, trace: Trace, label: str = "") -> Path:
    """Each test has its own file, which its next failure replaces."""
    cache: pytest.Cache | None = getattr(item.config, "cache", None)
    folder = cache.mkdir("tracer") if cache else Path(tempfile.mkdtemp(prefix="tracer-"))
    name = re.sub(r"\W+", "-", item.name, flags=re.ASCII).strip("-")[:_LONGEST_NAME]
    digest = hashlib.sha256(ascii((item.nodeid, label)).encode()).hexdigest()[:6]
    path = folder / f"{name}-{digest}.trace.jsonl"
    trace.save(path)
    return path


def command(item: pytest.Item, verb: str, *paths: Path) -> str:
    """As it is typed in the folder where pytest was started."""
    here = item.config.invocation_params.dir
    short = [path.relative_to(here) if path.is_relative_to(here) else path for path in paths]
    return shlex.join(["tracer", verb, *map(str, short)])


def advise(item: pytest.Item, *lines: str) -> None:
    item.config.stash[LEDGER].advice[item] += lines
