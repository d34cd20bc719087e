import asyncio
import builtins
import gc
import os
import pickle
import random
import socket
import sqlite3
import subprocess
import sys
import threading
import time
import uuid
from asyncio import Future, Task, all_tasks
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import pytest

import tracer
from tracer.loop.event_loop import EventLoop
from tracer.loop.install import installed
from tracer.loop.scheduler import SECOND, Scheduler


async def sleep_an_hour():
    clocks = (time.time, time.monotonic, time.perf_counter, asyncio.get_running_loop().time)
    clocks += (lambda: datetime.now(UTC).timestamp(), lambda: time.monotonic_ns() / 1e9)
    clocks += (lambda: time.clock_gettime(time.CLOCK_MONOTONIC),)
    clocks += (lambda: time.clock_gettime_ns(time.CLOCK_REALTIME) / 1e9,)
    before = [clock() for clock in clocks]
    await asyncio.sleep(3599.9)
    time.sleep(0.1)
    for clock, start in zip(clocks, before, strict=True):
        assert 3600 <= clock() - start < 3600.001
    return asyncio.current_task().get_name()


def run_installed():
    with installed(Scheduler()):
        return asyncio.run(sleep_an_hour())


def test_every_clock_follows_and_names_restart():
    assert [run_installed(), run_installed()] == ["Task-1", "Task-1"]


def test_it_works_on_another_thread_and_inside_a_running_loop():
    async def host():
        task = asyncio.current_task()
        name = run_installed()
        assert asyncio.current_task() is task
        return await asyncio.sleep(0.001, name)

    with ThreadPoolExecutor() as pool:
        assert pool.submit(run_installed).result() == "Task-1"
    assert asyncio.run(host()) == "Task-1"


def test_other_threads_keep_stock_loops_and_real_time():
    go, seen = threading.Event(), []

    def bystander():
        go.wait()
        loop = asyncio.new_event_loop()
        seen.extend((type(loop), time.time()))
        loop.close()

    (thread := threading.Thread(target=bystander)).start()
    with installed(Scheduler(), epoch=0):
        go.set()
        thread.join()
    assert seen[0] is not EventLoop
    assert seen[1] == pytest.approx(time.time(), abs=60)


def test_two_open_loops_share_the_clock_and_not_their_callbacks():
    log = []
    with installed(scheduler := Scheduler()):
        first, second = asyncio.new_event_loop(), asyncio.new_event_loop()
        first.call_later(2, log.append, "first")
        first.run_until_complete(asyncio.sleep(1))
        second.run_until_complete(asyncio.sleep(5))
        assert log == []
        first.run_until_complete(asyncio.sleep(1))
    assert (log, scheduler.now, first.is_closed()) == (["first"], 7 * SECOND, True)


def test_replaced_functions_behave_as_the_originals():
    with installed(Scheduler()):
        for function in (time.sleep, os.stat, open, random.random, Path.glob):
            assert pickle.loads(pickle.dumps(function)) is function
        assert type("Holder", (), {"clock": time.monotonic})().clock() > 0


def test_a_caller_that_times_the_collector_does_not_disturb_the_clock():
    seen = []
    gc.callbacks.append(callback := lambda phase, info: seen.append(time.time()))
    try:
        with installed(scheduler := Scheduler(), epoch=0):
            gc.collect(0)
    finally:
        gc.callbacks.remove(callback)
    assert scheduler.readings == 0
    assert min(seen) > 1e9


def test_watching_the_clock_moves_it():
    with installed(scheduler := Scheduler()):
        deadline = time.monotonic() + 2
        while time.monotonic() < deadline:
            pass
    assert scheduler.now == pytest.approx(2 * SECOND, rel=0.05)


def test_the_wall_clock_starts_at_the_real_time():
    before = time.time()
    with installed(Scheduler()):
        start = time.time()
    assert before - 0.002 < start < time.time()


def test_differences_of_the_date_repeat_to_the_last_digit():
    def measure():
        with installed(Scheduler()):
            began = time.time()
            time.sleep(0.123)
            return time.time() - began

    assert len({measure() for _ in range(50)}) == 1


def test_random_repeats_and_urandom_does_not():
    def draw():
        with installed(Scheduler()):
            return (
                random.random(),
                random.Random().random(),
                random.Random().random(),
                os.urandom(9),
            )

    first, second = draw(), draw()
    assert first[:3] == second[:3]
    assert len({*first, *second}) == 5


def test_everything_is_restored_after_an_error():
    owners = [time, random, random.Random, threading.Thread, ThreadPoolExecutor, subprocess.Popen]
    owners += [asyncio, asyncio.tasks, asyncio.events, asyncio.runners, asyncio.taskgroups]
    owners += [socket.socket, Path, os, builtins, sqlite3, uuid]

    def snapshot():
        return [dict(vars(owner)) for owner in owners], random.getstate(), [*sys.meta_path]

    before = snapshot()
    with pytest.raises(ZeroDivisionError), installed(Scheduler(), epoch=0):
        asyncio.new_event_loop().run_until_complete(asyncio.sleep(1))
        raise ZeroDivisionError
    assert snapshot() == before
    assert "recv" not in vars(socket.socket)  # It is inherited.
    assert datetime.now(UTC).year > 1970


def test_asyncio_s_names_that_were_bound_earlier_keep_their_order():
    async def main():
        futures, tasks = [Future() for _ in range(5)], [Task(asyncio.sleep(1)) for _ in range(5)]
        assert [*{*futures}] == futures and [*all_tasks()][1:] == tasks
        return tasks[0].get_name()

    with asyncio.Runner(loop_factory=tracer.new_event_loop) as runner:
        assert runner.run(main()) == "Task-2"
    assert (Task, Future, all_tasks) == (asyncio.Task, asyncio.Future, asyncio.all_tasks)


def test_names_bound_earlier_follow_and_asyncio_is_patched_only_when_imported():
    script = """
import sys
from time import monotonic
from tracer.loop.install import installed
from tracer.loop.scheduler import Scheduler
with installed(Scheduler()):
    assert "asyncio" not in sys.modules and "pytest" not in sys.modules
    import asyncio
    start = monotonic()
    asyncio.run(asyncio.sleep(3600))
    print(round(monotonic() - start))
"""
    assert subprocess.check_output([sys.executable, "-c", script], timeout=60) == b"3600\n"


def test_the_programs_current_loop_is_not_its_hosts():
    asyncio.set_event_loop(hosts := asyncio.new_event_loop())
    try:
        with installed(Scheduler()):
            asyncio.set_event_loop(own := asyncio.new_event_loop())
            assert type(own) is EventLoop
            assert asyncio.get_event_loop() is asyncio.Future().get_loop() is own
        assert asyncio.get_event_loop() is hosts
    finally:
        asyncio.set_event_loop(None)
        hosts.close()


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="policies are deprecated or gone")
def test_the_loops_need_no_policy_and_agree_with_one():
    class Unusable(asyncio.AbstractEventLoopPolicy):
        """Every method raises."""

    policy = asyncio.get_event_loop_policy()
    with installed(Scheduler()):
        assert asyncio.get_event_loop_policy().get_event_loop() is asyncio.get_event_loop()
        asyncio.set_event_loop_policy(Unusable())
        assert asyncio.run(sleep_an_hour()) == "Task-1"
    assert asyncio.get_event_loop_policy() is policy
