"""`abandoned-task` for a getter that nobody reads, and for a task that the collector takes."""

import pytest

from tests.findings.samples import BOTH_WAYS, assert_marked_finding, assert_no_finding, samples

FAULTY = samples("""
# a getter that outlives its timeout
async def main():
    get_running_loop().call_later(2, (queue := Queue()).put_nowait, 1)
    await wait([create_task(queue.get())], timeout=1)  # abandoned-task: took the item at 2s
    await sleep(2)

# the loser of a race, still held and cancelled too late
async def main():
    get_running_loop().call_later(2, (queue := Queue()).put_nowait, 1)
    getter = create_task(queue.get())  # abandoned-task: nothing ever read its result
    _, pending = await wait([getter, create_task(sleep(1))], return_when=FIRST_COMPLETED)
    await sleep(2)
    [task.cancel() for task in pending]

# a shielded getter
async def main():
    get_running_loop().call_later(2, (queue := Queue()).put_nowait, 1)
    with contextlib.suppress(TimeoutError):
        await wait_for(shield(queue.get()), 1)  # abandoned-task: took an item
    await sleep(2)

# a getter of the program's own, kept in a set
async def receive(queue):
    message = await queue.get()
    return message
async def main():
    get_running_loop().call_later(2, (queue := Queue()).put_nowait, 1)
    tasks = {task := create_task(receive(queue))}  # abandoned-task: receive took an item
    task.add_done_callback(tasks.discard)
    await wait(tasks, timeout=1)
    await sleep(2)

# a waiting task that only a weak reference leads to
import gc, weakref
async def watch(watchers):
    watchers.add(future := get_running_loop().create_future())
    print(await future)
async def main():
    create_task(watch(watchers := weakref.WeakSet()))  # abandoned-task: garbage collector
    await sleep(1)
    gc.collect()
""")

CORRECT = samples("""
# a getter that is cancelled at its timeout
async def main():
    get_running_loop().call_later(2, (queue := Queue()).put_nowait, 1)
    await wait([getter := create_task(queue.get())], timeout=1)
    getter.cancel()
    assert await queue.get() == 1

# getters that are kept, and read later in each way
async def main():
    queue = Queue()
    getters = [create_task(queue.get()) for _ in range(4)]
    await wait(getters, timeout=1)
    await sleep(1, [queue.put_nowait(n) for n in range(4)])
    assert all(isinstance(getter, Task) for getter in getters)
    assert [getters[0].result(), await getters[1], *await gather(getters[2])] == [0, 1, 2]
    assert await wait_for(getters[3], 1) == 3

# a queue that is only a signal
async def main():
    get_running_loop().call_later(1, (queue := Queue()).put_nowait, None)
    done, _ = await wait([create_task(queue.get())], timeout=2)
    assert done

# a signal that is polled
async def main():
    get_running_loop().call_later(1, (queue := Queue()).put_nowait, None)
    getter = create_task(queue.get())
    while not getter.done():
        await sleep(0.3)

# a getter with a callback
async def main():
    get_running_loop().call_later(1, (queue := Queue()).put_nowait, 1)
    create_task(queue.get()).add_done_callback(lambda task: print(task.result()))
    await sleep(2)

# a task that uses the item itself
async def show(queue):
    print(item := await queue.get())
    return item
async def main():
    get_running_loop().call_later(1, (queue := Queue()).put_nowait, 1)
    await sleep(2, create_task(show(queue)))

# a getter that never gets anything
async def main():
    await wait([create_task((queue := Queue()).get())], timeout=1)

# a waiting task that is held
import gc, weakref
async def watch(watchers):
    watchers.add(future := get_running_loop().create_future())
    print(await future)
async def main():
    task = create_task(watch(watchers := weakref.WeakSet()))
    await sleep(1)
    gc.collect()
    [future.set_result(1) for future in watchers]
    await task
""")


@BOTH_WAYS
@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_gets_its_finding_and_no_other(script, name, recorded):
    assert_marked_finding(script, FAULTY[name], recorded)


@pytest.mark.parametrize("name", CORRECT)
def test_a_twin_or_a_look_alike_has_no_finding(script, name):
    assert_no_finding(script, CORRECT[name], recorded=False)
