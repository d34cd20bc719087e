"""100 producers / 100 consumers over Queue(64); N timers of 0.001-5 s. Usage: timers.py [N]

Needs virtual time. Standalone it uses JumpLoop: the stock loop with a jumping clock.
"""

import asyncio
import random
import selectors
import sys

N = 20000
PAIRS = 100
consumed = 0
total = 0


async def producer(queue, delays):
    for item, delay in enumerate(delays):
        await asyncio.sleep(delay)
        await queue.put(item)


async def consumer(queue, delays):
    global consumed, total
    for delay in delays:
        item = await queue.get()
        await asyncio.sleep(delay)
        consumed += 1
        total += item


def make_delays(n):
    rng = random.Random(2)
    return [[rng.uniform(0.001, 5) for _ in range(n // (2 * PAIRS))] for _ in range(2 * PAIRS)]


async def main(n=N):
    global consumed, total
    consumed = 0
    total = 0
    queue = asyncio.Queue(64)
    delays = make_delays(n)
    await asyncio.gather(
        *[producer(queue, d) for d in delays[:PAIRS]],
        *[consumer(queue, d) for d in delays[PAIRS:]],
    )
    assert consumed == n // 2
    return total


class JumpSelector(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        self.now += timeout or 0
        return super().select(0)


class JumpLoop(asyncio.SelectorEventLoop):
    __repr__ = object.__repr__  # VizTracer asks for it before `__init__` has run.

    def __init__(self):
        super().__init__(JumpSelector())

    def time(self):
        return self._selector.now


if __name__ == "__main__":
    with asyncio.Runner(loop_factory=JumpLoop) as runner:
        print(runner.run(main(int(sys.argv[1]) if len(sys.argv) > 1 else N)))
