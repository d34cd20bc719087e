"""`wrong-loop`, beside the correct ways to share an object with a thread or another loop."""

import pytest

from tests.findings.samples import BOTH_WAYS, assert_marked_finding, assert_no_finding, samples

FAULTY = samples("""
# a thread fills a queue
import threading
def feed(queue):
    time.sleep(0.05)
    queue.put_nowait(1)  # wrong-loop: an asyncio.Queue ... wakes main, which waits at script.py:8
async def main():
    threading.Thread(target=feed, args=[queue := Queue()]).start()
    await queue.get()

# a thread sets an event, with no line of the user's
import threading
async def main():
    threading.Timer(0.05, (ready := Event()).set).start()
    await ready.wait()  # wrong-loop: an asyncio.Event is used from another thread

# a thread settles a future that is awaited through a callback
import threading
async def main():
    threading.Timer(0.05, (reply := Future()).set_result, [1]).start()
    await wait([reply])  # wrong-loop: an asyncio.Future ... it wakes main

# the same, in a gather
import threading
async def main():
    threading.Timer(0.05, (reply := Future()).set_result, [1]).start()
    await gather(reply)  # wrong-loop: an asyncio.Future ... it wakes main

# a pool's thread settles a future
def answer(future):
    time.sleep(0.05)
    future.set_result(1)  # wrong-loop: an asyncio.Future
async def main():
    future = get_running_loop().create_future()
    await gather(future, to_thread(answer, future))

# a thread cancels a task
async def main():
    await sleep(0, task := create_task(sleep(9)))
    await to_thread(lambda: task.cancel())  # wrong-loop: an asyncio.Task

# debug mode raises, and that is the same fault
async def main():
    (loop := get_running_loop()).set_debug(True)
    await to_thread(lambda: loop.call_soon(int))  # wrong-loop: ended with RuntimeError: Non-thread

# the script makes a task on a thread's loop
import threading
loop, done = new_event_loop(), threading.Event()
async def job():
    done.set()
(thread := threading.Thread(target=loop.run_forever)).start()
run_coroutine_threadsafe(sleep(0), loop).result()
loop.create_task(job())  # wrong-loop: the event loop is used from another thread
done.wait(5), loop.call_soon_threadsafe(loop.stop), thread.join(), loop.close()

# a lock on a second loop, with its error caught
lock = Lock()
async def use():
    with contextlib.suppress(Exception):
        async with lock:  # wrong-loop: an asyncio.Lock ... run at script.py:9, which has been
            await sleep(1)
async def main():
    await gather(use(), use())
run(main())

# a queue on a second loop, which ends the program
queue = Queue()
async def main():
    get_running_loop().call_later(1, queue.put_nowait, 1)
    await queue.get()  # wrong-loop: an asyncio.Queue ... the program ended with RuntimeError
run(main())

# an event on a second loop, in a task that nobody awaits
event = Event()
async def listen():
    await event.wait()  # wrong-loop: an asyncio.Event
async def main():
    task = create_task(listen())
    await sleep(1)
run(main())

# a future of a loop that never runs
ready = new_event_loop().create_future()
async def wait_until_ready():
    await ready  # wrong-loop: a future or a task of another event loop
async def main():
    await create_task(wait_until_ready())

# a client that remembers its first loop
class Client:
    loop = None
    async def ask(self):
        self.loop = self.loop or get_running_loop()
        self.loop.call_soon(int)  # wrong-loop: whose event loop has been closed
main = Client().ask
run(main())
""")

CORRECT = samples("""
# a thread fills a queue through its loop
import threading
async def main():
    loop, queue = get_running_loop(), Queue()
    threading.Timer(0.02, loop.call_soon_threadsafe, [queue.put_nowait, 1]).start()
    await queue.get()

# a thread runs a coroutine on the loop
async def main():
    loop, queue = get_running_loop(), Queue()
    put = lambda: run_coroutine_threadsafe(queue.put(1), loop).result()
    await gather(queue.get(), to_thread(put))

# a thread only reads an event and a queue
def work(stop, queue):
    while not stop.is_set():
        time.sleep(0.005 + queue.qsize())
async def main():
    stop = Event()
    get_running_loop().call_later(0.02, stop.set)
    await to_thread(work, stop, Queue())

# a thread has a loop and a lock of its own
async def use(lock):
    async with lock:
        await sleep(0.01)
async def both():
    await gather(use(lock := Lock()), use(lock))
async def main():
    await gather(both(), to_thread(run, both()))

# a loop gets its task before its thread starts
import threading
loop = new_event_loop()
task = loop.create_task(sleep(0.01))
(thread := threading.Thread(target=loop.run_until_complete, args=[task])).start()
thread.join(), loop.close()

# a semaphore for each loop
async def use(slots):
    async with slots:
        await sleep(1)
async def main():
    await gather(use(slots := Semaphore()), use(slots))
run(main())

# one loop that is run twice
lock = Lock()
async def use():
    async with lock:
        await sleep(1)
async def main():
    await gather(use(), use())
(loop := new_event_loop()).run_until_complete(main())
loop.run_until_complete(main())

# a lock that two loops use, and nobody waits for
lock = Lock()
async def main():
    async with lock:
        await sleep(1)
run(main())
""")


@BOTH_WAYS
@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_gets_its_finding_and_no_other(script, name, recorded):
    assert_marked_finding(script, FAULTY[name], recorded)


@pytest.mark.parametrize("name", CORRECT)
def test_a_twin_or_a_look_alike_has_no_finding(script, name):
    assert_no_finding(script, CORRECT[name], recorded=False)
