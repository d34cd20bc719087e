"""Each asyncio lesson prints what stock asyncio prints, as written and with its what-if."""

import re
import subprocess
import sys

import pytest

import tracer
from tracer.runner.program import find_program

LESSONS = [
    ("asyncio_cancel", {"reraise": False}),
    ("asyncio_task_group", {"use_group": False}),
    ("asyncio_semaphore", {"limit": 1}),
    ("asyncio_timeout", {"deadline": 4}),
    ("asyncio_backpressure", {"size": 0}),
]
STOCK_LOOP_WITH_A_JUMPING_CLOCK = """
import asyncio, selectors, sys
now, select = 0, selectors.DefaultSelector.select
def jump(selector, timeout):
    global now
    now += timeout + 1e-6
    return select(selector, 0)
selectors.DefaultSelector.select, asyncio.BaseEventLoop.time = jump, lambda _: now
exec(sys.stdin.read(), {})
"""


def on_stock_asyncio(name, params):
    source = find_program(name).text
    for constant, value in params.items():
        source = re.sub(rf"(?m)^({constant.upper()} = ).*", rf"\g<1>{value!r}", source)
    command = [sys.executable, "-c", STOCK_LOOP_WITH_A_JUMPING_CLOCK]
    return subprocess.check_output(command, input=source, text=True)


@pytest.mark.parametrize(("name", "what_if"), LESSONS)
def test_a_lesson_is_true_of_stock_asyncio_and_its_flag_changes_the_output(name, what_if):
    written, changed = tracer.record(name), tracer.record(name, what_if)
    assert written.output == on_stock_asyncio(name, {})
    assert changed.output == on_stock_asyncio(name, what_if) != written.output
    assert written.findings == []
