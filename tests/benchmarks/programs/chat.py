"""A chat server hands N messages to the members of its rooms. Usage: chat.py [N]"""

import asyncio
import json
import sys
from collections import defaultdict, deque

N = 3000
ROOMS = ("general", "help", "random")


class Hub:
    def __init__(self):
        self.members = defaultdict(list)
        self.recent = deque(maxlen=20)

    def join(self, room):
        inbox = asyncio.Queue(maxsize=8)
        self.members[room].append(inbox)
        return inbox

    async def publish(self, frame):
        message = json.loads(frame)
        self.recent.append(message)
        for inbox in self.members[message["room"]]:
            await inbox.put(message)

    async def close(self):
        for inboxes in self.members.values():
            for inbox in inboxes:
                await inbox.put(None)


async def frames(n):
    for number in range(n):
        await asyncio.sleep(0)
        text = f"@user{number % 9} see ticket {number}"
        yield json.dumps({"room": ROOMS[number % len(ROOMS)], "text": text})


async def member(name, inbox):
    mentions = 0
    while (message := await inbox.get()) is not None:
        if f"@{name}" in message["text"].split():
            mentions += 1
    return mentions


async def main(n=N):
    hub = Hub()
    members = [
        asyncio.create_task(member(f"user{number}", hub.join(ROOMS[number % len(ROOMS)])))
        for number in range(9)
    ]
    async for frame in frames(n):
        await hub.publish(frame)
    await hub.close()
    mentions = sum(await asyncio.gather(*members))
    assert mentions == n
    return mentions


if __name__ == "__main__":
    print(asyncio.run(main(int(sys.argv[1]) if len(sys.argv) > 1 else N)))
