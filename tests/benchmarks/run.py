"""Measures tracer beside stock asyncio and its peers. Usage: run.py [SECTION]...

The peers come with `pip install '.[bench]'`. Every figure is the best of a few alternating rounds.
"""

import compileall
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

HERE = Path(__file__).parent
SIZES = {"pool": 5000, "contention": 1000, "timers": 20000, "crawler": 5000, "pipeline": 10000}
SIZES |= {"builds": 5000, "auction": 1500}  # Never tune recording to these: they are the check.
ROUNDS = 5


def best(folder, program, *jobs, rounds=ROUNDS):
    """For each `(work, n)`, its fastest round."""

    def once(work, n):
        command = [sys.executable, HERE / "measure.py", work, program, str(n), folder]
        run = subprocess.run(command, capture_output=True, text=True)
        assert run.returncode == 0, run.stderr[-2000:]
        return json.loads(run.stdout.splitlines()[-1])

    results = [[once(*job) for job in jobs] for _ in range(rounds)]
    return [min(column, key=lambda r: r["seconds"]) for column in zip(*results, strict=True)]


def show(what, value, target=None, unit="x"):
    verdict = "" if target is None else f"at most {target:g}{unit}"
    missed = "  MISSED" if target is not None and value > target else ""
    print(f"  {what:<58}{value:8.2f}{unit:<4}{verdict}{missed}", flush=True)


def recording(folder):
    """Record and save, as a multiple of stock asyncio"""
    for program, n in SIZES.items():
        stock, ours = best(folder, program, ("stock", n), ("record_and_save", n))
        (peer,) = best(folder, program, ("viztracer", n), rounds=1)
        target = {"pool": 4, "contention": 2.2}.get(program, 5)
        show(program, ours["seconds"] / stock["seconds"], target)
        show(f"{program}, VizTracer", peer["seconds"] / stock["seconds"])
        show(f"{program}, our time over VizTracer's", ours["seconds"] / peer["seconds"], 0.5)
        if program == "pool":
            file = Path(folder, f"pool-{n}.trace.jsonl")
            show("pool, on disk", file.stat().st_size / 1e6, 10, " MB")
            show("pool, peak memory", ours["peak"], 120, " MB")
            theirs = file.with_suffix(".json").stat().st_size
            show("pool, VizTracer on disk", theirs / 1e6, unit=" MB")
            show("pool, VizTracer's peak memory", peer["peak"], unit=" MB")


def loop(folder):
    """The loop alone, as a multiple of stock asyncio"""
    for program, target in {"pool": 0.85, "timers": 0.55, "contention": 0.85}.items():
        jobs = [(work, SIZES[program]) for work in ("stock", "loop", "seedloop")]
        stock, ours, peer = (result["seconds"] for result in best(folder, program, *jobs))
        show(program, ours / stock, target)
        show(f"{program}, seedloop", peer / stock)


def scaling(folder):
    """Ten times the work: pool with 20,000 jobs over pool with 2,000"""
    for work in ("record", "save", "load", "table", "diff", "export"):
        small, large = best(folder, "pool", (work, 2000), (work, 20000), rounds=2)
        show(f"{work}, time", large["seconds"] / small["seconds"], 12)
        show(f"{work}, peak memory", large["peak"] / small["peak"], 12)


def startup(_):
    """Whole processes"""

    def seconds(*command):
        began = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - began

    command = Path(sys.executable).with_name("tracer")
    rounds = [
        (seconds(command, "run", "pool_example"), seconds(sys.executable, "-c", "import asyncio"))
        for _ in range(20)
    ]
    ours, bare = map(min, zip(*rounds, strict=True))
    show('tracer run pool_example over python -c "import asyncio"', ours / bare, 3)


def launching(folder):
    """Importing a large package, traced, over plain Python: whole processes"""
    environment = {**os.environ, "TRACER_CACHE_DIR": f"{folder}/cache"}
    script, command = Path(folder, "app.py"), Path(sys.executable).with_name("tracer")
    script.write_text(
        "import sqlalchemy.orm, sqlalchemy.ext.asyncio, sqlalchemy.dialects.postgresql"
    )

    def seconds(*command):
        began = sum(os.times()[2:4])
        subprocess.run(command, check=True, env=environment)
        return sum(os.times()[2:4]) - began

    plain = [sys.executable, script]
    untraced = [command, "run", script]
    traced = [*untraced, "--include", "sqlalchemy"]
    first = seconds(*traced)
    rounds = [[seconds(*each) for each in (plain, untraced, traced)] for _ in range(ROUNDS)]
    bare, library, cached = map(min, zip(*rounds, strict=True))
    show("SQLAlchemy, first run", first / bare)
    show("SQLAlchemy, later runs", cached / bare, 1.5)
    show("SQLAlchemy, not included", library / bare)


def javascript(folder):
    """Whole processes, as a multiple of Node on the same file without its types"""
    from tracer.node.rewrite.typescript import erase_types

    def seconds(*command):
        """Processor time, since tracer keeps two processes busy."""
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(command, check=True, capture_output=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    def times(n, *command):
        source = (HERE / "programs" / "pool.ts").read_bytes().replace(b"5000", b"%d" % n)
        (typed := Path(folder, "pool.ts")).write_bytes(source)
        (plain := Path(folder, "pool.js")).write_bytes(erase_types(source))
        rounds = [(seconds(*command, typed), seconds("node", plain)) for _ in range(ROUNDS)]
        return [*map(min, zip(*rounds, strict=True))]

    ours, node = times(4, Path(sys.executable).with_name("tracer"), "run")
    show("tracer run pool.ts, 4 jobs", ours / node, 5)
    record = sys.executable, "-c", "import sys, tracer; tracer.record(sys.argv[1])"
    (small, node), (large, node_on_large) = times(5000, *record), times(50000, *record)
    show("recording pool.ts, 5,000 jobs", small / node, 10)
    show("recording pool.ts, 50,000 jobs", large / node_on_large, 10)
    show("ten times the work", large / small, 12)


def exploring(_):
    """Verdicts on the sample races"""
    import races

    show("our time over detangle's", races.ratio(), 0.2)
    show("one run over one of detangle's", races.ratio_of_one_run(), 1.5)
    show("the same, off the fast path", races.ratio_of_one_run(in_sessions=True), 1.5)
    show("a long search with --jobs 2, over --jobs 1", races.ratio_of_two_jobs())


def stepping(_):
    """The stepper, on a million steps and on the pool"""
    import stepper

    for name, ratio in stepper.ratios().items():
        against, target = stepper.TARGETS[name]
        show(f"{name}, over {against}", ratio, target)


SECTIONS = {
    f.__name__: f
    for f in (recording, loop, scaling, startup, launching, javascript, exploring, stepping)
}

if __name__ == "__main__":
    compileall.compile_dir(Path(find_spec("tracer").origin).parent, quiet=1)  # As pip does.
    for name in sys.argv[1:] or SECTIONS:
        print(SECTIONS[name].__doc__)
        with tempfile.TemporaryDirectory() as folder:
            SECTIONS[name](folder)
