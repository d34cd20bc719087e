"""The verdicts on tests/programs/races, by tracer and by detangle, side by side in one process.

Needs the `bench` extra. Run it as `python tests/benchmarks/races.py`.
"""

import ast
import io
from contextlib import redirect_stdout
from pathlib import Path
from time import perf_counter, process_time

import detangle

import tracer

RACES = sorted((Path(__file__).parent.parent / "programs" / "races").glob("*.py"))
LONG = next(path for path in RACES if path.stem == "document_locks_fixed")
"""With `ties`, it has thousands of orders."""


def tracer_finds_bug(path):
    return tracer.explore(path).failure is not None


def detangle_finds_bug(path):
    """It takes a function, so the last line, `asyncio.run(main())`, is left out."""
    tree = ast.parse(path.read_text())
    del tree.body[-1]
    code = compile(tree, str(path), "exec")

    async def from_fresh_state():
        program = {"__name__": path.stem}
        exec(code, program)
        await program["main"]()

    options = {"runs": 1000, "timer_jitter": 0.3, "reorder": False, "seed": 0, "database": False}
    try:
        with redirect_stdout(io.StringIO()):
            detangle.explore(from_fresh_state, **options)
    except detangle.BugFound:
        return True
    return False


def seconds_for(finds_bug):
    began = process_time()
    verdicts = [finds_bug(path) for path in RACES]
    took = process_time() - began
    assert verdicts == [path.stem.endswith("_bug") for path in RACES], finds_bug.__name__
    return took


def ratio(rounds=3):
    """tracer's time over detangle's, each the best of some alternating rounds."""
    times = [
        (seconds_for(tracer_finds_bug), seconds_for(detangle_finds_bug)) for _ in range(rounds)
    ]
    ours, theirs = map(min, zip(*times, strict=True))
    return ours / theirs


def ratio_of_one_run(*, in_sessions=False):
    """The same for 1,000 runs of one program. A limit of its own keeps it off the fast path."""
    limits = tracer.Limits(steps=10**6) if in_sessions else None
    began = process_time()
    assert tracer.explore(LONG, ties=True, limits=limits).runs == 1000
    ours, began = process_time() - began, process_time()
    assert not detangle_finds_bug(LONG)
    return ours / (process_time() - began)


def ratio_of_two_jobs():
    """The wall time of a long search in two processes, over that in one."""

    def seconds(jobs):
        began = perf_counter()
        assert tracer.explore(LONG, runs=20_000, ties=True, jobs=jobs).runs > 10_000
        return perf_counter() - began

    return seconds(2) / seconds(1)


if __name__ == "__main__":
    print(f"the verdicts take {ratio():.2f} of detangle's time")
    print(f"one run takes {ratio_of_one_run():.2f} of detangle's")
    print(f"two jobs take {ratio_of_two_jobs():.2f} of one's time")
