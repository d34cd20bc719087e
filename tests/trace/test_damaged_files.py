"""Whatever a file holds, only our own error comes out, of the reader or of any view."""

import gzip
import io
import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tracer
from tracer import TracerError
from tracer.table import DETAILS, Table
from tracer.table.diff import diff
from tracer.trace.file import decode, encode
from tracer.trace.masking import masked
from tracer.views.diff import write_diff
from tracer.views.html import html_page
from tracer.views.perfetto import perfetto_json
from tracer.views.table import write_table

PROGRAM = """
import asyncio
N = 2
password = "long enough"
class Box:
    def __init__(self):
        self.items, self.names = [], {}
def numbers():
    yield from range(N)
async def work(box, lock):
    async with lock:
        for n in numbers():
            box.items.append((n, {n}))  # trace: adds {n}
            box.names.update(a=n, b=b"x")
            await asyncio.sleep(n)
    del box.names["a"]
    print("done")
async def main():
    box, lock = Box(), asyncio.Lock()
    asyncio.create_task(asyncio.sleep(9)).cancel()
    await asyncio.gather(work(box, lock), work(box, lock))
    raise ValueError
asyncio.run(main())
"""
quickly = settings(derandomize=True, deadline=None, max_examples=60, database=None)
numbers = st.integers(-1, 20) | st.sampled_from([999, 2**63, -(2**63), 10**400])
scalars = numbers | st.sampled_from([None, True, 0.5, "", "n", "list", "timers", "ticks", "timer"])
values = st.one_of(
    numbers,
    scalars,
    st.tuples(st.sampled_from(["ref", "task"]), numbers),
    st.lists(scalars, max_size=3),
)


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    (path := tmp_path_factory.mktemp("program") / "script.py").write_text(PROGRAM)
    return encode(tracer.record(path))


def use_in_every_way(data, sound, allowed=TracerError):
    with suppress(allowed):
        trace = masked(decode(data))
        for step in range(0, len(trace), 19):
            state = trace.state_at(step)
            repr((state.variables, state.tasks, state.queues, state.clock, state.output))
        for name in ("box", "n", "lock"):
            trace.history(name)
        for table in map(Table(trace).with_detail, DETAILS[:2]):
            write_table(table, "text", io.StringIO(), width=100, color=False)
        html_page(table.with_detail("line"))
        json.loads(b"".join(perfetto_json(table)))
        write_diff(diff(decode(sound), trace), io.StringIO(), width=100, color=False)


def places(node):
    """Each list or dict in a JSON value, with each of its keys."""
    if isinstance(node, list | dict):
        for key in range(len(node)) if isinstance(node, list) else node:
            yield node, key
            yield from places(node[key])


def test_the_sound_file_passes_through_every_view(sound):
    use_in_every_way(sound, sound, allowed=())


@quickly
@given(st.data())
def test_a_changed_field(sound, data):
    lines = [json.loads(line) for line in sound.splitlines()]
    kinds = sorted({line[0] for line in lines[1:]})
    for kind in data.draw(st.lists(st.sampled_from([*kinds, None]), min_size=1, max_size=2)):
        line = data.draw(st.sampled_from([x for x in lines[1:] if x[0] == kind] or lines[:1]))
        node, key = data.draw(st.sampled_from(list(places(line))[1:]))
        node[key] = data.draw(numbers if type(node[key]) is int else values)
    use_in_every_way("\n".join(map(json.dumps, lines)).encode(), sound)


@quickly
@given(st.data())
def test_steps_that_are_lost_moved_or_repeated(sound, data):
    first, *steps = sound.splitlines()
    positions = st.sampled_from(range(len(steps) - 1))
    for lost, copied, to in data.draw(st.lists(st.tuples(*[positions] * 3), max_size=2)):
        step = steps[copied]
        del steps[lost]
        steps.insert(to, step)
    use_in_every_way(b"\n".join([first, *steps]), sound)


@quickly
@given(st.integers(0, 9999), st.integers(0, 20), st.binary(max_size=8), st.booleans())
def test_changed_bytes(sound, at, removed, added, is_packed):
    data = gzip.compress(sound, mtime=0) if is_packed else sound
    at %= len(data)
    use_in_every_way(data[:at] + added + data[at + removed :], sound)
