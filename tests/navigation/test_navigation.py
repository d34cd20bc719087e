from contextlib import suppress
from pathlib import Path

import pytest

import tracer
from tracer.navigation import causes, moves, variables
from tracer.navigation.cursor import Cursor
from tracer.navigation.jump import NavigationError
from tracer.navigation.lanes import Lanes
from tracer.navigation.search import search
from tracer.trace import events as ev

ORDINARY = Path(__file__).parents[1] / "programs" / "ordinary"
PROGRAMS = [
    *("pool_example", "pool_errors", "pool_timers", "task_queue"),
    *(ORDINARY / f"{name}.py" for name in ("cancel_styles", "group_deploy", "generator_pages")),
]


@pytest.fixture(scope="module", params=PROGRAMS, ids=lambda program: Path(program).stem)
def trace(request):
    return tracer.record(request.param)


def stops(move, trace, start, direction):
    found = [start]
    with suppress(NavigationError):
        while (step := move(trace, found[-1], direction)) != found[-1]:
            found.append(step)
    return found[1:]


def printing(trace, text):
    return next(step for step in trace.index.outputs if text in trace.events[step].text)


def test_every_tick_is_visited_once_in_both_directions(trace):
    forward = stops(moves.by_tick, trace, 0, 1)
    assert [trace.state_at(step).tick for step in forward] == [*range(len(trace.index.ticks) + 1)]
    assert stops(moves.by_tick, trace, forward[-1], -1) == [*forward[-2::-1], 0]


def test_every_line_is_visited_in_both_directions(trace):
    forward = stops(moves.by_line, trace, 0, 1)
    assert stops(moves.by_line, trace, forward[-1], -1) == forward[-2::-1]
    spots = trace.index.spots
    lines = {id(spots[at]) for at, event in enumerate(trace.events) if type(event) is ev.Line}
    assert lines <= {id(spots[at]) for at in forward}


def test_a_task_s_own_steps_are_those_that_a_scan_finds(trace):
    for task in trace.index.lives:
        scanned = [at for at, spot in enumerate(trace.index.spots) if spot.task == task]
        assert list(moves.steps_of_task(trace, task, -1, 1)) == scanned
        assert list(moves.steps_of_task(trace, task, len(trace), -1)) == scanned[::-1]


def test_a_cause_is_never_later_and_every_step_can_be_shown(trace):
    cursor = Cursor(trace)
    for step in range(len(trace)):
        cursor.go(step)
        variables.entries(cursor, ())
        with suppress(NavigationError):
            assert causes.cause_of(trace, step).step < step
        for task in trace.state_at(step).task_ids:
            with suppress(NavigationError):
                assert causes.cause_of_status(trace, task, step).step <= step


def test_causes_in_asyncio(record):
    trace = record("""
        import asyncio
        async def taker(queue):
            print(await queue.get())
            try:
                await asyncio.sleep(60)
            finally:
                print("stopped")
        async def main():
            queue = asyncio.Queue()
            task = asyncio.create_task(taker(queue))
            await asyncio.sleep(2)
            print("slept")
            queue.put_nowait("item")
            await asyncio.gather(asyncio.sleep(1))
            print("gathered")
            task.cancel()
            await asyncio.wait([task])
        asyncio.run(main())
    """)
    reasons = [
        causes.cause_of(trace, printing(trace, text)).reason
        for text in ("slept", "item", "gathered", "stopped")
    ]
    assert reasons == [
        "main began to wait at line 11, and that ended at 2s.",
        "taker woke because main ran line 13.",
        "main woke because sleep returned.",
        "main cancelled taker at line 16.",
    ]


@pytest.mark.parametrize("limit", [1, 2, 3])
def test_the_lanes_show_the_pool_s_limit(limit):
    trace = tracer.record("pool_example", {"limit": limit})
    lanes = Lanes(trace)
    assert [lane.name for lane in lanes.lanes].count("run()") == limit
    assert max(lanes.in_flight(list(range(len(trace) + 1)))) == limit


def test_a_semaphore_s_limit_shows_among_1000_tasks(record):
    trace = record("""
        import asyncio
        async def job(gate):
            async with gate:
                await asyncio.sleep(1)
        async def main():
            gate = asyncio.Semaphore(5)
            await asyncio.gather(*[job(gate) for _ in range(1000)])
        asyncio.run(main())
    """)
    lanes = Lanes(trace)
    edges = list(range(lanes.start, len(trace), len(trace) // 100))
    assert max(lanes.in_flight(edges)) == 5
    activities = [cell[1] for cell in lanes.cells(lanes.lanes[-1], edges) if cell]
    assert activities.count("blocked") > 50


def test_search_finds_rows_values_and_output_and_wraps(record):
    trace = record("""
        def keep(word):
            return len(word)
        keep("needle" + "s")
        print("a " + "NEEDLE")
    """)
    table, last = Cursor(trace).table, len(trace) - 1

    def found(text, step, direction):
        return [at for at in search(table, text, step, direction, last) if at is not None]

    steps = found("needle", 0, 1)
    assert {type(trace.events[at]) for at in steps} >= {ev.Call}
    assert table.row_at(steps[-1]).last >= printing(trace, "NEEDLE")
    assert found("needle", steps[-1], 1) == steps
    assert found("needle", 0, -1) == steps[::-1]
    assert found("haystack", 0, 1) == []


def test_a_starved_task_shows_as_polling(record):
    trace = record("""
        import asyncio
        done = 0
        async def starved():
            while done < 100:
                await asyncio.sleep(0.5)
        async def main():
            global done
            task = asyncio.create_task(starved())
            while done < 100:
                await asyncio.sleep(1)
                done += 1
            await task
        asyncio.run(main())
    """)
    lanes = Lanes(trace)
    middle = [len(trace) // 4, len(trace) // 2]
    shown = {lane.name: lanes.cells(lane, middle)[0][1] for lane in lanes.lanes}
    assert shown == {"main": "running", "starved": "polling"}
