"""N tasks x 5 rounds on Semaphore(10) + Lock, mutating a dict and an attribute.

Usage: contention.py [N]
"""

import asyncio
import sys

N = 1000
ROUNDS = 5


class Account:
    def __init__(self):
        self.balance = 0


async def client(i, sem, lock, counts, account):
    for r in range(ROUNDS):
        async with sem:
            await asyncio.sleep(0)
            async with lock:
                seen = account.balance
                await asyncio.sleep(0)
                account.balance = seen + 1
                key = (i + r) % 50
                counts[key] = counts.get(key, 0) + 1


async def main(n=N):
    sem = asyncio.Semaphore(10)
    lock = asyncio.Lock()
    counts = {}
    account = Account()
    await asyncio.gather(*[client(i, sem, lock, counts, account) for i in range(n)])
    assert account.balance == sum(counts.values()) == n * ROUNDS
    return account.balance


if __name__ == "__main__":
    print(asyncio.run(main(int(sys.argv[1]) if len(sys.argv) > 1 else N)))
