"""A reply that comes after its timeout is read as the next request's."""

import asyncio

FIXED = False


async def server(requests, replies):
    while True:
        number = await requests.get()
        await asyncio.sleep(0.03)
        replies.put_nowait(number)


async def call(requests, replies, number):
    requests.put_nowait(number)
    async with asyncio.timeout(0.2):
        reply = await replies.get()
        while FIXED and reply != number:
            reply = await replies.get()
    return reply


async def main():
    requests, replies = asyncio.Queue(), asyncio.Queue()
    serving = asyncio.create_task(server(requests, replies))
    for number in range(3):
        try:
            reply = await call(requests, replies, number)
        except TimeoutError:
            continue
        assert reply == number
    serving.cancel()


asyncio.run(main())
