"""N requests go through an LRU cache that shares and retries its loads. Usage: gateway.py [N]"""

import asyncio
import random
import sys
from collections import OrderedDict

N = 5000


class Backend:
    def __init__(self):
        self.calls = 0
        self.slots = asyncio.Semaphore(4)

    async def profile(self, user):
        async with self.slots:
            self.calls += 1
            is_dropped = self.calls % 11 == 0
            await asyncio.sleep(0)
            if is_dropped:
                raise ConnectionError("reset by peer")
            return {"id": user, "name": f"user {user}", "roles": ["reader"]}


async def retrying(call, *args):
    while True:
        try:
            return await call(*args)
        except ConnectionError:
            await asyncio.sleep(0)


class Cache:
    def __init__(self, load, size):
        self.load, self.size = load, size
        self.entries = OrderedDict()
        self.loading = {}
        self.hits = 0

    async def get(self, user):
        if user in self.entries:
            self.hits += 1
            self.entries.move_to_end(user)
            return self.entries[user]
        if user not in self.loading:
            self.loading[user] = asyncio.create_task(self.fill(user))
        return await self.loading[user]

    async def fill(self, user):
        self.entries[user] = profile = await retrying(self.load, user)
        del self.loading[user]
        if len(self.entries) > self.size:
            self.entries.popitem(last=False)
        return profile


async def client(cache, users):
    for user in users:
        profile = await cache.get(user)
        assert profile["id"] == user


async def main(n=N):
    chance, cache = random.Random(1), Cache(Backend().profile, 50)
    users = [int(chance.expovariate(1 / 60)) for _ in range(n)]
    await asyncio.gather(*(client(cache, users[first::10]) for first in range(10)))
    return cache.hits


if __name__ == "__main__":
    print(asyncio.run(main(int(sys.argv[1]) if len(sys.argv) > 1 else N)))
