"""A task group cancels the other tasks when one fails.

`gather` leaves them running: with `--use-group false` the hotel is still booked after the trip
has been called off.
"""

import asyncio

USE_GROUP = True

booked: list[str] = []


async def flight() -> None:
    await asyncio.sleep(1)
    raise LookupError("no seats")


async def hotel() -> None:
    await asyncio.sleep(2)
    booked.append("hotel")


async def main() -> None:
    try:
        if USE_GROUP:
            async with asyncio.TaskGroup() as group:
                group.create_task(flight())
                group.create_task(hotel())
        else:
            await asyncio.gather(flight(), hotel())
    except* LookupError:
        print("the trip is off")
    await asyncio.sleep(5)  # The rest of the program.
    print("booked:", booked)


asyncio.run(main())
