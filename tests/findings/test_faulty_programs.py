"""Each fault gets one finding, at the line marked `# KIND: words that it must hold`."""

import pytest

from tests.findings.samples import BOTH_WAYS, assert_marked_finding, run, samples
from tracer.runner.stops import Interrupted
from tracer.trace.events import Cancel

PROGRAMS = samples("""
# a lock taken twice
async def inner(lock):
    async with lock:  # deadlock: a lock that it took itself at script.py:6
        pass
async def main():
    async with (lock := Lock()):
        await inner(lock)

# a cycle of three under a heartbeat
async def beat(stop=False):
    while not stop:
        await sleep(1)
async def dine(left, right):
    async with left:
        await sleep(1)
        async with right:  # deadlock: dine#1, dine#2 and dine#3 wait for each other
            pass
async def main():
    forks, task = [Lock() for _ in range(3)], create_task(beat())
    await gather(*(dine(forks[n - 1], forks[n]) for n in range(3)))

# a cycle beside a main task that goes on for ever
async def both(a, b):
    async with a:
        await sleep(1)
        async with b:  # deadlock: kept alive by main
            pass
async def main():
    a, b, beats = Lock(), Lock(), 0
    tasks = [create_task(both(a, b)), create_task(both(b, a))]
    while True:
        await sleep(1)
        beats += 1

# a cycle that the program ends without
async def both(a, b):
    async with a:
        await sleep(1)
        async with b:  # deadlock: the program ended without them
            pass
async def main():
    a, b = Lock(), Lock()
    tasks = [create_task(both(a, b)), create_task(both(b, a))]
    await sleep(5)

# a holder that awaits its own waiter
async def child(lock):
    async with lock:  # deadlock: a lock that main took at script.py:6
        pass
async def main():
    async with (lock := Lock()):
        await create_task(child(lock))

# tasks that await each other
async def follow(tasks, other):
    await tasks[other]  # deadlock: wait for each other
async def main():
    tasks = []
    tasks += [create_task(follow(tasks, 1)), create_task(follow(tasks, 0))]
    await sleep(1)
    await tasks[0]

# a task that waits for all tasks, itself too
async def main():
    await wait(all_tasks())  # deadlock: main waits for ever for itself

# a task that awaits itself
async def main():
    await current_task()  # error: Task cannot await on itself

# a leaked semaphore
async def fetch(permits, fails):
    await permits.acquire()  # deadlock: fetch#1 failed at 1s without releasing
    await sleep(1)
    if fails:
        raise OSError("down")
    permits.release()
async def main():
    permits = Semaphore(2)
    await gather(*(fetch(permits, n < 2) for n in range(5)), return_exceptions=True)

# a semaphore held by parents, under a heartbeat
async def beat():
    while True:
        await sleep(1)
async def visit(permits, depth):
    async with permits:  # deadlock: a semaphore held by visit#1 and visit#2
        if depth:
            await gather(visit(permits, depth - 1))
async def main():
    permits, task = Semaphore(2), create_task(beat())
    await gather(visit(permits, 1), visit(permits, 1))

# a holder that was cancelled
async def hold(lock):
    await lock.acquire()
    await sleep(5)
    lock.release()
async def main():
    lock = Lock()
    with contextlib.suppress(TimeoutError):
        await wait_for(create_task(hold(lock)), 1)
    await lock.acquire()  # deadlock: hold was cancelled at 1s by the timeout that main set

# a notification that came too early
async def main():
    condition = Condition()
    async with condition:
        condition.notify_all()
    async with condition:
        await condition.wait()  # deadlock: a condition to be notified

# a barrier that is one short
async def party(barrier):
    await barrier.wait()  # deadlock: a barrier that 2 of 3 have reached
async def main():
    barrier = Barrier(3)
    async with TaskGroup() as group:
        group.create_task(party(barrier))
        group.create_task(party(barrier))

# an event whose setter died
async def load(ready):
    {}["key"]
    ready.set()
async def main():
    ready = Event()
    create_task(load(ready))
    await ready.wait()  # deadlock: load died at script.py:3: KeyError: 'key'

# a full queue with no consumer
async def main():
    queue = Queue(1)
    for item in range(2):
        await queue.put(item)  # deadlock: room in a full queue

# a forgotten task_done
async def worker(queue):
    while True:
        await queue.get()
async def main():
    queue = Queue()
    task = create_task(worker(queue))
    queue.put_nowait(1)
    await queue.join()  # deadlock: worker took 1 item with no task_done()

# too few sentinels
async def worker(queue):
    while await queue.get():  # deadlock: worker#2 waits for ever for an item
        pass
async def main():
    queue = Queue()
    queue.put_nowait(None)
    await gather(worker(queue), worker(queue))

# a loop that nothing stops
new_event_loop().run_forever()  # deadlock: nothing stops it

# tasks that fail unseen
async def fail(n):
    raise ValueError(n)  # lost-exception: this happened 50 times
async def main():
    for n in range(50):
        create_task(fail(n))
    await sleep(1)

# a failed task that is kept for ever
kept = []
async def fail():
    raise ValueError("no")  # lost-exception: fail raised ValueError: no
async def main():
    kept.append(create_task(fail()))
    await wait(kept)

# a future that fails unseen
async def main():
    future = get_running_loop().create_future()
    future.set_exception(OSError("down"))  # lost-exception: a future got OSError: down

# a callback that fails
async def main():
    get_running_loop().call_later(1, lambda: 1 / 0)  # lost-exception: a callback raised Zero
    await sleep(2)

# a gather that nobody awaits
async def fail():
    raise ValueError  # lost-exception: nothing ever retrieved it
async def main():
    gather(fail())
    await sleep(1)

# a failure during shutdown
async def beat():
    try:
        while True:
            await sleep(1)
    finally:
        raise OSError("closing")  # lost-exception: OSError: closing
async def main():
    task = create_task(beat())
    await sleep(0)

# a forgotten await
async def save():
    pass
async def main():
    for _ in range(3):
        result = save()  # never-awaited: save() was called but never awaited
    await sleep(1)

# a forgotten await of asyncio's own
async def main():
    Queue().put(1)  # never-awaited: Queue.put() was called

# an async function as a callback
async def later():  # never-awaited: it was called as a plain callback
    pass
async def main():
    get_running_loop().call_soon(later)
    await sleep(1)

# a worker cut off with an item in hand
async def worker(queue):
    while True:
        item = await queue.get()
        await sleep(5)  # abandoned-task: worker was cut off
        print(item)
async def main():
    queue = Queue()
    task = create_task(worker(queue))
    queue.put_nowait(1)
    await sleep(1)

# a worker cut off with items still queued
async def worker(queue):
    while True:
        print(await queue.get())
        await sleep(5)  # abandoned-task: worker was cut off
async def main():
    queue = Queue()
    task = create_task(worker(queue))
    for item in range(3):
        queue.put_nowait(item)
    await sleep(1)

# a retry loop cut off
async def deliver():
    while True:
        try:
            await sleep(5)  # abandoned-task: it was created at script.py:10
            return
        except OSError:
            continue
async def main():
    task = create_task(deliver())
    await sleep(1)

# a backlog cut off
async def flush(backlog):
    while backlog:
        await wait_for(sleep(1), 5)  # abandoned-task: the program ended at 1.5s
        backlog.pop()
async def main():
    task = create_task(flush([1, 2, 3]))
    await sleep(1.5)

# a backlog cut off in a helper
class Outbox:
    pending = [1, 2, 3]
    async def send_one(self):
        await sleep(1)  # abandoned-task: flush was cut off
        self.pending.pop()
    async def flush(self):
        while self.pending:
            await self.send_one()
async def main():
    task = create_task(Outbox().flush())
    await sleep(1.5)

# a lock taken under a timeout and never released
async def take(lock):
    await wait_for(lock.acquire(), 1)
async def main():
    lock = Lock()
    await create_task(take(lock))
    await lock.acquire()  # deadlock: a lock that take took at script.py:3

# a dead task beside a run that goes on for ever
async def load():
    raise OSError("down")
async def main():
    task, polls = create_task(load()), 0
    while polls >= 0:
        polls += await sleep(1, 1)  # limit: load died at script.py:3: OSError: down

# a poll for a flag whose setter died
flags = {"loaded": False}
async def load():
    flags["loaded"] = 1 / 0
async def main():
    task = create_task(load())
    while not flags["loaded"]:  # busy-wait: load died at script.py:4: ZeroDivisionError
        await sleep(1)

# work left on a loop that is closed by hand
async def save():
    await sleep(5)  # abandoned-task: save was cut off
    print("saved")
async def main():
    create_task(save())
    await sleep(1)
loop = new_event_loop()
loop.run_until_complete(main())
loop.close()

# a blocking helper
def fetch():
    time.sleep(0.1)  # blocking-call: script.py:5, in handler: fetch()
async def handler():
    fetch()
async def main():
    await gather(handler(), handler())

# a waiter that never gets its turn
async def hog(lock, turns):
    async with lock:
        while True:
            await sleep(1)
            turns.append(len(turns))
async def modest(lock):
    async with lock:  # limit: modest had been waiting here for
        pass
async def main():
    lock = Lock()
    await gather(hog(lock, []), modest(lock))

# an event that is never set, under a heartbeat
async def beat():
    for beats in itertools.count():
        await sleep(1)
async def main():
    task = create_task(beat())
    await Event().wait()  # limit: main waits at script.py:7 for an event to be set, since 0s

# a loop that never awaits
async def main():
    task, n = create_task(sleep(1)), 0
    while n >= 0: n += 1  # limit: main was running

# an error in a group
async def fail():
    raise ValueError("no")  # error: ExceptionGroup: unhandled errors in a TaskGroup
async def main():
    async with TaskGroup() as group:
        group.create_task(fail())

# an error with work and coroutines left behind
async def slow():
    await sleep(5)
    print("late")
async def main():
    task, later = create_task(slow()), slow()
    await sleep(1)
    raise KeyError("k") from OSError("cause")  # error: caused by OSError: cause

# a timeout that nothing catches
async def main():
    await wait_for(sleep(5), 1)  # error: TimeoutError

# awaiting a cancelled task
async def main():
    task = create_task(sleep(5))
    task.cancel()
    await task  # error: sleep was cancelled at 0s by main at script.py:4

# the result of a task that its group cancelled
async def slow():
    await sleep(5)
async def fail():
    raise ValueError
async def main():
    with contextlib.suppress(ExceptionGroup):
        async with TaskGroup() as group:
            task = group.create_task(slow())
            group.create_task(fail())
    task.result()  # error: slow was cancelled at 0s by a TaskGroup in which a task had failed

# a task that ignores its cancellation at shutdown
async def stubborn(queue):
    while True:
        with contextlib.suppress(CancelledError):  # swallowed-cancel: as the event loop shut down
            await queue.get()
async def main():
    task = create_task(stubborn(Queue()))
    await sleep(1)

# endless recursion
def down(n):
    return down(n + 1)  # error: (that line again and again)
async def main():
    down(0)

# a dead task that is cancelled at shutdown
async def refresh():
    raise KeyError("host")  # lost-exception: KeyError: 'host'
async def main():
    task = create_task(refresh())
    await sleep(1)
    assert not task.cancel()

# a write that waits for its acknowledgement at exit
async def save():
    ack = Future()
    get_running_loop().call_later(2, ack.set_result, True)
    await ack  # abandoned-task: save was cut off
async def main():
    task = create_task(save())
    await sleep(1)

# a request that waits for its reply at exit
import socket
async def ask(reader):
    print(await reader.readline())  # abandoned-task: ask was cut off
async def main():
    ours, theirs = socket.socketpair()
    reader, writer = await open_connection(sock=ours)
    task = create_task(ask(reader))
    await sleep(0.01)
    get_running_loop().call_soon(lambda: (writer.transport.pause_reading(), theirs.close()))
    ends.append(ours)
ends = []

# a thread's future awaited on the loop's own thread
async def main():
    answer = run_coroutine_threadsafe(sleep(1), get_running_loop())
    answer.result()  # deadlock: main blocks the event loop's own thread
run(main())

# a thread's lock held across an await
import threading
async def refresh(lock):
    with lock:  # deadlock: a threading.Lock that this same thread took at script.py:4
        await sleep(1)
async def main():
    lock = threading.Lock()
    await gather(refresh(lock), refresh(lock))

# a thread's lock held across an await, beside a thread at work
import dataclasses, threading
@dataclasses.dataclass
class Cache:
    lock: threading.Lock = dataclasses.field(default_factory=threading.Lock)
    def size(self):
        with self.lock:  # deadlock: a callback blocks the event loop's own thread
            return 0
async def main():
    cache = Cache()
    threading.Thread(target=time.sleep, args=(0.3,)).start()
    get_running_loop().call_soon(cache.size)
    with cache.lock:
        await sleep(1)

# a thread's lock that is never released, and that a clean-up wants too
from threading import Lock
async def hold(lock):
    lock.acquire()
    try:
        await sleep(5)
    finally:
        lock.acquire()
async def main():
    task = create_task(hold(lock := Lock()))
    await sleep(1)
    lock.acquire()  # deadlock: hold waits at script.py:6

# a thread's lock whose holder waits for the loop
import threading
def sync(lock, loop, taken):
    with lock:
        taken.set()
        run_coroutine_threadsafe(sleep(1), loop).result()
async def main():
    lock, taken = threading.Lock(), threading.Event()
    get_running_loop().run_in_executor(None, sync, lock, get_running_loop(), taken)
    taken.wait()
    with lock:  # deadlock: a thread is blocked at script.py:6
        pass
run(main())

# a thread that wants the lock of the task that awaits it
import threading
def save(lock):
    with lock:
        pass
async def main():
    with (lock := threading.Lock()):
        await to_thread(save, lock)  # deadlock: a thread is blocked at script.py:4

# a pool's only thread that waits for more work of that pool
from concurrent.futures import ThreadPoolExecutor
async def main():
    pool = ThreadPoolExecutor(1)
    page = lambda: pool.submit(int).result()
    await get_running_loop().run_in_executor(pool, page)  # deadlock: no thread can go on
run(main())

# a cycle in a server that goes on listening
async def main():
    locks = [Lock(), Lock()]
    async def handle(reader, writer):
        locks.reverse()
        first, second = locks
        with contextlib.closing(writer):
            async with first:
                await sleep(0.1)
                async with second:  # deadlock: wait for each other
                    pass
    async with await start_server(handle, "127.0.0.1", 0) as server:
        ends = await gather(*(open_connection(*server.sockets[0].getsockname()) for _ in "ab"))
        with contextlib.closing(ends[0][1]), contextlib.closing(ends[1][1]):
            await ends[0][0].read()

# work left at exit that only the collector could see
import gc
async def produce(queue):
    for n in range(3):
        await queue.put(n)  # abandoned-task: produce was cut off
async def main():
    create_task(produce(Queue(1)))
    await sleep(1)
    get_running_loop().call_soon(gc.collect)

# a spin on a thread's queue
import queue
jobs = queue.Queue()
async def main():
    while jobs.empty():  # starvation: spins without letting the event loop turn
        pass

# a semaphore that its waiter has used up
async def main():
    slots = Semaphore(2)
    for _ in range(3):
        await slots.acquire()  # deadlock: main never released what it took at script.py:5

# work that only logs its cancellation at exit
async def commit():
    try:
        await sleep(3)  # abandoned-task: commit was cut off
    except CancelledError:
        print("lost the write")
        raise
    print("committed")
async def main():
    task = create_task(commit())
    await sleep(1)

# a wait that is tried again after each timeout
async def main():
    ready = Event()
    while not ready.is_set():  # busy-wait: only polls and sleeps
        try:
            async with timeout(1):
                await ready.wait()
        except TimeoutError:
            pass

# an address in the message
async def main():
    raise ValueError(object(), __file__)  # error: ValueError: (<object object>, 'script.py')

# locks taken inside a context manager, under a heartbeat
@contextlib.asynccontextmanager
async def holding(lock):
    async with lock:  # deadlock: move#1 and move#2 wait for each other
        yield
async def move(a, b):
    async with holding(a):
        await sleep(1)
        async with holding(b):
            pass
async def beat():
    while True:
        await sleep(1)
async def main():
    a, b, task = Lock(), Lock(), create_task(beat())
    await gather(move(a, b), move(b, a))

# a lock behind an awaitable of the program's own
class Guard(Lock):
    def __await__(self):
        return self.acquire().__await__()
async def main():
    await (guard := Guard())
    await guard  # deadlock: a lock that it took itself

# work cut off inside an async generator
async def pages():
    for n in range(5):
        yield await sleep(1, n)  # abandoned-task: export was cut off
async def export(rows):
    async for page in pages():
        rows.append(page)
async def main():
    task = create_task(export([]))
    await sleep(2.5)

# a coroutine from another thread that fails unseen
async def publish():
    raise OSError("down")  # lost-exception: gave that future at script.py:5
def sensor(loop):
    asyncio.run_coroutine_threadsafe(publish(), loop)
async def main():
    await to_thread(sensor, get_running_loop())
    await sleep(0.01)
run(main())

# work submitted to a pool that fails unseen
from concurrent.futures import ThreadPoolExecutor
async def main():
    with ThreadPoolExecutor() as pool:
        pool.submit(int, "x")  # lost-exception: a future got ValueError

# a library's function that fails unseen in a thread
async def main():
    future = get_running_loop().run_in_executor(None, int, "x")  # lost-exception: ValueError
    await wait([future])
run(main())

# a library's coroutine that fails in a gather that nobody awaits
async def main():
    gather(wait_for(Future(), 1))  # lost-exception: a future got TimeoutError
    await sleep(2)

# a callback that takes no argument
def finished():
    pass
async def main():
    task = create_task(sleep(1))
    task.add_done_callback(finished)  # lost-exception: a callback raised TypeError
    await sleep(2)

# a callback that takes no argument, under another name
def finished():  # lost-exception: a callback raised TypeError
    pass
async def main(callback=finished):
    create_task(sleep(1)).add_done_callback(callback)
    await sleep(2)

# a timer that settles a cancelled future
async def main():
    reply = Future()
    get_running_loop().call_later(1, reply.set_result, 1)  # lost-exception: InvalidStateError
    reply.cancel()
    await sleep(2)

# a class as a callback, which fails
async def main():
    get_running_loop().call_soon(int, "x")  # lost-exception: a callback raised ValueError
    await sleep(1)

# a library's callback that fails
async def main():
    queue = Queue(1)
    for n in range(3):
        get_running_loop().call_soon(queue.put_nowait, n)  # lost-exception: happened 2 times
    await sleep(1)

# a long count cut off before its last word
async def upload():
    for chunk in range(1000):
        await sleep(1)  # abandoned-task: upload was cut off
    print("uploaded")
async def main():
    task = create_task(upload())
    await sleep(2.5)

# a long count cut off
async def upload():
    for chunk in range(1000):
        await sleep(1)  # abandoned-task: upload was cut off
        print("sent", chunk)
async def main():
    task = create_task(upload())
    await sleep(2.5)

# a long sleep cut off before its work
async def remind():
    await sleep(86_400)  # abandoned-task: remind was cut off
    print("due")
async def main():
    task = create_task(remind())
    await sleep(1)

# a backlog cut off, which a helper drains under another name
def take(rows):
    return rows.pop()
async def flush(backlog):
    while backlog:
        await sleep(1, take(backlog))  # abandoned-task: flush was cut off
async def main():
    task = create_task(flush([1, 2, 3]))
    await sleep(1.5)

# a short count cut off
async def upload():
    for chunk in range(5):
        await sleep(1)  # abandoned-task: upload was cut off
        print("sent", chunk)
async def main():
    task = create_task(upload())
    await sleep(2.5)

# a long count of shared work cut off
async def process(totals):
    for _ in range(1000):
        await sleep(1)  # abandoned-task: process was cut off
        totals["done"] += 1
async def main():
    task = create_task(process({"done": 0}))
    await sleep(2.5)

# work cut off behind a property
class Export:
    rows = 0
    @property
    def finished(self):
        return self.rows == 5
    async def go(self):
        while not self.finished:
            await sleep(1)  # abandoned-task: go was cut off
            self.rows += 1
async def main():
    task = create_task(Export().go())
    await sleep(2.5)

# work cut off before it is exhausted
async def flush(rows):
    while True:
        try:
            await sleep(1, rows.pop())  # abandoned-task: flush was cut off
        except IndexError:
            break
async def main():
    task = create_task(flush([1, 2, 3]))
    await sleep(1.5)

# pages cut off before the empty one
async def export(rows):
    while True:
        page = await sleep(1, [1])  # abandoned-task: export was cut off
        if not page:
            break
        rows += page
async def main():
    task = create_task(export([]))
    await sleep(1.5)

# steps cut off before the last one
async def migrate(done=False):
    while not done:
        done = await sleep(1, False)  # abandoned-task: migrate was cut off
async def main():
    task = create_task(migrate())
    await sleep(1.5)
""")


@BOTH_WAYS
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_fault_gets_its_finding_and_no_other(script, name, recorded):
    assert_marked_finding(script, PROGRAMS[name], recorded)


def test_a_coroutine_used_as_its_result_is_named_beside_the_error(script):
    source = """
        async def fetch():
            return {}
        async def main():
            page = fetch()
            page["title"]
    """
    found = [(finding.kind, finding.line) for finding in run(script, source).findings]
    assert found == [("error", 6), ("never-awaited", 5)]


def test_endless_recursion_is_told_without_the_recorders_own_overflows(script):
    [finding] = run(script, "async def main():\n    await main()").findings
    assert finding.message == "RecursionError: maximum recursion depth exceeded"
    assert finding.evidence[-1] == "(that line again and again)"


def test_an_exception_whose_repr_raises_is_still_a_finding(script):
    source = """
        class Broken:
            def __repr__(self):
                raise OSError
        async def main():
            raise ValueError(Broken(), 1)
    """
    assert [finding.kind for finding in run(script, source).findings] == ["error"]


def test_a_deadlock_under_a_heartbeat_stops_long_before_the_limit(script):
    trace = run(script, PROGRAMS["a cycle of three under a heartbeat"], steps=5_000_000)
    assert len(trace) < 5_000
    waits = [task.wait.reason for task in trace.state_at(trace.findings[0].step).tasks]
    assert waits.count("lock") == 3


def test_ctrl_c_says_who_was_waiting_before_asyncio_cancelled_them(script):
    source = """
        import signal
        async def main():
            get_running_loop().call_later(3, signal.raise_signal, signal.SIGINT)
            await Queue().get()
    """
    with pytest.raises(Interrupted) as stop:
        run(script, source)
    [finding] = stop.value.trace.findings
    assert (finding.kind, finding.line) == ("limit", 5)
    assert "main waits at script.py:5 for an item from an empty queue, since 0s" in finding.evidence
    cancels = [event for event in stop.value.trace.events if isinstance(event, Cancel)]
    assert [cancel.reason for cancel in cancels] == ["interrupt"]


@pytest.mark.parametrize("start", ["run(main())", "new_event_loop().run_until_complete(main())"])
def test_ctrl_c_in_a_wait_for_input_does_not_claim_that_code_was_running(script, start):
    source = f"""
        import os, signal, socket, threading
        def interrupt(loop_thread):
            while sys._current_frames()[loop_thread].f_code.co_name != "select":
                time.sleep(0.001)
            os.kill(os.getpid(), signal.SIGINT)
        async def main():
            ours, theirs = socket.socketpair()
            with ours, theirs:
                ours.setblocking(False)
                squares = []
                for n in range(3000):
                    squares.append(n * n)
                threading.Thread(target=interrupt, args=[threading.get_ident()]).start()
                await get_running_loop().sock_recv(ours, 1)
        {start}  # run_
    """
    with pytest.raises(Interrupted) as stop:
        run(script, source)
    [finding] = stop.value.trace.findings
    assert (finding.kind, finding.line) == ("limit", 15)
    assert "running" not in str(finding)
    assert "main waits at script.py:15 for a socket" in str(finding)


@pytest.mark.parametrize("lines", [3, 3000])
def test_ctrl_c_within_a_call_does_not_claim_that_code_was_running(script, lines):
    source = f"""
        import signal
        async def main():
            for n in range({lines}):
                square = n * n
            signal.raise_signal(signal.SIGINT)
            await Event().wait()
    """
    with pytest.raises(Interrupted) as stop:
        run(script, source)
    [finding] = stop.value.trace.findings
    assert (finding.kind, finding.line) == ("limit", 6)
    assert "running" not in str(finding)


def test_an_earlier_finding_outlives_the_one_that_stops_the_run(script):
    source = """
        async def main():
            time.sleep(1)
            await Event().wait()
    """
    assert [f.kind for f in run(script, source).findings] == ["deadlock", "blocking-call"]


LATE_SLIPS = {
    "dropped": "save()",
    "asyncio's, dropped": "sleep(1)",
    "kept": "result = save()",
    "asyncio's, kept": "item = Queue().get()",
    "kept in a list": "results = [save() for _ in range(1)]",
    "through a value": "result = [save][0]()",
    "through its name": "result = globals()['save']()",
    "under a timeout that never starts": "create_task(wait_for(save(), 1)).cancel()",
}


@pytest.mark.parametrize("slip", LATE_SLIPS.values(), ids=LATE_SLIPS)
def test_an_await_forgotten_late_in_a_long_run_keeps_its_line(script, slip):
    source = f"""
        async def save():
            pass
        async def main():
            for _ in range(3000):
                await sleep(0)
            print(sys.get_coroutine_origin_tracking_depth())
            {slip}
            await sleep(1)
    """
    trace = run(script, source)
    assert [(finding.kind, finding.line) for finding in trace.findings] == [("never-awaited", 8)]
    assert trace.output == ("0\n" if slip in ("save()", "sleep(1)") else "1\n")
