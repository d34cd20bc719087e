"""Crawl a made-up site of N pages, with a queue, a set and small objects. Usage: crawler.py [N]"""

import asyncio
import sys
from collections import defaultdict
from dataclasses import dataclass

N = 5000


@dataclass
class Page:
    # VizTracer cannot run a class with a bare annotation.
    url: str = ""
    links: list[str] | None = None
    size: int = 0


async def fetch(url, pages):
    number = int(url.rpartition("/")[2])
    await asyncio.sleep(0)
    await asyncio.sleep(0)
    links = [f"/page/{(number * 3 + step) % pages}" for step in (1, 2, 3)]
    return Page(url, links, number % 97)


class Crawler:
    def __init__(self, pages):
        self.pages = pages
        self.todo = asyncio.Queue()
        self.seen = set()
        self.by_size = defaultdict(list)

    def discover(self, url):
        if url not in self.seen:
            self.seen.add(url)
            self.todo.put_nowait(url)

    async def work(self):
        while True:
            url = await self.todo.get()
            async with asyncio.timeout(30):
                page = await fetch(url, self.pages)
            self.by_size[page.size // 10].append(page.url)
            for link in page.links:
                self.discover(link)
            self.todo.task_done()


async def main(n=N):
    crawler = Crawler(n)
    crawler.discover("/page/0")
    workers = [asyncio.create_task(crawler.work()) for _ in range(6)]
    await crawler.todo.join()
    for worker in workers:
        worker.cancel()
    assert len(crawler.seen) == n
    return len(crawler.by_size)


if __name__ == "__main__":
    print(asyncio.run(main(int(sys.argv[1]) if len(sys.argv) > 1 else N)))
