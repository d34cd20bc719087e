"""A listener that awaits set_immediate lets timers fire, but never rests.

An immediate is a macrotask, so the loop turns and the 15 s timer fires. The price is a turn of the
loop for every look at an empty queue, for ever.
"""

from collections import deque
from collections.abc import Callable

from tracer.js import Promise, Settle, async_function, set_immediate, set_timeout

queue: deque[Callable[[], Promise[None]]] = deque()


@async_function
async def listen() -> None:
    while True:
        if not queue:
            await Promise(lambda resolve: set_immediate(resolve))
            continue
        task = queue.popleft()  # trace: takes the next task
        await task()


def sleep_3_seconds() -> Promise[None]:
    def expire(resolve: Settle) -> None:
        print("Time expired. Resolving!")
        resolve()

    return Promise(lambda resolve: set_timeout(expire, 3000, resolve))


queue.extend([sleep_3_seconds] * 4)
listen()

set_timeout(print, 10_000, "First timeout run")  # trace: sets the 10s timer
set_timeout(print, 15_000, "Second timeout run")  # trace: sets the 15s timer
