"""The status line of long work, as a terminal receives it."""

import os
import pty
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import tracer
from tracer import progress

ERASE = "\r\x1b[K"
COMMAND = """
from tracer import progress
progress._QUIET_SECONDS, progress._REFRESH_SECONDS = {quiet}, 0
from tracer.cli import cli
cli()
"""


def on_terminal(*words, quiet=0, stdout=None, term="xterm"):
    """All that a command sends to its terminal, if work counts as long after `quiet` seconds."""
    ours, theirs = pty.openpty()
    command = [sys.executable, "-c", COMMAND.format(quiet=quiet), *words]
    environment = {**os.environ, "TERM": term, "PYTHONPATH": str(Path(tracer.__file__).parents[1])}
    with subprocess.Popen(command, stdout=stdout or theirs, stderr=theirs, env=environment) as run:
        os.close(theirs)
        received = b""
        with suppress(OSError):
            while data := os.read(ours, 1 << 16):
                received += data
    os.close(ours)
    assert run.returncode == 0
    return received.decode()


def stages(received):
    return list(dict.fromkeys(re.findall(r"\x1b\[K([a-z 12]+): \d+%", received)))


@pytest.fixture(autouse=True)
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tracer.record("pool_example").save("pool.jsonl")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("run pool_example -o t.jsonl.gz", ["looking for secrets", "saving"]),
        ("table pool.jsonl", ["loading", "indexing", "making rows"]),
        ("diff pool.jsonl pool.jsonl", ["loading", "comparing run 1", "comparing run 2"]),
        ("export pool.jsonl -o t.html", ["indexing", "exporting"]),
        ("export pool.jsonl -o t.json", ["indexing", "exporting tasks", "exporting ticks"]),
    ],
)
def test_each_stage_shows_and_leaves_the_terminal_as_quick_work_does(words, expected):
    received = on_terminal(*words.split())
    assert [stage for stage in stages(received) if stage in expected] == expected
    left = re.sub(rf"(?:{re.escape(ERASE)}[^\r\n]+)+{re.escape(ERASE)}", "", received)
    assert left == on_terminal(*words.split(), quiet=1000)


def test_writing_rows_shows_only_if_they_go_to_a_file():
    with open("table.txt", "w") as file:
        assert "writing" in stages(on_terminal("table", "pool.jsonl", stdout=file))
    assert "\x1b" not in Path("table.txt").read_text()
    assert "writing" not in stages(on_terminal("table", "pool.jsonl"))
    assert "writing" not in stages(on_terminal("table", "pool.jsonl", stdout=subprocess.PIPE))


def test_a_terminal_that_cannot_erase_gets_no_line():
    assert on_terminal("export", "pool.jsonl", "-o", "t.html", term="dumb") == ""


@pytest.mark.parametrize("total", [0, 1, 200, 999, 1000, 5000])
def test_tracking_keeps_every_item_whatever_total_is_given(total, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress.shown():
        tracked = progress.tracked(items := range(1000), total, "counting")
        assert tracked is not items and list(tracked) == list(items)
