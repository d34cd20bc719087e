"""A listener that awaits a resolved promise still starves the loop.

That `await` only queues a microtask, and the loop does not turn until the microtasks have run out.
Each one here queues the next, so the 15 s timer cannot fire.
"""

from collections import deque
from collections.abc import Callable

from tracer.js import Promise, Settle, async_function, set_timeout

queue: deque[Callable[[], Promise[None]]] = deque()


@async_function
async def listen() -> None:
    while True:
        if not queue:
            await Promise.resolve()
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
