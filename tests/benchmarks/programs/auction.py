"""Twelve bidders contest N lots, woken by a condition. Usage: auction.py [N]"""

import asyncio
import sys

N = 1500
BIDDERS = 12


class Room:
    def __init__(self):
        self.changed = asyncio.Condition()
        self.lot = -1
        self.bids = {}
        self.sold = []


async def bidder(room, name, lots):
    for lot in range(lots):
        async with room.changed:
            while room.lot < lot:
                await room.changed.wait()
            room.bids[name] = (lot * 7 + name * 13) % 101
            if len(room.bids) == BIDDERS:
                room.changed.notify_all()


async def auctioneer(room, lots):
    for lot in range(lots):
        async with room.changed:
            room.lot, room.bids = lot, {}
            room.changed.notify_all()
            await room.changed.wait_for(lambda: len(room.bids) == BIDDERS)
            room.sold.append(max(room.bids, key=room.bids.get))


async def main(n=N):
    room = Room()
    await asyncio.gather(auctioneer(room, n), *[bidder(room, name, n) for name in range(BIDDERS)])
    assert len(room.sold) == n
    return sum(room.sold)


if __name__ == "__main__":
    print(asyncio.run(main(int(sys.argv[1]) if len(sys.argv) > 1 else N)))
