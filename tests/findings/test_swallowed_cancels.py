"""`swallowed-cancel`, beside the handlers that catch a cancellation and do no harm."""

import pytest

from tests.findings.samples import (
    BOTH_WAYS,
    assert_marked_finding,
    assert_no_finding,
    run,
    samples,
)
from tracer.findings.swallowed_cancels import SwallowedCancels
from tracer.runner.session import Interrupted

FAULTY = samples("""
# a sampler that catches too much
async def probe():
    await sleep(2)
async def sample(rounds):
    while True:
        try:
            await probe()
        except (OSError, CancelledError):  # swallowed-cancel: by main at script.py:13 ... py:3
            rounds.append(len(rounds))
async def main():
    tasks = [create_task(sample([])) for _ in range(2)]
    await sleep(1)
    [task.cancel() for task in tasks]
    await gather(*tasks, return_exceptions=True)

# a context manager that drops every exception
class Quiet:
    def __enter__(self): pass
    def __exit__(self, *details): return True
async def flush():
    while True:
        with Quiet():  # swallowed-cancel: the cancellation of flush
            await sleep(2)
async def main():
    await sleep(1, task := create_task(flush()))
    task.cancel()
    await task

# a generator that logs and goes on
@contextlib.contextmanager
def logged():
    try:
        yield
    except BaseException as error:
        print(error)
async def flush():
    while True:
        with logged():  # swallowed-cancel: the cancellation of flush
            await sleep(2)
async def main():
    await sleep(1, task := create_task(flush()))
    task.cancel()
    await task

# a jump out of finally
async def attempt():
    try:
        await sleep(2)
    finally:
        return  # swallowed-cancel: the cancellation of flush
async def flush():
    while True:
        await attempt()
async def main():
    await sleep(1, task := create_task(flush()))
    task.cancel()
    await task

# a bare except around a queue
async def consume(queue):
    while True:
        try:
            await queue.get()
        except:  # swallowed-cancel: the cancellation of consume, and main waits
            continue
async def main():
    await sleep(1, task := create_task(consume(Queue())))
    task.cancel()
    await task

# a queue's worker, beside a heartbeat
ERRORS = (ValueError, BaseException)
async def consume(queue):
    while True:
        try:
            if await queue.get() is None:
                break
        except ERRORS:  # swallowed-cancel: consume
            pass
async def beat():
    for n in itertools.count():
        await sleep(1)
async def main():
    beating = create_task(beat())
    await sleep(1, task := create_task(consume(Queue())))
    task.cancel()
    await task

# a helper that suppresses it
async def nap():
    with contextlib.suppress(CancelledError):  # swallowed-cancel: as the event loop shut down
        await sleep(2)
async def poll():
    while True:
        await nap()
async def main():
    await sleep(1, task := create_task(poll()))

# a loop on a flag that nobody clears
class Poller:
    running = True
    async def poll(self):
        while self.running:
            try:
                await sleep(2)
            except CancelledError:  # swallowed-cancel: poll
                self.interrupted = True
async def main():
    await sleep(1, task := create_task(Poller().poll()))
    task.cancel()
    await wait([task])

# a task group that cannot close
async def poll():
    while True:
        try:
            await wait_for(sleep(2), 1.5)
        except BaseException as error:  # swallowed-cancel: a TaskGroup in which a task had failed
            if isinstance(error, SystemExit):
                raise
async def fail():
    await sleep(1)
    raise ValueError
async def main():
    try:
        async with TaskGroup() as group:
            group.create_task(poll()), group.create_task(fail())
    except CancelledError:
        pass

# a timeout that is defeated
async def retry():
    while True:
        try:
            return await Event().wait()
        except BaseException:  # swallowed-cancel: by the timeout that main set
            pass
async def main():
    await wait_for(retry(), 1)

# a script that winds up its own loop
async def poll():
    while True:
        with contextlib.suppress(CancelledError):  # swallowed-cancel: the script waits
            await sleep(2)
task = (loop := new_event_loop()).create_task(poll())
loop.run_until_complete(sleep(1))
task.cancel()
loop.run_until_complete(gather(task, return_exceptions=True))

# a connection's handler, which the program ends without
async def pump(seen):
    while True:
        try:
            await sleep(2)
        except CancelledError:  # swallowed-cancel: close waits ... ended without them
            if seen:
                raise
            seen = True
async def close(task):
    task.cancel()
    await task
async def main():
    await sleep(1, task := create_task(pump(False)))
    await sleep(9, closing := create_task(close(task)))
""")

CORRECT = samples("""
# a handler that raises it again
async def sample():
    while True:
        try:
            await sleep(2)
        except CancelledError:
            await sleep(1)
            raise
async def main():
    await sleep(1, task := create_task(sample()))
    task.cancel()
    await gather(task, return_exceptions=True)

# a handler that leaves the loop
async def sample():
    while True:
        try:
            await sleep(2)
        except CancelledError:
            break
    await sleep(100)
async def main():
    await sleep(1, task := create_task(sample()))
    task.cancel()
    await task

# a long job that finishes in spite of it
async def copy(left):
    while left:
        with contextlib.suppress(CancelledError):
            await sleep(2)
        left -= 1
async def main():
    await sleep(1, task := create_task(copy(3000)))
    task.cancel()
    await task

# a flag that is set with it, and a long last pass
async def work(stop):
    while not stop.is_set():
        with contextlib.suppress(CancelledError):
            await sleep(2)
        for _ in range(3000):
            await sleep(1)
async def main():
    await sleep(1, task := create_task(work(stop := Event())))
    stop.set(), task.cancel()
    await task

# a deadline that ends the loop
async def work(deadline):
    while time.monotonic() < deadline:
        with contextlib.suppress(CancelledError):
            await sleep(2)
async def main():
    await sleep(1, task := create_task(work(time.monotonic() + 6000)))
    task.cancel()
    await task

# a second cancel, from another task
async def work(seen):
    while True:
        try:
            await sleep(2)
        except CancelledError:
            if seen:
                raise
            seen = True
async def insist(task):
    await sleep(6000)
    task.cancel()
async def main():
    await sleep(1, task := create_task(work(False)))
    task.cancel(), (later := create_task(insist(task)))
    await wait([task])

# a second cancel, after a timeout
async def work(seen):
    while True:
        try:
            await sleep(2)
        except CancelledError:
            if seen:
                raise
            seen = True
async def main():
    await sleep(1, task := create_task(work(False)))
    task.cancel()
    await wait([task], timeout=6000)
    task.cancel()

# a cancel that only skips one job
async def play(songs):
    while await songs.get():
        with contextlib.suppress(CancelledError):
            await sleep(2)
async def main():
    await sleep(0, task := create_task(play(songs := Queue())))
    await sleep(1, songs.put_nowait("a"))
    await sleep(9, task.cancel())
    await gather(task, songs.put(None))
""")


@BOTH_WAYS
@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_gets_its_finding_and_no_other(script, name, recorded):
    assert_marked_finding(script, FAULTY[name], recorded)


@pytest.mark.parametrize("name", CORRECT)
def test_a_twin_or_a_look_alike_has_no_finding(script, name, monkeypatch):
    monkeypatch.setattr("tracer.findings.swallowed_cancels.GRACE_STEPS", 100)
    assert_no_finding(script, CORRECT[name], recorded=False)


@pytest.mark.parametrize("name", ["a sampler that catches too much", "a helper that suppresses it"])
def test_it_needs_no_limit_on_steps(script, name, monkeypatch):
    monkeypatch.setattr("tracer.findings.swallowed_cancels.GRACE_STEPS", 100)
    trace = run(script, FAULTY[name], recorded=False)
    assert [f.kind for f in trace.findings] == ["swallowed-cancel"]
    assert len(trace) < 10_000


def test_a_live_run_is_stopped_too(script, monkeypatch):
    monkeypatch.setattr("tracer.findings.swallowed_cancels.GRACE_TIME", 1)
    source = """
        async def read(reader):
            while True:
                with contextlib.suppress(CancelledError):  # swallowed-cancel: for a socket
                    await reader.read(1)
        async def main():
            import socket
            near, far = socket.socketpair()
            reader, writer = await open_connection(sock=near)
            await sleep(0.01, task := create_task(read(reader)))
            task.cancel()
            await task
    """
    assert_marked_finding(script, source, recorded=False)


def test_a_hang_in_the_clean_up_is_a_deadlock(script):
    source = """
        async def work():
            while True:
                try:
                    await sleep(2)
                except CancelledError:
                    await Event().wait()  # deadlock: but did not stop
        async def main():
            await sleep(1, task := create_task(work()))
            task.cancel()
            await task
    """
    assert_marked_finding(script, source, recorded=False)


def test_ctrl_c_names_a_task_that_could_have_ended_but_did_not(script, monkeypatch):
    monkeypatch.setattr("tracer.findings.swallowed_cancels.GRACE_TIME", 1)
    source = """
        import os, signal, socket, threading
        async def read(reader, errors):
            while errors < 2:
                try:
                    await reader.read(1)
                except CancelledError:
                    errors += 1
        async def main():
            near, far = socket.socketpair()
            reader, writer = await open_connection(sock=near)
            await sleep(0.01, task := create_task(read(reader, 0)))
            task.cancel()
            await sleep(0.01)
            threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
            await task
            writer.close()
            raise CancelledError
    """
    with pytest.raises(Interrupted) as stop:
        run(script, source)
    assert [(f.kind, f.line) for f in stop.value.trace.findings] == [("swallowed-cancel", 7)]


def test_a_signal_may_cancel_a_task_in_the_middle_of_a_look(script, monkeypatch):
    look = SwallowedCancels._is_endless

    def interrupted(detector, waiting, swallow):
        waiting.main.task().cancel()
        return look(detector, waiting, swallow)

    monkeypatch.setattr(SwallowedCancels, "_is_endless", interrupted)
    source = """
        async def sample():
            for _ in range(2000):
                with contextlib.suppress(CancelledError):
                    await sleep(2)
        async def main():
            await sleep(1, task := create_task(sample()))
            task.cancel()
            await task
    """
    assert not run(script, source).findings
