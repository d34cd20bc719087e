"""The stepper's speed targets, each as a ratio of two things measured side by side."""

import asyncio
import random
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from processes import COLUMNS, EVERY_KEY, FIRST_FRAME, LINES, TRACER, in_turn, until_drawn

import tracer
from tracer.navigation.jump import Jump
from tracer.tui.app import Stepper

POOL = Path(__file__).parent / "programs" / "pool.py"
STEPS = 1_000_000
KEYS = ("right", "left", "right_square_bracket", "full_stop", "y", "end", "home")
EMPTY_APP = """
from textual.app import App
class Empty(App):
    def render(self):
        return "Dry run"
    def on_mount(self):
        self.screen.render = self.render
Empty().run()
"""
TARGETS = {
    "key press": ("the same on the pool", 2.0),
    "jump": ("the same on the pool", 2.0),
    "first frame": ("an empty Textual app's", 1.5),
    "opening": ("the same on the pool", None),
    "opening, until every key works": ("the same on the pool", 2.0),
}


def ratios(repeats=5):
    """By the names in `TARGETS`. "key press" is the worst of `KEYS`."""
    with tempfile.TemporaryDirectory() as folder:
        saved, small = Path(folder, "large.trace.jsonl"), Path(folder, "small.trace.jsonl")
        jobs = STEPS * 1000 // len(tracer.record(POOL, {"N": 1000})) + 1000
        tracer.record(POOL, {"N": jobs}).save(saved)
        tracer.record("pool_example").save(small)
        opening, whole = (
            side_by_side(sign, [TRACER, "step", small], [TRACER, "step", saved], repeats)
            for sign in (FIRST_FRAME, EVERY_KEY)
        )
        large = tracer.load(saved)
    assert len(large) >= STEPS
    first_frame = side_by_side(
        FIRST_FRAME, [sys.executable, "-c", EMPTY_APP], [TRACER, "step", "pool_example"], repeats
    )
    on_small = asyncio.run(key_costs(tracer.record("pool_example"), repeats * 4))
    on_large = asyncio.run(key_costs(large, repeats * 4))
    return {
        "key press": max(on_large[key] / on_small[key] for key in KEYS),
        "jump": on_large["jump"] / on_small["jump"],
        "first frame": first_frame,
        "opening": opening,
        "opening, until every key works": whole,
    }


def side_by_side(sign, base, ours, repeats):
    """The processor time of one command until it has drawn `sign`, over that of another."""
    before, after = in_turn(*(partial(until_drawn, sign, *c) for c in (base, ours)), rounds=repeats)
    return after.seconds / before.seconds


async def key_costs(trace, rounds):
    """The median processor time, drawing included, of a jump and of each key after it."""
    app, chance = Stepper(trace), random.Random(0)
    costs = {key: [] for key in ("jump", *KEYS)}
    async with app.run_test(size=(COLUMNS, LINES)) as pilot:
        await app.is_open.wait()
        for _ in range(rounds):
            for key, times in costs.items():
                start = time.process_time()
                if key == "jump":
                    with app.screen.user_action():
                        app.screen.jump(Jump(chance.randrange(len(trace))))
                else:
                    await pilot.press(key)
                await pilot.pause()
                times.append(time.process_time() - start)
    return {key: statistics.median(times) for key, times in costs.items()}
