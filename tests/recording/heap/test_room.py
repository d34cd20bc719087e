"""The recorded state stays within its room, whatever makes it grow."""

import json
import random

import pytest

from tracer.recording import window
from tracer.recording.heap import heap, room
from tracer.recording.heap.kinds import classify
from tracer.recording.heap.shadows import Shadow
from tracer.recording.limits import Limits
from tracer.runner.session import Session
from tracer.trace.file import encode
from tracer.trace.values import Ref

MARK = "<too large to record>"


@pytest.fixture(autouse=True)
def little_room(monkeypatch):
    monkeypatch.setattr(heap, "_ROOM_PER_ITEM", 0.05)
    monkeypatch.setattr(window, "_FEWEST_KEPT", 4000)


def run(script, source):
    return Session(script(source), limits=Limits(last=4000)).run()


@pytest.mark.parametrize(
    ("empty", "growth", "shrinking"),
    [
        ("[]", "pile.append(n)", "pile.pop(); pile[3] = pile.pop(0); pile += [1]; pile.sort()"),
        ("{}", "pile[n] = n", "del pile[5]; pile.update(a=1); pile.setdefault(7)"),
        ("set()", "pile.add(n)", "pile.discard(5); pile |= {-1}"),
        ("deque()", "pile.append(n)", "pile.popleft(); pile.rotate(3)"),
        ("defaultdict(int)", "pile[n] += 1", "pile[-1]"),
        ("[]", "heapq.heappush(pile, n)", "heapq.heappop(pile)"),
    ],
)
def test_a_container_that_outgrows_the_room_is_marked_and_left(script, empty, growth, shrinking):
    trace = run(
        script,
        f"""
        import heapq
        from collections import defaultdict, deque

        def same(value):
            return value

        pile, small = {empty}, [0] * 200
        for n in range(8000):
            {growth}
        {shrinking}
        alias = same(pile)
        small[0] = {{"after": [1]}}
        """,
    )
    variables = trace.state_at(-1).variables
    assert trace.findings == []
    assert [*variables["pile"]] == [*variables["alias"]] == [MARK]
    assert variables["small"] == [{"after": [1]}] + [0] * 199


@pytest.mark.parametrize(
    "item", ["{'id': n}", "(n, (n, 0.5))", "b'x' * 1500", "2**3000 + n", "'\\0' * 99 + str(n % 9)"]
)
def test_the_file_stays_small_and_is_the_same_in_every_run(script, monkeypatch, item):
    monkeypatch.setattr(window, "_TEXT_PER_STEP", 0.2)
    source = f"pile = []\nfor n in range(12_000):\n    pile.append({item})"
    first, second = run(script, source), run(script, source)
    assert first.header.checkpoint < 400
    assert len(encode(first)) < 5_000_000
    assert MARK in repr(first.state_at(-1).variables["pile"])
    assert first.events == second.events


@pytest.mark.parametrize("empty", ["[]", "deque()"])
def test_a_call_may_end_with_a_cut_container_while_another_is_lent(script, empty):
    trace = run(
        script,
        f"""
        import queue
        from collections import deque

        def size(items):
            return len(items)

        pile, lent, box = {empty}, [1], queue.Queue()
        box.put(lent)
        for n in range(8000):
            pile.append(n)
        count = size(pile)
        """,
    )
    variables = trace.state_at(-1).variables
    assert ([*variables["pile"]], variables["count"]) == ([MARK], 8000)


def test_closures_are_cut_like_other_objects(script):
    trace = run(
        script,
        """
        def counter(count):
            def step():
                nonlocal count
                count += 1
                return count
            return step

        pile = []
        for n in range(5000):
            pile.append(counter(n))
        ends = pile[0](), pile[-1]()
        """,
    )
    assert trace.header.checkpoint < 4000
    assert trace.state_at(-1).variables["ends"] == (1, 5000)
    assert trace.history("count")[-1][1] == 1


@pytest.mark.parametrize("seed", range(20))
def test_a_sample_weighs_about_as_much_as_all_the_values(seed):
    chance = random.Random(seed)
    kind, longest = classify(list, ()), chance.choice([5, 100, 2000])
    lengths = [chance.choice([1, 3, 40, 500]) for _ in range(400)]
    lists = [["x" * chance.randrange(longest) for _ in range(length)] for length in lengths]
    shadows = [Shadow(Ref(n), n, kind, items) for n, items in enumerate(lists)]
    bare = sum(room._OBJECT_BYTES + len(items) * room._SLOT_BYTES for items in lists)
    texts = room._COPIES_OF_TEXT * len(json.dumps(lists, separators=",:"))
    assert sum(map(room.weight_of, shadows)) == pytest.approx(bare + texts, rel=0.15)
