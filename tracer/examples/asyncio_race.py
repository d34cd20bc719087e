"""Two withdrawals check the balance, wait, and then act on what they saw.

As written, the first has paid before the second looks, so the run passes. If the bank is slow to
approve, both pass the check. `tracer explore` finds that timing, and `--locked true` mends it.
"""

import asyncio
from contextlib import nullcontext

APPROVAL = 0.1
LOCKED = False

balance = 100
guard = asyncio.Lock() if LOCKED else nullcontext()


async def withdraw(name: str, amount: int, arrives: float) -> None:
    global balance
    await asyncio.sleep(arrives)
    async with guard:
        if balance < amount:
            print(name, "is refused")
            return
        await asyncio.sleep(APPROVAL)  # The check above may be out of date after this.
        balance -= amount
        print(name, "takes", amount)


async def main() -> None:
    await asyncio.gather(withdraw("ann", 80, arrives=0), withdraw("bob", 60, arrives=0.3))
    print("balance:", balance)
    assert balance >= 0, "the account is overdrawn"


asyncio.run(main())
