import asyncio
from dataclasses import dataclass
@dataclass
class Page:
    url: str
    size: int
class Crawler:
    def __init__(self, limit):
        self.sem = asyncio.Semaphore(limit)
        self.active = 0
        self.pages = {}
    async def fetch(self, url, delay):
        async with self.sem:
            self.active += 1
            await asyncio.sleep(delay)
            self.active -= 1
        self.pages[url] = Page(url, len(url))
        return self.pages[url]
    async def crawl(self, urls):
        return [await f for f in asyncio.as_completed([self.fetch(u, d) for u, d in urls.items()])]
async def main():
    pages = await Crawler(2).crawl({"/home": 3, "/about": 1, "/blog": 1, "/faq": 2})
    print([p.url for p in pages])
asyncio.run(main())
