"""What a run shows of a thread, and of a start that was dropped."""

import json
import re
from io import StringIO

import pytest

import tracer
from tracer.navigation.causes import cause_of
from tracer.navigation.cursor import Cursor
from tracer.navigation.lanes import Lanes
from tracer.table import Table
from tracer.table.diff import diff
from tracer.views.diff import write_diff
from tracer.views.html.lanes import lanes_data
from tracer.views.perfetto import perfetto_json

EXAMPLES = ["pool_example", "pool_timers", "task_queue", "asyncio_backpressure", "asyncio_pool"]


def slices(trace):
    """The names of the Perfetto slices on each track."""
    entries = json.loads(b"".join(perfetto_json(Table(trace))))["traceEvents"]
    tracks = {e["tid"]: e["args"]["name"] for e in entries if e["name"] == "thread_name"}
    return {
        name: [e["name"] for e in entries if e["ph"] == "X" and e["tid"] == track]
        for track, name in tracks.items()
    }


def shortened(example, last=60):
    return tracer.record(example, limits=tracer.Limits(last=last))


def unnumbered(value):
    """Tasks that ended in the dropped steps are gone, so the others may have other numbers."""
    return re.sub(r"#\d+", "", str(value))


def outline(moment):
    tasks = [(task.id, task.status, task.words, task.spot.line) for task in moment.tasks()]
    queues = [queue for queue in moment.queues() if queue.size]
    return unnumbered([tasks, queues, moment.call_stack, moment.state.nanoseconds])


@pytest.mark.parametrize("last", [60, 90, 125])
@pytest.mark.parametrize("example", EXAMPLES)
def test_each_kept_row_is_a_moment_of_the_whole_run(example, last):
    whole, part = Table(tracer.record(example), "tick"), shortened(example, last)
    shift = part.header.dropped - part.header.checkpoint
    assert part.header.dropped
    for row in Table(part, "tick"):
        assert outline(row.moment) == outline(whole.moment(row.last + shift, row.moment.spot))


@pytest.mark.parametrize("example", EXAMPLES)
def test_no_view_shows_the_steps_that_stand_in_for_dropped_ones(example):
    whole, part = slices(tracer.record(example)), shortened(example)
    for names in slices(part).values():
        kinds = [name.split()[0] for name in names]
        ends = ([name.split()[0] for name in each[-len(names) :]] for each in whole.values())
        assert not names or kinds in ends
    cursor = Cursor(part)
    cursor.go(3)
    assert cursor.step == cursor.lanes.start == part.header.checkpoint - 1
    live = {task.name for task in cursor.moment.tasks()}
    assert {lane["stretches"][0][2] for lane in lanes_data(cursor.table)["lanes"]} <= {"", *live}


def test_a_diff_claims_nothing_about_dropped_steps():
    write_diff(diff(shortened("pool_timers"), tracer.record("pool_timers")), text := StringIO())
    assert "Output is the same" in text.getvalue() and "raise --last" in text.getvalue()
    assert "ticks" not in text.getvalue() and "part at row" not in text.getvalue()


def test_a_thread_runs_from_its_start_to_its_end(record):
    trace = record("""
        import asyncio, threading
        began, go = threading.Event(), threading.Event()
        def work():
            began.set()
            go.wait()
            print("worked")
        async def main():
            done = asyncio.get_running_loop().run_in_executor(None, work)
            began.wait()
            await asyncio.sleep(0)
            print("meanwhile")
            go.set()
            await done
        asyncio.run(main())
    """)
    table, lanes, life = Table(trace), Lanes(trace), trace.index.lives[-1]
    assert "starts on a thread" in table.row_at(life.steps[1]).what
    for step in range(life.steps[1], life.steps[-1]):
        moment = table.moment(step, trace.index.spots[step])
        assert (moment.task(-1).status, moment.task(-1).words) == ("running", "runs on its thread")
        assert moment.task(1).words != "calls work"
    edges = list(range(life.steps[1], life.steps[-1]))
    assert set(lanes.cells(lanes.lanes[lanes.lane_of[-1]], edges)) == {(-1, "running")}
    assert lanes.cells(lanes.lanes[lanes.lane_of[1]], edges)[0] == (1, "running")
    assert slices(trace)["work"] == ["runs on its thread"]
    assert "on a thread" in cause_of(trace, trace.index.outputs[1]).reason
