"""Parses N pages of JSON, of 1,000 records each, and sums them up. Usage: pages.py [N]"""

import asyncio
import json
import sys
from collections import Counter

N = 1200
BODY = json.dumps(
    [
        {"id": number, "city": f"city {number % 40}", "total": number % 97, "tags": ["a", "b"]}
        for number in range(1000)
    ]
)


async def fetch():
    await asyncio.sleep(0)
    return json.loads(BODY)


async def reader(pages, totals):
    for _ in pages:
        for record in await fetch():
            totals[record["city"]] += record["total"]


async def main(n=N):
    pages, totals = iter(range(n)), Counter()
    await asyncio.gather(*(reader(pages, totals) for _ in range(4)))
    return totals.most_common(1)


if __name__ == "__main__":
    print(asyncio.run(main(int(sys.argv[1]) if len(sys.argv) > 1 else N)))
