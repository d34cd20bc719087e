"""Measures tracer beside stock asyncio, its peers and an older release of its own.

The peers come with `pip install '.[bench]'`. Every figure is the best of a few alternating rounds.
"""

import argparse
import compileall
import json
import subprocess
import sys
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from processes import EVERY_KEY, FIRST_FRAME, TRACER, in_turn, until_drawn, until_exit

HERE = Path(__file__).parent
PACKAGE = Path(find_spec("tracer").origin).parent
SIZES = {"pool": 5000, "contention": 1000, "timers": 20000, "crawler": 5000, "pipeline": 10000}
SIZES |= {"builds": 5000, "auction": 1500}
SIZES |= {"inventory": 2500, "chat": 3000, "gateway": 5000}  # Never tune to these: they check.
ROUNDS = 5


def path_of(program):
    return HERE / "programs" / f"{program}.py"


def under_python(program, n):
    return partial(until_exit, sys.executable, path_of(program), str(n))


def under_tracer(program, n, *options):
    return partial(until_exit, TRACER, "run", path_of(program), "--set", f"N={n}", *options)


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
        target = {"pool": 2.5, "contention": 2.1}.get(program, 4)
        show(program, ours["seconds"] / stock["seconds"], target)
        show(f"{program}, VizTracer", peer["seconds"] / stock["seconds"])
        show(f"{program}, our time over VizTracer's", ours["seconds"] / peer["seconds"], 1)
        file = Path(folder, f"{program}-{n}.trace.jsonl")
        theirs = file.with_suffix(".json")
        if program == "pool":
            show("pool, on disk", file.stat().st_size / 1e6, 10, " MB")
            show("pool, peak memory", ours["peak"], 120, " MB")
            show("pool, VizTracer on disk", theirs.stat().st_size / 1e6, unit=" MB")
            show("pool, VizTracer's peak memory", peer["peak"], unit=" MB")
        theirs.unlink()


def pyttd(folder):
    """Record and save a fiftieth of the work, over pyttd: whole processes"""

    def peer(program, n):
        with tempfile.TemporaryDirectory() as scratch:  # At full size it writes gigabytes.
            options = "--db-path", Path(scratch, "run.db"), "--args", str(n)
            return until_exit(TRACER.with_name("pyttd"), "record", path_of(program), *options)

    for program, size in SIZES.items():
        if program != "timers":  # pyttd would sleep for real.
            recorded = under_tracer(program, size // 50, "-o", Path(folder, "small.trace.jsonl"))
            ours, theirs = in_turn(recorded, partial(peer, program, size // 50), rounds=2)
            show(program, ours.seconds / theirs.seconds, 1)


def running(_):
    """tracer run without -o, over Python: whole processes"""
    for program, n in {"sieve": 12_000_000, "pages": 1200, "pool": 100_000}.items():
        plain, ours = in_turn(under_python(program, n), under_tracer(program, n), rounds=3)
        show(f"{program}, which takes {plain.seconds:.1f} s", ours.seconds / plain.seconds, 1.5)


def memory(folder):
    """Peak memory of a long recording, saved, with the default limits"""
    for program, n in {"sieve": 1_000_000, "pages": 300, "pool": 100_000}.items():
        cost = under_tracer(program, n, "-o", Path(folder, "long.trace.jsonl"))()
        show(f"{program}, {n:,}", cost.megabytes, 500, " MB")


def reading(folder, old):
    """From a program, over the release in --old: whole processes"""

    def compare(what, until, *words):
        sides = (partial(until, TRACER, *words, PYTHONPATH=root) for root in (old, PACKAGE.parent))
        before, now = in_turn(*sides, rounds=2)
        show(f"{what}, time ({now.seconds:.1f} s)", now.seconds / before.seconds, 0.5)
        show(f"{what}, memory ({now.megabytes:.0f} MB)", now.megabytes / before.megabytes, 0.5)

    def file_size(root, program):
        file = Path(folder, "saved.trace.jsonl")
        until_exit(TRACER, "run", program, "-o", file, PYTHONPATH=root)
        return file.stat().st_size

    compileall.compile_dir(old / "tracer", quiet=1)
    for name in ("pool", "crawler", "gateway"):
        program, fewer = path_of(name), f"N={SIZES[name] - 1}"
        compare(f"{name}, table", until_exit, "table", program)
        compare(f"{name}, diff", until_exit, "diff", program, "--set", fewer)
        compare(f"{name}, first frame", partial(until_drawn, FIRST_FRAME), "step", program)
        compare(f"{name}, every key", partial(until_drawn, EVERY_KEY), "step", program)
        show(f"{name}, file", file_size(PACKAGE.parent, program) / file_size(old, program), 0.5)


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
    ours, bare = in_turn(
        partial(until_exit, TRACER, "run", "pool_example"),
        partial(until_exit, sys.executable, "-c", "import asyncio"),
        rounds=20,
    )
    show('tracer run pool_example over python -c "import asyncio"', ours.seconds / bare.seconds, 3)


def launching(folder):
    """Importing a large package, traced, over plain Python: whole processes"""
    script = Path(folder, "app.py")
    script.write_text(
        "import sqlalchemy.orm, sqlalchemy.ext.asyncio, sqlalchemy.dialects.postgresql"
    )
    plain = partial(until_exit, sys.executable, script)
    untraced = partial(until_exit, TRACER, "run", script, TRACER_CACHE_DIR=f"{folder}/cache")
    traced = partial(untraced, "--include", "sqlalchemy")
    first = traced().seconds
    bare, library, cached = (cost.seconds for cost in in_turn(plain, untraced, traced))
    show("SQLAlchemy, first run", first / bare)
    show("SQLAlchemy, later runs", cached / bare, 1.5)
    show("SQLAlchemy, not included", library / bare)


def javascript(folder):
    """Whole processes, as a multiple of Node on the same file without its types"""
    from tracer.node.rewrite.typescript import erase_types

    def times(n, *command):
        source = (HERE / "programs" / "pool.ts").read_bytes().replace(b"5000", b"%d" % n)
        (typed := Path(folder, "pool.ts")).write_bytes(source)
        (plain := Path(folder, "pool.js")).write_bytes(erase_types(source))
        costs = in_turn(partial(until_exit, *command, typed), partial(until_exit, "node", plain))
        return [cost.seconds for cost in costs]

    ours, node = times(4, TRACER, "run")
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


# Those that import much come last: a child's peak memory includes this process's.
SECTIONS = (recording, pyttd, running, memory, reading, loop, scaling, startup, launching)
SECTIONS += (javascript, exploring, stepping)


def main():
    names = [section.__name__ for section in SECTIONS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(names))
    parser.add_argument("--old", type=Path, help="a checkout of 0.2.0, for the section `reading`")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(names):
        parser.error(f"there is no section {unknown.pop()}; there are {', '.join(names)}")
    if arguments.old and not (arguments.old / "tracer" / "__init__.py").is_file():
        parser.error(f"{arguments.old} is not a checkout of tracer")
    compileall.compile_dir(PACKAGE, quiet=1)  # As pip does.
    for section in (s for s in SECTIONS if s.__name__ in (arguments.sections or names)):
        print(section.__doc__, flush=True)
        with tempfile.TemporaryDirectory() as folder:
            if section is not reading:
                section(folder)
            elif arguments.old:
                reading(folder, arguments.old.resolve())
            else:
                print("  skipped: it needs --old")


if __name__ == "__main__":
    main()
