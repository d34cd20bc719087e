"""A recording that has dropped its start shows the same states as a whole one."""

import re
from pathlib import Path

import pytest

import tracer
from tracer.recording import window
from tracer.recording.limits import Limits
from tracer.runner.program import example_names
from tracer.runner.session import Session
from tracer.table import DETAILS, Table
from tracer.trace.checkpoint import Checkpoint
from tracer.trace.model import Trace

ORDINARY = sorted((Path(__file__).parents[1] / "programs" / "ordinary").glob("*.py"))
CHURN = """
    import asyncio

    def counter():
        seen = []
        return lambda n: seen.append(n) or len(seen)

    def numbers():
        while True:
            yield [0]

    async def job(name, lock, latest):
        async with lock:
            await asyncio.sleep(0.01)
            latest[name % 3] = {"name": [name]}

    async def main():
        lock, latest, count, source = asyncio.Lock(), {}, counter(), numbers()
        for n in range(600):
            tasks = [asyncio.create_task(job(n + k, lock, latest)) for k in range(3)]
            await asyncio.gather(*tasks)
            item = next(source)
            if n % 100 == 0:
                print(count(n))

    asyncio.run(main())
"""


def picture(trace, step):
    """What the views show. Tasks are numbered among those kept, so their names are left out."""
    state = trace.state_at(step)

    def stack(spot):
        return [(frame.function, frame.line, frame.variables) for frame in state.frames(spot)]

    tasks = [(task.id, task.status, stack(task.spot)) for task in state.tasks]
    waits = [task.wait for task in state.tasks if task.status == "waiting"]
    shown = re.sub(r"<task [^>]*>", "<task>", repr(state.variables))
    return tasks, waits, state.queues, state.nanoseconds, state.output, shown


@pytest.mark.parametrize("program", [*example_names(), *ORDINARY[::4]], ids=lambda p: Path(p).stem)
def test_a_checkpoint_at_any_step_leads_to_the_same_states(program):
    whole = Session(program, limits=Limits(steps=3000)).run()
    for cut in range(3, len(whole) - 1, max(len(whole) // 25, 1)):
        checkpoint = Checkpoint(whole.header.functions)
        checkpoint.advance(whole.events[:cut])
        start = list(checkpoint.steps())
        short = Trace(whole.header, [*start, *whole.events[cut:]])
        for step in (cut, (cut + len(whole)) // 2, len(whole) - 1):
            assert picture(short, step - cut + len(start)) == picture(whole, step), (cut, step)


@pytest.mark.parametrize("fewest", [2000, 100_000], ids=["as it runs", "at the end"])
def test_a_long_run_keeps_its_latest_steps_and_the_whole_state(record, monkeypatch, fewest):
    whole = record(CHURN)
    monkeypatch.setattr(window, "_FEWEST_KEPT", fewest)
    short = record(CHURN, limits=Limits(last=3000))
    header, kept = short.header, len(short) - short.header.checkpoint
    assert header.dropped + kept == len(whole)
    assert 3000 <= kept < 12_000
    assert header.checkpoint < 200
    assert short.events[header.checkpoint :] == whole.events[header.dropped :]
    for back in range(1, kept, 97):
        assert picture(short, -back) == picture(whole, -back)
    assert f"first {header.dropped:,} steps" in header.caveats[0]


def test_a_large_state_is_not_summed_up_again_for_every_segment(record, monkeypatch):
    source = "rows = [[n] for n in range(3000)]\nfor n in range(20_000): rows[n % 3000][0] = -n"
    whole, drops = record(source), []
    monkeypatch.setattr(window, "_FEWEST_KEPT", 2000)
    monkeypatch.setattr(Checkpoint, "prune", lambda *_: drops.append(None))
    short = record(source, limits=Limits(last=2000))
    assert 0 < len(drops) * short.header.checkpoint < 2 * len(whole)
    assert picture(short, -1) == picture(whole, -1)


def test_findings_of_a_long_run_keep_their_steps_and_names(record, tmp_path):
    trace = record(
        """
        import asyncio

        async def fails():
            raise ValueError("early")

        async def main():
            asyncio.create_task(fails())
            for _ in range(40_000):
                await asyncio.sleep(0)
            raise KeyError("late")

        asyncio.run(main())
        """,
        limits=Limits(last=50),
    )
    trace.save(tmp_path / "short.trace.jsonl")
    trace = tracer.load(tmp_path / "short.trace.jsonl")
    late, early = trace.findings
    assert trace.state_at(late.step).spot.line == late.line == 10
    assert (early.line, early.step) == (4, trace.header.checkpoint - 1)
    assert early.message.startswith("fails raised ValueError")


def test_large_values_shorten_the_window(record, monkeypatch):
    monkeypatch.setattr(window, "_BYTES_PER_STEP", 10)
    trace = record("""
        for n in range(100):
            page = list(range(n, n + 20_000))
    """)
    pages = trace.history("page")
    assert 5 < len(pages) < 40
    assert pages[-1][1] == list(range(99, 20_099))


@pytest.mark.parametrize("detail", DETAILS)
def test_the_first_row_stands_for_what_was_dropped(detail):
    whole = Table(tracer.record("pool_example"), detail)
    short = Table(tracer.record("pool_example", limits=Limits(last=60)), detail)
    assert short[0].what == f"the state after {short.trace.header.dropped} dropped steps"
    assert short[1].first == short.trace.header.checkpoint
    assert [row.what for row in short[-4:]] == [row.what for row in whole[-4:]]
    assert short.unfold(short[0]) == 1


def test_small_objects_are_cut_once_there_is_no_room(record, monkeypatch):
    monkeypatch.setattr("tracer.recording.heap.heap._ROOM_PER_ITEM", 0.05)
    trace = record("rows = []\nfor n in range(1000):\n    rows.append({'id': n})")
    rows = trace.state_at(-1).variables["rows"]
    assert (len(rows), rows[0]) == (1000, {"id": 0})
    assert 100 < sum(type(row) is dict for row in rows) < 300
