import re
from pathlib import Path

import tracer
from tracer.exploration.story import story

PROGRAMS = Path(__file__).parent.parent / "programs"


def told(path):
    """Each line as its task and its words."""
    lines = [re.split(r"\s{2,}", line.strip()) for line in story(tracer.explore(path).failure)]
    return [f"{cells[2]} {cells[-1]}" if len(cells) == 5 else cells[-1] for cells in lines]


def written(folder, text):
    (folder / "race.py").write_text(text)
    return folder / "race.py"


def test_a_stale_cache():
    assert told(PROGRAMS / "races/price_cache_bug.py") == [
        "get reads self.cache = {}",
        "get reads self.table = {'tea': 3}",
        "get sleeps 0.17s instead of 0.03s",
        "change sets self.table['tea'] to 4",
        "change reads self.cache = {}",
        "get sets self.cache['tea'] to 3",
        "main reads self.cache = {'tea': 3}",
        "main fails at assert shown == 4, shown",
    ]


def test_a_deadlock():
    assert told(PROGRAMS / "races/broker_hooks_bug.py")[:-1] == [
        "on_drop sleeps 0.17s instead of 0.03s",
        "on_connect acquires self.link",
        "on_drop acquires self.topics",
        "on_connect waits for self.topics",
        "on_drop waits for self.link",
    ]


def test_bystanders_are_left_out_even_if_they_share_a_log(tmp_path):
    program = """
import asyncio
log = []
class Tally:
    total = 0
async def add(tally, name, after):
    await asyncio.sleep(after)
    tally.total += await asyncio.sleep(
        0.1,
        1,
    )
    log.append(name)
async def chatter():
    for _ in range(3):
        log.append(await asyncio.sleep(0.07, "chat"))
async def main():
    tally = Tally()
    await asyncio.gather(chatter(), add(tally, "a", 0), add(tally, "b", 0.25))
    assert tally.total == 2
asyncio.run(main())
"""
    assert told(written(tmp_path, program)) == [
        "a reads tally.total = 0",
        "a sleeps 0.26s instead of 0.1s",
        "b reads tally.total = 0",
        "a sets tally.total to 1",
        "b writes tally.total = 1 again",
        "main reads tally.total = 1",
        "main fails at assert tally.total == 2",
    ]


def test_javascript_callbacks(tmp_path):
    program = """
from tracer.js import set_timeout
user = None
def load():
    global user
    user = "ann"
def greet():
    print(user.upper())
set_timeout(load, 20)
set_timeout(greet, 50)
"""
    assert told(written(tmp_path, program)) == [
        "script sleeps 0.06s instead of 0.02s",
        "greet fails at print(user.upper())",
    ]


def test_a_long_story_keeps_its_delays_and_its_end():
    lines = told(PROGRAMS / "large_race.py")
    assert len(lines) < 15
    assert sum("instead of" in line for line in lines) == 2
    assert "rush_order sets self.ledger to 28" in lines
    assert any(re.fullmatch(r"\(\d+ more steps\)", line) for line in lines)
    assert not any(line.startswith("browse") for line in lines)


def test_a_hang_beside_a_heartbeat_is_told_up_to_the_wait(tmp_path):
    program = """
import asyncio
async def beat():
    while True:
        await asyncio.sleep(1)
async def listen(ready):
    await asyncio.sleep(0.03)
    await ready.wait()
async def main():
    ready = asyncio.Event()
    heart, task = asyncio.create_task(beat()), asyncio.create_task(listen(ready))
    await asyncio.sleep(0.2)
    ready.set()
    ready.clear()
    await task
asyncio.run(main())
"""
    assert told(written(tmp_path, program))[:-1] == [
        "listen sleeps 0.21s instead of 0.03s",
        "main sets ready",
        "main clears ready",
        "listen waits for ready",
    ]


def test_a_check_on_a_queue_is_told_where_it_is_news():
    assert told(PROGRAMS / "everyday_races/early_close.py")[-6:] == [
        "writer takes 'c' from jobs",
        "writer sleeps 0.07s instead of 0.02s",
        "main checks jobs.empty()",
        "main sets store.is_open to False",
        "writer reads self.is_open = False",
        'writer fails at raise RuntimeError("the store is closed")',
    ]
