"""Folding a task that shares nothing saves runs, and must never hide an outcome."""

from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import tracer
from tracer.runner.program import Program

PROGRAM = """
import asyncio
STEP, FLAG, ITEMS, WRAPPED = 10, 0, [], ([],)
def double(number):
    return 2 * number
def peek():
    return len(ITEMS)
async def quiet(given):
    {body}
async def other():
    global FLAG
    await asyncio.sleep(17)
    FLAG = 1
    for items in (ITEMS, WRAPPED[0]):
        items.append("other")
    print("other")
async def main():
    task = asyncio.create_task(quiet({given}))
    task.add_done_callback(lambda _: print("done"))
    print(await asyncio.gather(task, other()), ITEMS)
asyncio.run(main())
"""
BETWEEN = "await asyncio.sleep(10); seen = {}; await asyncio.sleep(11); return seen"


def explore(text, **options):
    return tracer.explore(Program("made.py", Path("made/made.py").absolute(), text), **options)


def unfolded(text, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tracer.exploration.search.chains_of", lambda log: {})
        return explore(text, **options)


@pytest.mark.parametrize(
    ("body", "given"),
    [
        (BETWEEN.format("double(STEP)"), "None"),
        (BETWEEN.format("given.pop()"), "[1, {2: [3]}]"),
        ("return [await asyncio.sleep(STEP, word.upper()) for word in given]", "['a', 'b']"),
    ],
)
def test_the_sleeps_of_a_task_that_shares_nothing_count_as_one(body, given):
    text = PROGRAM.format(body=body, given=given)
    short, long = explore(text), unfolded(text)
    assert (short.runs, long.runs, short.exhausted) == (2, 3, True)
    assert set(short.outputs) == set(long.outputs)


@pytest.mark.parametrize(
    ("between", "given"),
    [
        ("print('quiet')", "None"),
        ("FLAG", "None"),
        ("len(ITEMS)", "None"),
        ("peek()", "None"),
        ("given()", "peek"),
        ("given('quiet')", "print"),
        ("given('quiet')", "ITEMS.append"),
        ("len(given)", "ITEMS"),
        ("len(given[0])", "[ITEMS]"),
        ("len(given[0])", "WRAPPED"),
        ("len(WRAPPED[0])", "None"),
        ("[len(ITEMS) for _ in 'a']", "None"),
        ("next(given)", "(len(ITEMS) for _ in 'a')"),
        ("list(given)", "(len(ITEMS) for _ in 'a')"),
        ("len(asyncio.all_tasks())", "None"),
        ("double.__globals__['FL' + 'AG']", "None"),
    ],
)
def test_a_task_that_shares_anything_is_searched_in_full(between, given):
    result = explore(PROGRAM.format(body=BETWEEN.format(between), given=given))
    assert result.summary == "all 3 orders pass"


RACE = """
import asyncio
async def quiet(pauses):
    for pause in pauses:
        await asyncio.sleep(pause)
async def loud(pauses):
    for pause in pauses:
        await asyncio.sleep(pause)
        print("loud")
async def follow(pauses, patience):
    try:
        await asyncio.wait_for(asyncio.create_task(quiet(pauses)), patience)
    except TimeoutError:
        print("late")
    await asyncio.sleep(1.003)
    print("followed")
async def main():
    await asyncio.gather(follow({}, {}), loud({}))
asyncio.run(main())
"""
# The odd fractions keep any two sums apart, so that no output comes of a tie.
pauses = st.tuples(*(st.integers(1, 5).map(extra.__add__) for extra in (0.013, 0.0171, 0.00193)))


@settings(derandomize=True, deadline=None, max_examples=12, database=None)
@example((2.013, 3.0171, 2.00193), 11, (3.013, 2.0171, 4.00193))
@given(pauses, st.integers(3, 25), pauses)
def test_folding_loses_no_outcome(quiet, patience, loud):
    text = RACE.format(quiet, patience, tuple(1.0007 * pause for pause in loud))
    short, long = explore(text, slack=2), unfolded(text, slack=2)
    assert short.exhausted and long.exhausted and short.runs <= long.runs
    assert set(short.outputs) == set(long.outputs)
