"""A timeout is a timer that cancels its own task.

The `async with` turns that cancellation into a `TimeoutError`. The first reply comes in time, so
its timer never fires. The second needs `--deadline 4`.
"""

import asyncio

DEADLINE = 2


async def ask(seconds: int) -> str:
    await asyncio.sleep(seconds)
    return f"reply after {seconds}s"


async def main() -> None:
    for seconds in (1, 3):
        try:
            async with asyncio.timeout(DEADLINE):
                print(await ask(seconds))
        except TimeoutError:
            print(f"no reply within {DEADLINE}s")


asyncio.run(main())
