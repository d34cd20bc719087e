"""The second write of a lost update is told, and only if it happened."""

from textwrap import indent

import pytest

from tracer.table import Table

PROGRAM = """\
import asyncio, contextlib
class Box: pass
count, box, totals, key, lock = 0, Box(), {"k": 0}, "k", asyncio.Lock()
box.count = 0
def add(n, fails=False):
    if fails:
        raise ValueError
    return n + 1
async def slow_add(n):
    await asyncio.sleep(1)
    return n + 1
async def bump(is_second):
    global count
    seen = 0
    await asyncio.sleep(0)
BODY
async def main():
    await asyncio.gather(bump(False), bump(True), return_exceptions=True)
asyncio.run(main())
"""


def repeats(record, body):
    table = Table(record(PROGRAM.replace("BODY", indent(body, "    "))))
    phrases = ((row.who, words) for row in table for words in row.what.split("; "))
    return [f"{who} {words}" for who, words in phrases if words.endswith(" again")]


@pytest.mark.parametrize(
    ("body", "target"),
    [
        ("count = seen + 1", "count"),
        ("count = add(seen)\nprint(count)", "count"),
        ("count = await slow_add(seen)", "count"),
        ("count = (\n    seen + 1\n)", "count"),
        ("async with lock:\n    count = seen + 1", "count"),
        ("try:\n    count = add(seen)\nexcept ValueError:\n    pass\nprint()", "count"),
        ("count += await slow_add(seen)", "count"),
        ("box.count = seen + 1", "box.count"),
        ("totals['k'] = seen + 1", "totals['k']"),
        ("totals[key] = seen + 1", "totals[key]"),
    ],
)
def test_a_store_of_what_another_task_has_stored_is_told(record, body, target):
    assert repeats(record, body) == [f"bump#2 sets {target} to 1 again"]


@pytest.mark.parametrize(
    "body",
    [
        "count = add(count)",
        "count += add(0)",
        "count = add(seen, is_second)",
        "try:\n    count = add(seen, is_second)\nexcept ValueError:\n    pass",
        "try:\n    count = 1 // (not is_second)\nfinally:\n    # Tidy up.\n    print()",
        "with contextlib.suppress(ValueError):\n    count = add(seen, is_second)",
        "async with lock:\n    count = add(seen, is_second)",
        "if not is_second: count = 1",
        "count = 1 if not is_second else await asyncio.wait_for(slow_add(0), 0.5)",
    ],
)
def test_a_store_that_changes_the_value_or_never_happens_is_not(record, body):
    assert repeats(record, body) == []


def test_a_callback_repeats_another_s_store(record):
    trace = record("""
        from tracer.js import set_timeout
        hits = 0
        def store(seen):
            global hits
            hits = 0
            hits = seen + 1
            hits = seen + 1
        def save(seen):
            global hits
            hits = seen + 1
        set_timeout(store, 5, hits)
        set_timeout(save, 5, hits)
    """)
    rows = [f"{row.who} {row.what}" for row in Table(trace)]
    assert rows[-2:] == ["store sets hits to 1", "save sets hits to 1 again"]
