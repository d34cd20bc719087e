import asyncio
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import tracer
from tracer.loop.install import installed
from tracer.loop.observer import Observer
from tracer.loop.scheduler import Scheduler


async def executor():
    await asyncio.to_thread(time.sleep, 0.02)


async def wrapped_future():
    with ThreadPoolExecutor() as pool:
        await asyncio.wrap_future(pool.submit(time.sleep, 0.02))


async def plain_thread():
    done = asyncio.Event()
    threading.Timer(0.02, asyncio.get_running_loop().call_soon_threadsafe, [done.set]).start()
    await done.wait()


async def sockets():
    async def answer(reader, writer):
        await asyncio.sleep(0.02)
        writer.write(b"hello")
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
        assert await reader.read() == b"hello"
        writer.close()
        await writer.wait_closed()


async def child():
    process = await asyncio.create_subprocess_exec(sys.executable, "-Sc", "exit = 1 / 1")
    assert await process.wait() == 0


async def polled_child():
    process = subprocess.Popen([sys.executable, "-Sc", ""])
    while process.poll() is None:
        await asyncio.sleep(0.01)


async def signalled():
    loop, done = asyncio.get_running_loop(), asyncio.Event()
    loop.add_signal_handler(signal.SIGUSR1, done.set)
    loop.call_later(0.02, signal.raise_signal, signal.SIGUSR1)
    await done.wait()
    loop.remove_signal_handler(signal.SIGUSR1)


ERRANDS = {
    executor: "a thread",
    wrapped_future: "a thread",
    plain_thread: "a thread",
    sockets: "a socket or pipe",
    child: "a subprocess",
    polled_child: "a subprocess",
    signalled: "a signal handler",
}


async def under_a_timeout_then_an_hour(errand):
    await asyncio.wait_for(errand(), 30)
    await asyncio.sleep(3600)
    return asyncio.get_running_loop().time()


@pytest.mark.parametrize("errand", ERRANDS)
def test_virtual_time_is_real_only_while_something_is_outstanding(errand):
    observer, heard = Observer(), []
    observer.reached_outside = heard.append
    with installed(Scheduler(observer), clock="virtual"):
        asyncio.run(under_a_timeout_then_an_hour(errand))
    assert heard == [ERRANDS[errand]]
    with asyncio.Runner(loop_factory=tracer.new_event_loop) as runner:
        assert 3600 < runner.run(under_a_timeout_then_an_hour(errand)) < 3630


async def poll(is_over, seconds=30):
    async with asyncio.timeout(seconds):
        while not is_over():
            await asyncio.sleep(0.01)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_is_waited_for():
    with installed(scheduler := Scheduler()):
        if not (pid := os.fork()):
            time.sleep(0.2)
            os._exit(0)
        asyncio.run(poll(lambda: os.waitpid(pid, os.WNOHANG)[0], seconds=5))
    assert scheduler.outside.reached == "a subprocess"


def test_an_idle_pool_does_not_hide_a_stall():
    async def main():
        await executor()
        await asyncio.Event().wait()

    with installed(Scheduler()), pytest.raises(RuntimeError, match="deadlock"):
        asyncio.run(main())


def test_a_loop_can_be_handed_to_another_thread():
    with installed(Scheduler()):
        loop = asyncio.new_event_loop()
        (thread := threading.Thread(target=loop.run_forever)).start()
        assert asyncio.run_coroutine_threadsafe(asyncio.sleep(0.01, 7), loop).result(30) == 7
        loop.call_soon_threadsafe(loop.stop)
        thread.join()


def test_what_a_thread_posted_comes_before_later_callbacks():
    async def main():
        log = []
        post = asyncio.get_running_loop().call_soon_threadsafe
        (thread := threading.Thread(target=post, args=(log.append, "posted"))).start()
        thread.join()
        await asyncio.sleep(0)
        return [*log]

    with installed(Scheduler()):
        assert asyncio.run(main()) == ["posted"]


def test_posting_from_the_same_thread_is_not_outside():
    with installed(scheduler := Scheduler()):
        loop = asyncio.new_event_loop()
        loop.call_soon_threadsafe(loop.stop)
        loop.run_forever()
    assert scheduler.outside.reached is None


def test_ctrl_c_cancels_the_main_task():
    async def main():
        signal.raise_signal(signal.SIGINT)
        await asyncio.Event().wait()

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with installed(Scheduler()), pytest.raises(KeyboardInterrupt):
            asyncio.run(main())
    finally:
        signal.signal(signal.SIGINT, previous)
