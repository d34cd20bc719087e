"""Cancelling a task is a request, which it may take time to follow.

The task gets a `CancelledError` at its `await`, and cleans up. With `--reraise false` it
swallows the error, and ends as if it had succeeded.
"""

import asyncio

RERAISE = True

received = 0


async def download() -> None:
    global received
    try:
        while received < 5:
            await asyncio.sleep(1)
            received += 1
    except asyncio.CancelledError:
        await asyncio.sleep(0.2)  # Closing the connection takes time too.
        print("closed after", received, "parts")
        if RERAISE:
            raise


async def main() -> None:
    task = asyncio.create_task(download())
    await asyncio.sleep(2.5)
    task.cancel()
    print("done right after cancel():", task.done())
    await asyncio.wait([task])
    print("cancelled:", task.cancelled())


asyncio.run(main())
