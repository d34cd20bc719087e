"""Small asyncio programs, written one after another in one string."""

import re
from textwrap import dedent

import pytest

from tracer.recording.limits import Limits
from tracer.runner.session import Session
from tracer.trace.events import Output

BOTH_WAYS = pytest.mark.parametrize("recorded", [True, False], ids=["recorded", "unrecorded"])
_IMPORTS = (
    "from asyncio import *; from asyncio import TaskGroup;"
    " import asyncio, contextlib, itertools, math, sys, time\n"
)


def samples(text):
    """Each starts with a comment that names it."""
    parts = re.split(r"^# (.+)\n", text, flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def whole(source):
    """With the imports as line 1, and `main` run at the end unless it runs a loop itself."""
    source = _IMPORTS + dedent(source).strip("\n") + "\n"
    return source if "run_" in source else source + "run(main())\n"


def run(script, source, recorded=True, steps=60_000):
    return Session(script(whole(source)), record=recorded, limits=Limits(steps=steps)).run()


def assert_marked_finding(script, program, recorded):
    """The one finding is at the line marked `# KIND: words that it must hold`."""
    source = whole(program)
    mark = re.search(r"  # ([a-z-]+): (.+)", source)
    trace = run(script, program.replace(mark[0], ""), recorded)
    line = source.count("\n", 0, mark.start()) + 1
    told = "\n".join(map(str, trace.findings))
    found = [(f.kind, f.file, f.line) for f in trace.findings]
    assert found == [(mark[1], "script.py", line)], told
    assert all(words in told for words in mark[2].split(" ... ")), told
    assert trace.findings[0].step < len(trace)
    assert stderr_of(trace) == ""


def assert_no_finding(script, program, recorded, **limit):
    trace = run(script, program, recorded, **limit)
    assert not trace.findings, "\n".join(map(str, trace.findings))
    assert stderr_of(trace) == ""


def stderr_of(trace):
    return "".join(e.text for e in trace.events if type(e) is Output and e.stderr)
