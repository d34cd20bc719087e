"""Correct programs that look like faults. None may get a finding, recorded or not."""

import pytest

from tests.findings.samples import BOTH_WAYS, assert_no_finding, samples

PROGRAMS = samples("""
# idle workers left at exit
async def worker(queue):
    while True:
        await queue.get()
        await sleep(1)
        queue.task_done()
async def main():
    queue = Queue()
    crew = [create_task(worker(queue)) for _ in range(3)]
    for item in range(5):
        queue.put_nowait(item)
    await queue.join()

# a worker that polls its queue under a timeout
async def worker(queue):
    while True:
        try:
            print(await wait_for(queue.get(), 0.3))
        except TimeoutError:
            continue
async def main():
    queue = Queue()
    task = create_task(worker(queue))
    await queue.put(1)
    await sleep(1)

# a worker that pauses after each item
async def worker(queue):
    while True:
        print(await queue.get())
        await sleep(5)
async def main():
    queue = Queue()
    task = create_task(worker(queue))
    await queue.put(1)
    await sleep(1)

# a flusher that drains its queue now and then
async def flusher(queue):
    while True:
        await sleep(0.3)
        while not queue.empty():
            print(queue.get_nowait())
async def main():
    queue = Queue()
    task = create_task(flusher(queue))
    await queue.put(1)
    await sleep(1)

# heartbeats left at exit
class Service:
    running, beats = True, 0
    async def ping(self):
        await sleep(0.3)
    async def plain(self):
        while True:
            await self.ping()
            self.beats += 1
    async def flagged(self):
        while self.running:
            await sleep(0.3)
            self.beats += 1
    async def stoppable(self, stop):
        while not stop.is_set():
            await gather(self.ping(), self.ping())
    async def counted(self):
        for beat in itertools.count():
            await sleep(0.3)
    async def ticks(self):
        while True:
            yield await sleep(0.3)
    async def iterated(self):
        async for _ in self.ticks():
            self.beats += 1
async def main():
    s = Service()
    beats = [s.plain(), s.flagged(), s.stoppable(Event()), s.counted(), s.iterated()]
    tasks = [create_task(beat) for beat in beats]
    await sleep(1)

# heartbeats whose flag sits beside what they change
class Link:
    open, pings = True, 0
    async def ping(self):
        await sleep(0.3)
        self.pings += 1
async def keep(link):
    while link.open:
        await link.ping()
async def count(state):
    while not state["stop"]:
        await sleep(0.3)
        state["beats"] += 1
async def main():
    tasks = [create_task(keep(Link())), create_task(count({"stop": False, "beats": 0}))]
    await sleep(1)

# heartbeats that share a lock taken under a timeout
async def beat(lock):
    while True:
        await wait_for(lock.acquire(), 5)
        await sleep(1)
        lock.release()
async def other(lock):
    while True:
        async with lock:
            await sleep(1)
async def main():
    lock = Lock()
    first = create_task(beat(lock))
    await sleep(0.1)
    second = create_task(other(lock))
    await sleep(0.1)

# tasks that only wait to be shut down
async def parked():
    try:
        await sleep(10)
    except CancelledError:
        print("closing")
        raise
async def for_ever():
    await sleep(math.inf)
async def dormant(resource):
    async with resource:
        await sleep(60)
async def listener(event):
    await event.wait()
    print("told")
async def main():
    tasks = [create_task(c) for c in (parked(), for_ever(), dormant(Lock()), listener(Event()))]
    await sleep(1)

# cancelled but not awaited
async def slow():
    try:
        await sleep(10)
    finally:
        await sleep(1)
async def family():
    async with TaskGroup() as group:
        group.create_task(slow())
async def main():
    tasks = [create_task(slow()), create_task(family())]
    await sleep(1)
    for task in tasks:
        task.cancel()

# fire and forget that ends in time
async def note():
    await sleep(0.1)
    print("noted")
async def main():
    create_task(note())
    await sleep(0.2)

# a lock released by another task, much later
async def take(lock):
    await lock.acquire()
async def give_back(lock):
    for _ in range(2000):
        await sleep(1)
    lock.release()
async def main():
    lock = Lock()
    await create_task(take(lock))
    task = create_task(give_back(lock))
    async with lock:
        print("got it")

# a lock released by a watchdog's helper
def reset(lock):
    lock.release()
async def watchdog(lock):
    beats = 0
    while True:
        await sleep(1)
        beats += 1
        if beats == 2000:
            reset(lock)
async def main():
    lock = Lock()
    await lock.acquire()
    task = create_task(watchdog(lock))
    await lock.acquire()

# a lock released by a timer
async def beat():
    while True:
        await sleep(1)
async def main():
    lock, task = Lock(), create_task(beat())
    await lock.acquire()
    get_running_loop().call_later(2000, lock.release)
    await lock.acquire()

# a cycle of locks under a timeout
async def beat():
    while True:
        await sleep(1)
async def both(a, b):
    async with a:
        await sleep(1)
        async with b:
            pass
async def main():
    a, b, task = Lock(), Lock(), create_task(beat())
    for limited in (lambda c: wait_for(c, 1000), lambda c: wait([c], timeout=1000)):
        pair = gather(both(a, b), both(b, a))
        with contextlib.suppress(TimeoutError):
            await limited(pair)
        pair.cancel()
        with contextlib.suppress(CancelledError):
            await pair

# a semaphore as a signal
async def producer(ready):
    while True:
        await sleep(1)
        if get_running_loop().time() % 1000 < 1:
            ready.release()
async def main():
    ready = Semaphore(0)
    task = create_task(producer(ready))
    for _ in range(2):
        await ready.acquire()

# a long wait for a lock whose holder is at work
async def holder(lock):
    async with lock:
        for _ in range(2000):
            await sleep(1)
async def main():
    lock = Lock()
    await gather(holder(lock), holder(lock))

# gather with a failing sibling
async def fail(delay):
    await sleep(delay)
    raise ValueError(delay)
async def main():
    with contextlib.suppress(ValueError):
        await gather(fail(1), fail(2), sleep(2))
    await sleep(2)
    print(await gather(fail(1), return_exceptions=True))

# a group with a failing sibling
async def fail():
    raise ValueError
async def main():
    try:
        async with TaskGroup() as group:
            group.create_task(sleep(5))
            group.create_task(fail())
    except* ValueError:
        print("caught")

# an exception retrieved late
async def fail():
    raise ValueError
async def main():
    awaited, asked, called = (create_task(fail()) for _ in range(3))
    called.add_done_callback(lambda task: print(task.exception()))
    await sleep(100)
    asked.exception()
    with contextlib.suppress(ValueError):
        await awaited

# a handler of the program's own
def fail():
    raise ValueError
async def main():
    loop = get_running_loop()
    loop.set_exception_handler(lambda loop, context: print(repr(context["exception"])))
    loop.call_soon(fail)
    await sleep(1)

# coroutines that are closed, kept for later, or cancelled unstarted
async def job():
    pass
async def main():
    job().close()
    later = job()
    create_task(job()).cancel()
    await sleep(1)
    await later

# a warning that the program deals with
import warnings
async def job():
    pass
async def main():
    with warnings.catch_warnings(record=True, action="always") as caught:
        job()
    assert len(caught) == 1
    with warnings.catch_warnings(action="ignore"):
        job()

# short sleeps, and long ones outside the loop
time.sleep(5)
async def main():
    time.sleep(0.05)
    await to_thread(time.sleep, 0.1)

# leaving with sys.exit
async def slow():
    await sleep(5)
    print("late")
async def main():
    task = create_task(slow())
    await sleep(1)
    sys.exit(0)

# conditions and barriers that work
async def party(barrier, condition, done):
    await barrier.wait()
    async with condition:
        done.append(1)
        condition.notify_all()
        await condition.wait_for(lambda: len(done) == 3)
async def main():
    shared = Barrier(3), Condition(), []
    await gather(*(party(*shared) for _ in range(3)))

# a dead task that is cancelled and then awaited
async def refresh():
    raise KeyError("host")
async def main():
    task = create_task(refresh())
    await sleep(1)
    task.cancel()
    await gather(task, return_exceptions=True)

# a heartbeat that gives up after three misses in a row
async def beat():
    misses = 0
    while misses < 3:
        if await sleep(1, True):
            misses = 0
        else:
            misses += 1
async def main():
    task = create_task(beat())
    await sleep(2.5)

# an async generator left by break, at the very end
async def pages():
    try:
        yield 1
    finally:
        await sleep(0.1)
async def main():
    async for page in pages():
        break

# a blocking wait that a thread ends
import queue, threading
async def main():
    box = queue.Queue()
    threading.Timer(0.02, box.put, [1]).start()
    box.get()

# a server left serving at exit
async def serve(server):
    async with server:
        await server.serve_forever()
async def main():
    task = create_task(serve(await start_server(print, "127.0.0.1", 0)))
    await sleep(0.01)

# an async generator left open
async def pages():
    try:
        while True:
            yield 1
    finally:
        await sleep(0.1)
        print("closed")
reader = pages()
async def main():
    await anext(reader)

# threads' futures that fail, and are looked at or given up
from concurrent.futures import ThreadPoolExecutor
async def fail():
    raise ValueError
def ask(loop):
    with contextlib.suppress(ValueError):
        run_coroutine_threadsafe(fail(), loop).result()
def fail_late():
    time.sleep(0.05)
    raise ValueError
async def main():
    await to_thread(ask, get_running_loop())
    with ThreadPoolExecutor() as pool:
        pool.submit(int, "x").add_done_callback(lambda future: future.exception())
        with contextlib.suppress(ValueError):
            list(pool.map(int, "xyz"))
        with contextlib.suppress(ValueError):
            await wrap_future(pool.submit(int, "x"))
        with contextlib.suppress(TimeoutError, ValueError):
            await wait_for(wrap_future(pool.submit(fail_late)), 0.01)
run(main())

# a heartbeat on library functions under other names
from asyncio import sleep as nap
from itertools import count as onwards
async def beat():
    await nap(5)
    for _ in onwards():
        await nap(1)
async def main():
    task = create_task(beat())
    await sleep(2.5)

# heartbeats that end only if their link fails
class Link:
    closed, pings = False, 0
    def is_up(self):
        return not self.closed
    async def ping(self):
        self.pings += 1
        return await sleep(0.1, True)
async def asks(link):
    while link.is_up():
        await link.ping()
async def writes(writer):
    while not writer.is_closing():
        writer.write(b"ping")
        await sleep(1)
async def breaks(link):
    while True:
        ok = await link.ping()
        if not ok:
            break
async def counts(link, failures=0):
    while failures < 3:
        if not await link.ping():
            failures += 1
async def catches(link):
    while True:
        try:
            await link.ping()
        except ConnectionError:
            return
async def main():
    from types import SimpleNamespace
    tasks = [create_task(beat(Link())) for beat in (asks, breaks, counts, catches)]
    tasks.append(create_task(writes(SimpleNamespace(is_closing=bool, write=len))))
    await sleep(0.25)

# heartbeats that start late, or start themselves again
async def late():
    await sleep(5)
    while True:
        await sleep(1)
async def again(beats):
    await sleep(1)
    tasks.append(create_task(again(beats + 1)))
tasks = []
async def main():
    tasks.extend(map(create_task, (late(), again(0))))
    await sleep(2.5)

# a thread's lock that threads and tasks share
import threading
def add(lock, total):
    for _ in range(3):
        with lock:
            time.sleep(0.06)
            total.append(1)
async def main():
    lock, total = threading.Lock(), []
    (thread := threading.Thread(target=add, args=(lock, total))).start()
    await sleep(0.01)
    add(lock, total)
    await to_thread(thread.join)
    assert len(total) == 6

# a thread's lock used as a signal
import threading
async def main():
    (lock := threading.Lock()).acquire()
    threading.Timer(0.2, lock.release).start()
    lock.acquire()

# a thread's lock that behaves as the real one
import _thread, copy, threading, weakref
async def main():
    lock = threading.Lock()
    assert isinstance(lock, _thread.LockType) and repr(lock).startswith("<unlocked _thread.lock")
    with threading.Condition(lock) as taken:
        assert taken and weakref.ref(lock)().locked()
        assert not (lock.acquire(False) or lock.acquire(timeout=0.01))
    for misuse, error in (lock.release, RuntimeError), (lambda: copy.copy(lock), TypeError):
        with contextlib.suppress(error):
            misuse()
            assert False

# a condition whose lock a thread is waiting for
import threading
def notify(lock, condition):
    with lock:
        condition.notify()
async def main():
    condition = threading.Condition(lock := threading.Lock())
    with condition:
        threading.Thread(target=notify, args=(lock, condition)).start()
        time.sleep(0.02)
        condition.wait()

# a thread that waits while a task sleeps
import queue
async def main():
    jobs = queue.Queue()
    work = create_task(to_thread(lambda: jobs.get()))
    await sleep(0.6)
    jobs.put(1)
    await work

# a heartbeat on an endless iterator of its own
class Ticker:
    def __aiter__(self):
        return self
    async def __anext__(self):
        await sleep(1)
async def beat():
    async for _ in Ticker():
        print("beat")
async def main():
    task = create_task(beat())
    await sleep(2.5)
""")


@BOTH_WAYS
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_correct_program_has_no_finding(script, name, recorded):
    assert_no_finding(script, PROGRAMS[name], recorded)
