import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tracer import TracerError
from tracer.exploration.plugin import following
from tracer.exploration.schedule import read_token, write_token
from tracer.exploration.timer_log import Wait, WaitId
from tracer.runner.session import Session

quick = settings(derandomize=True, deadline=None, max_examples=150, database=None)
numbers = st.integers(0, 9999), st.integers(0, 9999), st.integers(1, 9999)
durations = st.lists(st.integers(1, 10**18), min_size=2, max_size=2).map(sorted)
sleeps = st.builds(
    lambda wait, times: Wait(wait, *times), st.builds(WaitId, *numbers, st.just("")), durations
)
kinds = st.sampled_from(["reply", "@reply", "@db.fetch_2"])
delays = sleeps | st.builds(
    Wait, st.builds(WaitId, *numbers, kinds), st.just(0), st.integers(1, 10**18), st.just("")
)
schedules = st.lists(delays, min_size=1, max_size=4, unique_by=lambda delay: delay.id)

PROGRAM = """\
import asyncio
PAUSE = 0.03
async def step(name):
    for _ in range(2):
        await asyncio.sleep(PAUSE)
        print(name, end="")
async def main():
    await asyncio.gather(step("a"), step("b"), asyncio.sleep(0.01))
asyncio.run(main())
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "steps.py").write_text(PROGRAM)
    return tmp_path / "steps.py"


@quick
@given(schedules)
def test_a_token_reads_back_and_needs_no_quotes(schedule):
    token = write_token(schedule)
    assert read_token(token) == schedule
    assert shlex.quote(token) == token


@quick
@given(schedules, st.integers(0, 60), st.integers(0, 3), st.text("tLxms.-+09٣\n ") | st.text())
def test_a_damaged_token_is_read_or_refused(schedule, at, cut, inserted):
    token = write_token(schedule)
    try:
        read = read_token(token[:at] + inserted + token[at + cut :])
    except TracerError as error:
        assert "schedule" in str(error)
    else:
        assert read_token(write_token(read)) == read


@pytest.mark.parametrize(
    ("token", "output", "end"),
    [
        ("t2.L5.30ms-100ms", "bbaa", 0.13),
        ("t2.L5x2.30ms-100ms", "abba", 0.13),
        ("t2.L5.30ms-40ms+t3.L5x2.30ms-1.5s", "baab", 1.53),
        ("t4.L0.10ms-90ms", "abab", 0.09),
    ],
)
def test_a_schedule_times_the_sleeps_that_it_names(path, token, output, end):
    trace = Session(path).run(following(token))
    assert (trace.output, trace.state_at(-1).clock, trace.header.schedule) == (output, end, token)


@pytest.mark.parametrize(
    ("token", "words"),
    [
        ("t2.L5.20ms-90ms", "expects task 2 to sleep 20ms at line 5, but that sleep is 30ms"),
        ("t2.L4.30ms-90ms", "at line 4, but it sleeps only at line 5"),
        ("t2.L5x3.30ms-90ms", "number 3 there., but it sleeps there 2 times"),
        ("t9.L5.30ms-90ms", "no such task sleeps"),
        ("t2.L5.30ms-10ms", "shortens a sleep"),
        ("t2.L5.30ms-40ms+t2.L5.30ms-50ms", "one sleep twice"),
        ("", "is not a schedule"),
    ],
)
def test_a_token_that_does_not_fit_says_why(path, token, words):
    with pytest.raises(TracerError, match=words):
        Session(path).run(following(token))


def test_a_what_if_follows_a_schedule_as_far_as_it_fits(path):
    plugin = following("t2.L5.30ms-100ms+t4.L0.10ms-90ms", strict=False)
    trace = Session(path, {"pause": 0.02}).run(plugin)
    assert (trace.output, trace.header.schedule) == ("abab", "t4.L0.10ms-90ms")
