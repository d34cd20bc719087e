"""The stepper's speed targets, each as a ratio of two things measured side by side."""

import asyncio
import os
import pty
import random
import select
import statistics
import subprocess
import sys
import tempfile
import termios
import time
from functools import partial
from pathlib import Path

import tracer
from tracer.navigation.jump import Jump
from tracer.tui.app import Stepper

POOL = Path(__file__).parent / "programs" / "pool.py"
STEPS = 1_000_000
COLUMNS, LINES = 120, 40
KEYS = ("right", "left", "right_square_bracket", "full_stop", "y", "end", "home")
TITLE, ROW_COUNT = b"Dry run", b"row 1/"
TRACER = [Path(sys.executable).with_name("tracer")]
EMPTY_APP = """
from textual.app import App
class Empty(App):
    def render(self):
        return "Dry run"
    def on_mount(self):
        self.screen.render = self.render
Empty().run()
"""
# An installed package has its bytecode, so do not time the compiler.
ENVIRONMENT = {**os.environ, "TERM": "xterm-256color", "PYTHONDONTWRITEBYTECODE": ""}
TARGETS = {
    "key press": ("the same on the pool", 2.0),
    "jump": ("the same on the pool", 2.0),
    "first frame": ("an empty Textual app's", 1.5),
    "opening": ("recording and saving", 1.0),
    "opening, until every key works": ("recording and saving", None),
}


def ratios(repeats=5):
    """By the names in `TARGETS`. "key press" is the worst of `KEYS`."""
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder) / "large.trace.jsonl"
        jobs = STEPS * 1000 // len(tracer.record(POOL, {"N": 1000})) + 1000
        record = [*TRACER, "run", POOL, "--set", f"N={jobs}", "-o", saved]
        opening, whole = (
            side_by_side(
                partial(until_exit, record),
                partial(until_frame, [*TRACER, "step", saved], sign),
                repeats,
            )
            for sign in (TITLE, ROW_COUNT)
        )
        large = tracer.load(saved)
    assert len(large) >= STEPS
    first_frame = side_by_side(
        lambda: until_frame([sys.executable, "-c", EMPTY_APP]),
        lambda: until_frame([*TRACER, "step", "pool_example"]),
        repeats,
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


def side_by_side(base, ours, repeats):
    bases, times = zip(*((base(), ours()) for _ in range(repeats)), strict=True)
    return min(times) / min(bases)


def until_exit(command):
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=ENVIRONMENT)
    return time.perf_counter() - start


def until_frame(command, sign=TITLE):
    """Seconds from starting a process in a terminal until it has drawn `sign`."""
    terminal, side = pty.openpty()
    termios.tcsetwinsize(side, (LINES, COLUMNS))
    start, drawn = time.perf_counter(), b""
    with subprocess.Popen(command, stdin=side, stdout=side, stderr=side, env=ENVIRONMENT) as child:
        os.close(side)
        try:
            while sign not in drawn:
                if not select.select([terminal], [], [], 120)[0]:
                    raise TimeoutError(f"{command} drew nothing")
                drawn += os.read(terminal, 1 << 16)
            return time.perf_counter() - start
        finally:
            child.kill()
            os.close(terminal)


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
