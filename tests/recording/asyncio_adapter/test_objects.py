"""Locks, queues and the like, as the trace shows them."""

import pytest

from tests.findings.samples import run
from tracer.trace import events as ev
from tracer.trace.values import Ref, TaskRef


def at_each_print(trace, name):
    """A global's fields whenever the program ends a line of output, with tasks by name."""

    def read(value, step):
        if isinstance(value, TaskRef):
            return trace.task_names[value.id]
        if not isinstance(value, Ref):
            return value
        content = trace.index.content(value.id, step)
        if isinstance(content, dict):
            return {key: read(each, step) for key, each in dict(content).items()}
        return [read(each, step) for each in list(content)]

    prints = [step for step, event in enumerate(trace.events) if type(event) is ev.Output]
    return [read(trace.state_at(step).globals[-1].variables[name], step) for step in prints]


def test_a_lock_shows_its_holder_since_which_line_and_its_waiters(script):
    source = """
        lock = Lock()
        async def use(name):
            async with lock:
                await sleep(2)
        async def main():
            tasks = [create_task(use(name)) for name in "abcd"]
            await sleep(1); print()
            tasks[2].cancel()
            await sleep(2); print()
            await sleep(9); print()
    """
    assert at_each_print(run(script, source), "lock") == [
        {"holder": "a", "since": "script.py:4", "waiters": ["b", "c", "d"]},
        {"holder": "b", "since": "script.py:4", "waiters": ["d"]},
        {"holder": None, "since": None, "waiters": []},
    ]


def test_a_semaphore_shows_its_value_holders_and_waiters(script):
    source = """
        permits = BoundedSemaphore(2)
        async def use(name, seconds):
            async with permits:
                await sleep(seconds)
        async def main():
            tasks = [create_task(use(*job)) for job in zip("abcd", (6, 2, 2, 2))]
            await sleep(1); print()
            tasks[2].cancel()
            await sleep(2); print()
            await sleep(9); print()
    """
    assert at_each_print(run(script, source), "permits") == [
        {"value": 0, "holders": ["a", "b"], "waiters": ["c", "d"]},
        {"value": 0, "holders": ["a", "d"], "waiters": []},
        {"value": 2, "holders": [], "waiters": []},
    ]


@pytest.mark.parametrize("kind", ["Queue", "LifoQueue", "PriorityQueue"])
def test_a_queues_items_are_those_that_it_really_holds(script, kind):
    source = f"""
        import random
        queue = {kind}()
        async def main():
            for _ in range(80):
                if queue.empty() or random.random() < 0.6:
                    await queue.put(random.randrange(99))
                else:
                    await queue.get()
                print(str(list(queue._queue)))
    """
    trace = run(script, source)
    shown = [str(fields["items"]) for fields in at_each_print(trace, "queue")]
    assert shown == trace.output.splitlines()


def test_a_queue_shows_getters_putters_and_unfinished(script):
    source = """
        queue = Queue(1)
        async def take():
            await queue.get()
        async def give():
            for item in "xyz":
                await queue.put(item)
        async def main():
            taker = create_task(take())
            await sleep(1); print()
            giver = create_task(give())
            await sleep(1); print()
            queue.task_done(); giver.cancel()
            await sleep(1); print()
    """
    assert at_each_print(run(script, source), "queue") == [
        {"items": [], "getters": ["take"], "putters": [], "unfinished": 0, "maxsize": 1},
        {"items": ["y"], "getters": [], "putters": ["give"], "unfinished": 2, "maxsize": 1},
        {"items": ["y"], "getters": [], "putters": [], "unfinished": 1, "maxsize": 1},
    ]


def test_events_conditions_barriers_and_futures(script):
    source = """
        things = {"event": Event(), "condition": Condition(), "barrier": Barrier(2)}
        async def listen():
            await things["event"].wait()
        async def attend():
            async with things["condition"]:
                await things["condition"].wait()
        async def meet():
            await things["barrier"].wait()
        async def main():
            things["future"] = Future()
            tasks = [create_task(each()) for each in (listen, attend, meet)]
            await sleep(1); print()
            things["event"].set()
            things["future"].set_result(7)
            await meet()
            async with things["condition"]:
                things["condition"].notify()
                await sleep(1); print()
    """
    free = {"holder": None, "since": None, "waiters": []}
    held = {"holder": "main", "since": "script.py:17", "waiters": ["attend"]}
    assert at_each_print(run(script, source), "things") == [
        {
            "event": {"set": False, "waiters": ["listen"]},
            "condition": {"lock": free, "waiters": ["attend"]},
            "barrier": {"parties": 2, "waiters": ["meet"]},
            "future": {"state": "pending"},
        },
        {
            "event": {"set": True, "waiters": []},
            "condition": {"lock": held, "waiters": []},
            "barrier": {"parties": 2, "waiters": []},
            "future": {"state": "done", "result": 7},
        },
    ]


def test_a_subclass_keeps_its_own_attributes(script):
    source = """
        class Inbox(Queue):
            def __init__(self):
                super().__init__()
                self.dropped = 0
        inbox = Inbox()
        async def main():
            inbox.put_nowait("a")
            inbox.dropped += 1
            print()
    """
    assert at_each_print(run(script, source), "inbox") == [
        {"items": ["a"], "getters": [], "putters": [], "unfinished": 1, "dropped": 1}
    ]


def test_no_step_grows_with_the_waiters_or_the_items(script):
    source = """
        lock, queue = Lock(), Queue()
        async def use():
            async with lock:
                await queue.put(await sleep(0, 1))
        async def main():
            for _ in range(300):
                create_task(use())
            await sleep(1)
    """
    trace = run(script, source)
    edits = [event for event in trace.events if type(event) in (ev.Splice, ev.New)]
    assert len(edits) > 800
    assert max(len(edit.items) for edit in edits) <= 8


def test_one_line_that_takes_each_of_several_locks(script):
    source = """
        first, second = Lock(), Lock()
        async def main():
            for lock in (first, second, first):
                async with lock:
                    print()
    """
    trace = run(script, source)
    assert [lock["holder"] for lock in at_each_print(trace, "first")] == ["main", None, "main"]
    assert [lock["holder"] for lock in at_each_print(trace, "second")] == [None, "main", None]
