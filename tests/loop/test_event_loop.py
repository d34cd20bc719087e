import asyncio
import gc
import math
import selectors
import sys
import time
import warnings
from unittest.mock import Mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tracer
from tracer.loop.install import installed
from tracer.loop.observer import Halt, Observer
from tracer.loop.scheduler import SECOND, Scheduler


def run(main, factory=tracer.new_event_loop, **options):
    with asyncio.Runner(loop_factory=factory, **options) as runner:
        return runner.run(main)


class StockLoop(asyncio.SelectorEventLoop):
    """asyncio's own loop, on a clock that jumps."""

    class Selector(selectors.DefaultSelector):
        now = 0.0

        def select(self, timeout=None):
            self.now += timeout
            return []

    def __init__(self):
        super().__init__(self.Selector())

    def time(self):
        return self._selector.now


PROGRAMS = st.recursive(
    st.lists(
        st.tuples(st.sampled_from(["yield", "sleep", "soon", "later", "cancel"]), st.just([]))
    ),
    lambda body: st.lists(
        st.tuples(st.sampled_from(["spawn", "lock", "timeout", "gather", "shield"]), body)
        | st.tuples(st.sampled_from(["yield", "sleep", "cancel"]), st.just([])),
        max_size=5,
    ),
    max_leaves=10,
)


async def interpret(program):
    loop, log, tasks, lock = asyncio.get_running_loop(), [], [], asyncio.Lock()
    deadlines = set()

    def delay():
        # Stock asyncio leaves ties to its heap, so no two deadlines are the same.
        seconds = len(log) * 7 % 5 + 1
        while loop.time() + seconds in deadlines:
            seconds += 1
        deadlines.add(loop.time() + seconds)
        return seconds

    async def perform(body, path):
        for index, (action, inner) in enumerate(body):
            at = (*path, index)
            log.append((at, action, loop.time()))
            try:
                if action in ("yield", "sleep"):
                    await asyncio.sleep(delay() if action == "sleep" else 0)
                elif action == "soon":
                    loop.call_soon(log.append, at)
                elif action == "later":
                    loop.call_later(delay(), log.append, at)
                elif action == "cancel" and tasks:
                    tasks[len(log) % len(tasks)].cancel()
                elif action == "spawn":
                    tasks.append(asyncio.create_task(perform(inner, at)))
                elif action == "lock":
                    async with asyncio.timeout(delay()), lock:
                        await perform(inner, at)
                elif action == "timeout":
                    await asyncio.wait_for(perform(inner, at), delay())
                elif action == "gather":
                    await asyncio.gather(perform(inner, (*at, "a")), perform(inner, (*at, "b")))
                elif action == "shield":
                    await asyncio.shield(perform(inner, at))
            except (TimeoutError, asyncio.CancelledError) as error:
                log.append((at, type(error)))

    await asyncio.gather(perform(program, ("x",)), perform(program, ("y",)))
    await asyncio.sleep(1e6)
    return log


@settings(derandomize=True, deadline=None, max_examples=100)
@given(PROGRAMS)
def test_callbacks_run_in_stock_order(program):
    assert run(interpret(program)) == run(interpret(program), StockLoop)


@pytest.mark.parametrize(
    ("parts", "whole"), [((0.05, 0.05), 0.1), ((0.1, 0.7), 0.8), ((1 / 3,) * 3, 1)]
)
def test_of_sleeps_that_tie_on_paper_the_one_set_first_wins(parts, whole):
    log = []

    async def sleeper(name, *delays):
        for delay in delays:
            await asyncio.sleep(delay)
        log.append(name)

    async def main():
        await asyncio.gather(sleeper("parts", *parts), sleeper("whole", whole))

    run(main())
    assert log == ["whole", "parts"]


def test_extreme_delays():
    async def main():
        loop = asyncio.get_running_loop()
        await asyncio.sleep(1e-30)
        assert loop.time() == 1e-9
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(asyncio.sleep(math.inf), 3600)
        assert loop.time() == pytest.approx(3600)
        loop.call_later(-math.inf, (done := asyncio.Event()).set)
        await done.wait()

    run(main())


def test_a_failing_callback_is_reported_as_stock_asyncio_does():
    async def main():
        loop, reports = asyncio.get_running_loop(), []
        loop.set_exception_handler(lambda _, context: reports.append(context))
        loop.call_soon(divmod, 1, 0)
        await asyncio.sleep(0)
        return [(each["message"], type(each["exception"]), [*each]) for each in reports]

    assert run(main()) == run(main(), StockLoop) != []


def test_debug_mode_reports_a_slow_step(caplog):
    async def main():
        time.sleep(2)

    with installed(Scheduler()):
        asyncio.run(main(), debug=True)
    assert "took 2.000 seconds" in caplog.text


def test_a_stall_is_an_error_and_not_a_hang():
    with pytest.raises(RuntimeError, match="deadlock"):
        run(asyncio.sleep(math.inf))


def test_a_poll_lets_its_timer_fire():
    async def main():
        asyncio.get_running_loop().call_later(60, (done := asyncio.Event()).set)
        while not done.is_set():
            await asyncio.sleep(0)
        return asyncio.get_running_loop().time()

    assert run(main()) == 60


def test_sets_of_tasks_and_futures_give_one_order():
    async def main(log, litter):
        async def wait(name, delay=9):
            litter.append([object() for _ in range(len(litter) % 7)])
            try:
                return await asyncio.sleep(delay, name)
            finally:
                log.append(name)

        async def generator(name):
            try:
                yield
            finally:
                log.append(name)

        for each in asyncio.as_completed([wait(n, 1) for n in range(12)]):
            await each
        done, _ = await asyncio.wait([asyncio.create_task(wait(n, 1)) for n in range(12)])
        log.append([task.get_name() for task in done])
        futures = [make() for make in (asyncio.Future, lambda: asyncio.gather(wait("g"))) * 6]
        log.append([futures.index(future) for future in set(futures)])
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(1), asyncio.TaskGroup() as group:
                for n in range(12):
                    group.create_task(wait(n))
        log.append([task.get_name() for task in asyncio.all_tasks()])
        await asyncio.gather(*futures[1::2])
        for n in range(12):
            litter += [asyncio.Task(wait(n)), each := generator(n)]
            await anext(each)
        await asyncio.sleep(0)

    logs, litter = [[] for _ in range(30)], []
    for log in logs:
        run(main(log, litter))
    assert all(log == logs[0] for log in logs)
    assert logs[0][:12] == logs[0][-24:-12] == logs[0][-12:] == list(range(12))


class Listener(Observer):
    def __init__(self):
        self.heard = []

    def task_created(self, task, coroutine):
        self.heard.append(coroutine.__name__)

    def cancel_requested(self, task):
        self.heard.append(f"cancel {task.get_name()}")

    def shutdown_began(self, loop):
        self.heard.append("shutdown")


def test_the_observer_hears_of_every_task():
    async def direct():
        await asyncio.sleep(1)

    async def by_factory():
        listener.heard.append("ran")

    async def main():
        task = asyncio.Task(direct())
        assert isinstance(task, asyncio.Future)
        factory = getattr(asyncio, "eager_task_factory", None)
        task.get_loop().set_task_factory(factory or (lambda loop, c: asyncio.Task(c, loop=loop)))
        await asyncio.create_task(by_factory())

    with installed(Scheduler(listener := Listener())):
        asyncio.run(main())
    assert listener.heard[:6] == [
        "main",
        "direct",
        "by_factory",
        "ran",
        "shutdown",
        "cancel Task-2",
    ]


def test_the_observer_hears_of_blocking_errors_and_jobs_left_behind(caplog):
    async def main():
        loop = asyncio.get_running_loop()
        time.sleep(0.5)
        loop.call_exception_handler({"message": "lost"})
        return loop.call_later(9, int)

    observer, heard = Observer(), []
    observer.blocked = observer.dropped = heard.append
    observer.exception_reported = lambda context: heard.append(context["message"]) or True
    observer.loop_started = lambda loop: heard.append("started")
    observer.loop_stopped = lambda loop: heard.append("stopped")
    with installed(Scheduler(observer)):
        timer = asyncio.run(main())
    assert heard == ["started", SECOND // 2, "lost", "stopped", *["started", "stopped"] * 2, timer]
    assert "lost" not in caplog.text


@pytest.mark.parametrize("source", ["task", "callback", "stall"])
def test_halt_unwinds_in_silence(source, capfd, caplog, monkeypatch):
    def halt(*_):
        raise Halt

    async def stubborn():
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(1)

    async def main():
        async with asyncio.TaskGroup() as group:
            group.create_task(stubborn())
            await asyncio.sleep(1)
            if source == "callback":
                asyncio.get_running_loop().call_soon(halt)
            elif source == "task":
                group.create_task(stubborn())
                halt()

    observer, unraisable = Observer(), []
    observer.stalled = halt
    gc.collect()
    caplog.clear()
    monkeypatch.setattr(sys, "unraisablehook", unraisable.append)
    with warnings.catch_warnings(record=True, action="always") as caught:
        with pytest.raises(Halt), installed(Scheduler(observer)):
            asyncio.run(main())
        gc.collect()
    assert (capfd.readouterr().err, caplog.text, caught, unraisable) == ("", "", [], [])


def test_stretch_changes_sleeps_and_not_timeouts():
    async def main():
        await asyncio.sleep(1)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(asyncio.Event().wait(), 5)

    scheduler = Scheduler()
    scheduler.control = Mock(stretch=lambda duration: duration * 2)
    with installed(scheduler):
        asyncio.run(main())
    assert scheduler.now == 7 * SECOND
