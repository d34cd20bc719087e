import asyncio
import gc
import runpy
import selectors
import sys
from collections import Counter
from itertools import count
from pathlib import Path

import pytest

import tracer
from tracer.exploration.plugin import following
from tracer.exploration.schedule import read_token
from tracer.loop.scheduler import Scheduler
from tracer.runner.session import Session

PROGRAMS = Path(__file__).parent.parent / "programs"
BUGS = sorted(PROGRAMS.glob("races/*_bug.py"))
FIXED = sorted(PROGRAMS.glob("races/*_fixed.py"))
LARGE = PROGRAMS / "large_race.py"
MILLISECOND = 1_000_000


def by_name(path):
    return path.stem


@pytest.fixture
def script(tmp_path):
    def write(body, name="program.py"):
        (tmp_path / name).write_text(body)
        return tmp_path / name

    return write


@pytest.fixture(scope="module", params=[*BUGS, LARGE], ids=by_name)
def found(request):
    return request.param, tracer.explore(request.param).failure


class Stuck(Exception):
    pass


class StockLoop(asyncio.SelectorEventLoop):
    """asyncio's own loop. To save the wait, its clock jumps, and oversleeps as a real one does."""

    def __init__(self):
        class Selector(selectors.DefaultSelector):
            def select(_, timeout):
                if timeout is None:
                    raise Stuck
                self.now += timeout + 0.0003 if timeout else 0
                return []

        self.now = 0
        super().__init__(Selector())

    def time(self):
        return self.now


def on_stock_asyncio(path, delays, monkeypatch):
    """Run a script with sleeps replaced by task, line and occurrence. Give its fault, if any."""
    numbers, seen, sleep = {}, Counter(), asyncio.sleep
    took = {delay.id[:3]: delay.took / 1e9 for delay in delays}

    def numbered(loop, coroutine, serials=count(1), **options):  # noqa: B008
        task = asyncio.Task(coroutine, loop=loop, **options)
        numbers[task] = next(serials)
        return task

    def slowed(seconds, result=None):
        wait = numbers[asyncio.current_task()], sys._getframe(1).f_lineno
        seen[wait] += 1
        return sleep(took.get((*wait, seen[wait]), seconds), result)

    def run(main):
        with asyncio.Runner(loop_factory=StockLoop) as runner:
            runner.get_loop().set_task_factory(numbered)
            return runner.run(main)

    with monkeypatch.context() as patch:
        patch.setattr(asyncio, "sleep", slowed)
        patch.setattr(asyncio, "run", run)
        try:
            runpy.run_path(str(path), run_name="__main__")
        except Stuck:
            return "deadlock"
        except AssertionError as error:
            return f"AssertionError: {error}"
    return None


def test_a_race_replays_from_its_token(found):
    path, failure = found
    assert not tracer.record(path).findings
    again = Session(path).run(following(failure.header.schedule))
    assert again.findings == failure.findings != []
    assert again.events == failure.events


def test_stock_asyncio_fails_the_same_way_with_the_delays(found, monkeypatch):
    path, failure = found
    finding, delays = failure.findings[0], read_token(failure.header.schedule)
    assert on_stock_asyncio(path, [], monkeypatch) is None
    expected = "deadlock" if finding.kind == "deadlock" else finding.message
    assert on_stock_asyncio(path, delays, monkeypatch) == expected


def test_every_delay_is_needed_round_and_within_the_slack(found, monkeypatch):
    path, failure = found
    delays = read_token(failure.header.schedule)
    for delay in delays:
        assert delay.written < delay.took <= 10 * delay.written
        assert delay.took % MILLISECOND == 0
        others = [other for other in delays if other is not delay]
        assert on_stock_asyncio(path, others, monkeypatch) is None


def test_a_delay_is_the_least_round_one_with_a_margin():
    # The read at 0.03 s is stored after the eviction at 0.19 s if the sleep takes over 0.16 s.
    failure = tracer.explore(PROGRAMS / "races/price_cache_bug.py").failure
    assert failure.header.schedule == "t2.L11.30ms-170ms"


@pytest.mark.parametrize("path", FIXED, ids=by_name)
def test_a_mended_race_passes(path):
    result = tracer.explore(path)
    assert result.failure is None
    assert result.outputs == {"ok\n": result.runs}
    assert result.exhausted


def test_the_pool_varies_only_in_its_finishing_order():
    result = tracer.explore("pool_timers")
    results, finished, peaks = zip(*map(str.splitlines, result.outputs), strict=True)
    assert result.summary == "all 6 orders pass"
    assert (len(set(results)), len(set(finished)), len(set(peaks))) == (1, 6, 1)


def test_the_claim_is_made_only_with_runs_enough():
    assert tracer.explore("pool_timers", runs=6).exhausted
    short = tracer.explore("pool_timers", runs=5)
    assert (short.exhausted, short.runs) == (False, 5)
    assert short.sampled > 0
    assert "more orders than --runs" in short.summary


def test_sampling_follows_its_seed():
    def outputs(seed):
        return tracer.explore("pool_timers", {"delays": (5,) * 9}, runs=40, seed=seed).outputs

    assert outputs(1) == outputs(1) != outputs(2)


TIMED = """
import asyncio, time
async def main():
    began = time.monotonic()
    await asyncio.sleep(0.1)
    {}
asyncio.run(main())
"""


def test_a_program_that_reads_the_clock_is_never_called_exhausted(script):
    path = script(TIMED.format("await asyncio.sleep(2 - (time.monotonic() - began))"))
    result = tracer.explore(path, runs=20)
    assert (result.exhausted, result.runs, result.failure) == (False, 20, None)
    assert "reads the clock" in result.summary


def test_a_failure_that_no_order_shows_is_found_by_sampling(script):
    result = tracer.explore(script(TIMED.format("assert time.monotonic() - began < 0.505")))
    assert result.failure.header.schedule == "t1.L5.100ms-520ms"


LIMITED = """
import asyncio
async def main():
    async with asyncio.timeout(1):
        await asyncio.sleep(0.2)
asyncio.run(main())
"""


def test_a_timeout_keeps_its_time_and_the_slack_bounds_a_sleep(script):
    assert tracer.explore(script(LIMITED), slack=4.9).summary.startswith("nothing to vary")
    assert tracer.explore(script(LIMITED)).failure.header.schedule == "t1.L5.200ms-1.01s"
    assert tracer.explore(script(LIMITED), slack=5).failure.header.schedule == "t1.L5.200ms-1s"


def test_a_fault_of_two_timers_at_one_instant_needs_ties(script):
    path = script("""
import asyncio
inside = []
async def visit(after):
    await asyncio.sleep(after)
    assert not inside
    inside.append(after)
    await asyncio.sleep(0)
    inside.clear()
async def main():
    await asyncio.gather(visit(0.1), visit(0.25))
asyncio.run(main())
""")
    assert tracer.explore(path).summary == "all 2 orders pass"
    assert tracer.explore(path, ties=True).failure.header.schedule == "t2.L5.100ms-250ms"


def test_a_failure_as_written_has_no_schedule(script):
    result = tracer.explore(script(TIMED.format("1 / 0")))
    assert (result.runs, result.failure.header.schedule, result.exhausted) == (1, None, False)
    assert result.failure.findings[0].kind == "error"


def test_imported_modules_start_afresh_in_each_run(script):
    script("seen = []", "tally.py")
    path = script("""
import asyncio, tally
async def note(after):
    tally.seen.append(await asyncio.sleep(after, after))
async def main():
    await asyncio.gather(note(1), note(2))
    print(tally.seen)
asyncio.run(main())
""")
    assert tracer.explore(path).outputs == {"[1, 2]\n": 1, "[2, 1]\n": 1}


def test_a_program_that_differs_from_run_to_run_is_not_called_exhausted(script, monkeypatch):
    monkeypatch.setattr(sys, "runs_so_far", count(), raising=False)
    path = script("""
import asyncio, sys
async def main():
    if next(sys.runs_so_far):
        await asyncio.sleep(1)
    await asyncio.gather(asyncio.sleep(1), asyncio.sleep(2))
asyncio.run(main())
""")
    result = tracer.explore(path, runs=10)
    assert not result.exhausted
    assert "the same way twice" in result.summary


def test_timing_is_not_blamed_for_a_file_left_by_an_earlier_run(script):
    path = script(TIMED.format("open(__file__ + '.lock', 'x').close()"))
    with pytest.raises(tracer.TracerError, match="passed as written at first.*FileExistsError"):
        tracer.explore(path, allow_effects=True)


@pytest.mark.parametrize(
    "options",
    [{"runs": 0}, {"runs": 1.5}, {"slack": 0.5}, {"slack": float("nan")}, {"jobs": 0}],
    ids=str,
)
def test_a_bad_option_is_named(options):
    with pytest.raises(tracer.TracerError, match=f"^{next(iter(options))} must be"):
        tracer.explore("pool_timers", **options)


@pytest.mark.parametrize("path", sorted(PROGRAMS.glob("everyday_races/*.py")), ids=by_name)
def test_an_everyday_race_needs_a_delay_and_its_fix_passes_every_order(path):
    assert tracer.explore(path).failure.header.schedule
    assert tracer.explore(path, {"fixed": True}).exhausted


def test_a_search_does_not_poll_a_file(script):
    source = """
import asyncio, os
async def main():
    for _ in range(5):
        if not os.path.exists(__file__ + ".stop"):
            await asyncio.sleep(1)
asyncio.run(main())
"""
    with pytest.raises(tracer.TracerError, match="second look at program.py.stop at program.py:5"):
        tracer.explore(script(source))


def test_a_failure_that_is_only_a_timeout_names_a_slack_without_it(script):
    [advice] = tracer.explore(script(LIMITED)).notes
    assert "only a timeout" in advice and advice.endswith("search with --slack 4.")
    assert tracer.explore(script(LIMITED), slack=4).failure is None


@pytest.mark.parametrize("name", ["push_pool_bug", "endpoint_switch_bug"])
def test_a_race_that_a_timeout_sets_off_is_not_only_a_timeout(name):
    assert tracer.explore(PROGRAMS / "races" / f"{name}.py").timeout is None


LATE = """
import asyncio, itertools
async def main():
    job = asyncio.create_task(asyncio.sleep(1))
    await asyncio.sleep(2)
    for _ in () if job.done() else {}:
        await asyncio.wait([job], timeout=0) if job.done() else await job
asyncio.run(main())
"""


def test_a_run_that_cannot_end_is_cut_short_but_a_long_one_is_not(script, monkeypatch):
    monkeypatch.setattr("tracer.exploration.search._SPARE_TURNS", 500)
    endless = tracer.explore(script(LATE.format("itertools.count()"))).failure
    assert "had not ended after" in endless.findings[0].message
    assert endless.header.schedule == "t2.L0.1s-2.01s"
    assert tracer.explore(script(LATE.format("range(1500)"))).exhausted


def test_a_long_search_does_not_keep_its_runs(monkeypatch):
    monkeypatch.setattr("tracer.gc_freeze._next_collection", 0)
    monkeypatch.setattr("tracer.gc_freeze._WORK_PER_COLLECTION", 0)
    sizes = []
    tracer.explore("pool_timers", progress=lambda _: sizes.append(schedulers_alive()))
    assert max(sizes) <= sizes[0] + 1


def schedulers_alive():
    return sum(type(each) is Scheduler for each in gc.get_objects())
