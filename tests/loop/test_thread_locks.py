"""The locks that a traced program is given, and the threads that `threading` did not start."""

import _thread
import subprocess
import sys
import threading

import pytest

from tracer.loop.install import installed
from tracer.loop.scheduler import Scheduler

start_foreign_thread = _thread.start_new_thread


def run(path):
    command = [sys.executable, "-m", "tracer", "run", path]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


def test_a_watched_lock_passes_cpython_s_own_tests(script):
    pytest.importorskip("test.lock_tests", reason="this Python ships without its own tests")
    path = script("""
        import threading, unittest
        from test import lock_tests

        class Locks(lock_tests.LockTests):
            locktype = staticmethod(lambda: threading.Lock())

        assert hasattr(Locks.locktype(), "hold")
        result = unittest.main(exit=False).result
        print(result.testsRun > 10, result.wasSuccessful())
    """)
    assert run(path) == "True True\n"


def test_the_clock_waits_for_a_bare_thread(record):
    trace = record("""
        import _thread, asyncio, time
        def work(loop, done):
            time.sleep(0.05)
            loop.call_soon_threadsafe(done.set)
        async def main():
            done = asyncio.Event()
            _thread.start_new_thread(work, (asyncio.get_running_loop(),), {"done": done})
            print(await asyncio.wait_for(done.wait(), 30))
        asyncio.run(main())
    """)
    assert (trace.output, [*trace.findings]) == ("True\n", [])


def test_a_thread_that_python_does_not_know_can_wait():
    go, done = threading.Event(), threading.Event()
    with installed(Scheduler()):
        start_foreign_thread(lambda: go.wait(0.01) or done.set(), ())
        assert done.wait(30)


def test_a_manager_can_be_spawned(script):
    path = script("""
        import multiprocessing
        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Manager() as manager:
                print(manager.Lock().acquire())
    """)
    assert run(path) == "True\n"


def test_a_finished_thread_and_its_result_are_not_kept_alive(record):
    trace = record("""
        import threading, weakref
        from concurrent.futures import ThreadPoolExecutor
        def ended():
            thread = threading.Thread()
            thread.start()
            thread.join()
            with ThreadPoolExecutor() as pool:
                return weakref.ref(thread), weakref.ref(pool.submit(set).result())
        print([reference() for reference in ended()])
    """)
    assert trace.output == "[None, None]\n"
