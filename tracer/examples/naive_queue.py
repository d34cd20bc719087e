"""A listener that spins on an empty queue blocks the thread.

All is well while there are tasks, because each `await` lets the loop turn. After the last one the
listener never awaits again, so the 15 s timer cannot fire.
"""

from collections import deque
from collections.abc import Callable

from tracer.js import Promise, Settle, async_function, set_timeout

queue: deque[Callable[[], Promise[None]]] = deque()


@async_function
async def listen() -> None:
    while True:
        if not queue:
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
