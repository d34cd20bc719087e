"""How asyncio's tasks and callbacks appear in a trace."""

import asyncio
import sys
import warnings

import pytest

from tests.findings.samples import run, whole
from tracer.trace import events as ev
from tracer.trace.values import Ref, TaskRef


def steps(trace, kind):
    return [event for event in trace.events if type(event) is kind]


def test_each_wait_says_what_it_is_for(script):
    source = """
        async def main():
            await sleep(0)
            await sleep(1.5)
            await create_task(sleep(1))
            await gather(sleep(1), sleep(1))
            await wait([create_task(sleep(1))])
            async with TaskGroup() as group:
                group.create_task(sleep(1))
            await shield(sleep(1))
            for next_done in as_completed([sleep(1)]):
                await next_done
            future = Future()
            get_running_loop().call_soon(future.set_result, 1)
            await future
            await to_thread(time.sleep, 0.01)
    """
    trace = run(script, source)
    waits = [(wait.reason, wait.on) for wait in steps(trace, ev.Wait) if wait.task == 1]
    *known, (reason, [future]), thread = waits
    assert known == [
        ("turn", ()),
        ("timer", (1_500_000_000,)),
        ("task", (TaskRef(2),)),
        ("gather", (TaskRef(3), TaskRef(4))),
        ("wait", (TaskRef(5),)),
        ("group", (TaskRef(6),)),
        ("task", (TaskRef(7),)),
        ("wait", ()),
    ]
    assert (reason, type(future), thread) == ("future", Ref, ("thread", ()))
    assert (trace.header.outside.line, trace.header.outside.what) == (16, "a thread")


def test_the_script_waits_once_and_housekeeping_is_left_out(script):
    trace = run(script, "async def main():\n    await gather(sleep(1))")
    assert list(trace.task_names.values()) == ["script", "main", "sleep"]
    assert [w for w in steps(trace, ev.Wait) if w.task == 0] == [ev.Wait(0, "loop", (TaskRef(1),))]
    labels = [job.label for job in steps(trace, ev.Enqueue) if job.label]
    assert labels == ["sleep", "gather", "asyncio.run"]


def test_tasks_have_names_and_outcomes(script):
    source = """
        async def job(fails=False):
            await sleep(1)
            return 1 / (not fails)
        async def main():
            tasks = [create_task(job()), create_task(job(True)), create_task(job(), name="spare")]
            tasks[2].cancel()
            await gather(*tasks, return_exceptions=True)
    """
    trace = run(script, source)
    outcomes = {trace.task_names[end.task]: end.outcome for end in steps(trace, ev.End)}
    assert outcomes == {
        "spare": "cancelled",
        "job#1": "returned",
        "job#2": "raised",
        "main": "returned",
        "script": "returned",
    }


def test_a_cancellation_says_who_asked_from_where_and_why(script):
    source = """
        async def main():
            create_task(sleep(1)).cancel()
            with contextlib.suppress(TimeoutError):
                await wait_for(create_task(Event().wait()), 1)
            left = create_task(Event().wait())
    """
    trace = run(script, source)
    asked = {
        event.task: (event.reason, trace.state_at(step).spot)
        for step, event in enumerate(trace.events)
        if type(event) is ev.Cancel
    }
    assert [asked[task][0] for task in (2, 3, 4)] == ["", "timeout", "shutdown"]
    assert (asked[2][1].task, asked[2][1].line) == (1, 3)


@pytest.mark.skipif(sys.version_info < (3, 12), reason="eager tasks came with Python 3.12")
def test_an_eager_task_runs_within_its_creators_tick(script):
    source = """
        async def child(waits):
            if waits:
                await sleep(1)
        async def main():
            get_running_loop().set_task_factory(eager_task_factory)
            await gather(child(False), child(True))
    """
    trace = run(script, source)
    life = [(type(e), e.task) for e in trace.events if type(e) in (ev.Run, ev.Wait, ev.End)]
    assert life[2:7] == [(ev.Run, 2), (ev.End, 2), (ev.Run, 3), (ev.Wait, 3), (ev.Wait, 1)]
    assert trace.findings == []


def test_what_a_built_in_callback_changes_is_recorded(script):
    source = """
        chores = set()
        async def main():
            chores.add(task := create_task(sleep(1)))
            task.add_done_callback(chores.discard)
            await sleep(2)
    """
    trace = run(script, source)
    assert [len(value) for _, value in trace.history("chores")] == [0, 1, 0]
    assert "discard" in [job.label for job in steps(trace, ev.Enqueue)]


def test_tasks_results_and_exceptions_end_when_they_would_anyway(script, plain_output):
    source = """
        import gc, weakref
        gc.disable()
        class Thing(Exception):
            def __del__(self):
                print("freed", *self.args)
        async def give(lock, queue):
            async with lock:
                await sleep(0.001, Thing("slept"))
            await queue.put(Thing("queued"))
            return Thing("result")
        async def main():
            lock, queue = Lock(), Queue()
            for _ in range(2):
                weakref.finalize(create_task(give(lock, queue)), print, "task freed")
            for _ in range(2):
                await queue.get()
                await sleep(0)
                print("next")
            gc.enable()
    """
    assert run(script, source).output == plain_output(whole(source))


def test_all_that_is_patched_is_restored_after_a_halt(script):
    classes = (asyncio.Lock, asyncio.Semaphore, asyncio.Event, asyncio.Queue, asyncio.LifoQueue)

    def snapshot():
        hooks = warnings._warn_unawaited_coroutine, sys.get_coroutine_origin_tracking_depth()
        return [dict(vars(cls)) for cls in classes], hooks

    before = snapshot()
    assert run(script, "async def main():\n    await Event().wait()").findings
    assert snapshot() == before
