"""Names the files that tests' traces are saved in, and writes the commands that open them."""

import hashlib
import re
import shlex
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import pytest

_LONGEST_NAME = 60


def failure_path(item: pytest.Item, label: str = "") -> Path:
    """The file for a test's failure. Its next failure replaces it."""
    if (folder := _chosen_folder(item.config)) is None:
        return _default_folder(item.config) / f"{_stem(item, label)}.trace.jsonl"
    return folder / f"{_stem(item, label)}.failed.trace.jsonl"


def passing_path(item: pytest.Item) -> Path | None:
    """The file for a test's passing run, if those are kept."""
    folder = _chosen_folder(item.config)
    return folder and folder / f"{_stem(item, '')}.trace.jsonl"


def command(item: pytest.Item, verb: str, *paths: Path) -> str:
    """A `tracer` command, as it is typed in the folder where pytest was started."""
    here = item.config.invocation_params.dir
    short = [path.relative_to(here) if path.is_relative_to(here) else path for path in paths]
    return shlex.join(["tracer", verb, *map(str, short)])


def _stem(item: pytest.Item, label: str) -> str:
    name = re.sub(r"\W+", "-", item.name, flags=re.ASCII).strip("-")[:_LONGEST_NAME]
    return f"{name}-{hashlib.sha256(ascii((item.nodeid, label)).encode()).hexdigest()[:6]}"


def _chosen_folder(config: pytest.Config) -> Path | None:
    folder: str | None = config.option.tracer_save
    return None if folder is None else config.invocation_params.dir / folder


@cache
def _default_folder(config: pytest.Config) -> Path:
    pytests: pytest.Cache | None = getattr(config, "cache", None)
    with suppress(OSError):  # The project's folder may be read-only.
        if pytests:
            return pytests.mkdir("tracer")
    return Path(tempfile.mkdtemp(prefix="tracer-"))
