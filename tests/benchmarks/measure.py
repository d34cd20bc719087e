"""One measurement, in a process of its own. Usage: measure.py WORK PROGRAM N FOLDER

Prints the processor seconds that the work took after a small warm-up, and the peak memory.
"""

import asyncio
import atexit
import importlib
import json
import os
import resource
import sys
import time
from functools import partial
from pathlib import Path

PROGRAMS = Path(__file__).parent / "programs"
WARM_UP = 200


# Each of these prepares one kind of work, and returns the part to be timed.


def on_loop(program, n, factory):
    def work():
        with asyncio.Runner(loop_factory=factory) as runner:
            runner.run(program.main(n))

    return work


def stock(program, n, _):
    return on_loop(program, n, getattr(program, "JumpLoop", None))


def loop(program, n, _):
    import tracer

    return on_loop(program, n, tracer.new_event_loop)


def seedloop(program, n, _):
    from seedloop._loop import DeterministicLoop

    return on_loop(program, n, DeterministicLoop)


def record(program, n, _):
    import tracer

    def work():
        trace = tracer.record(program.main, {"n": n})
        assert trace.findings == [], trace.findings
        return trace

    return work


def record_and_save(program, n, file):
    work = record(program, n, file)
    return lambda: work().save(file)


def save(program, n, file):
    return partial(record(program, n, file)().save, file)


def load(_, n, file):
    import tracer

    return partial(tracer.load, file)


def table(_, n, file):
    from tracer.table import Table
    from tracer.views.table import write_table

    trace = load(_, n, file)()
    return lambda: write_table(Table(trace), "text", sys.stderr, width=120)


def diff(program, n, file):
    from tracer.table.diff import diff
    from tracer.views.diff import write_diff

    a, b = load(program, n, file)(), record(program, n - 1, file)()
    return lambda: write_diff(diff(a, b), sys.stderr, width=120)


def export(_, n, file):
    from tracer.table import Table
    from tracer.views.html import html_page

    trace = load(_, n, file)()
    return lambda: html_page(Table(trace))


def viztracer(program, n, file):
    from viztracer.main import main

    sys.argv = ["viztracer", "--quiet", "--log_var", ".*", "--log_attr", ".*", "--log_async"]
    sys.argv += ["--include_files", program.__file__, "--tracer_entries", "5000000"]
    sys.argv += ["-o", str(file.with_suffix(".json")), "--", program.__file__, str(n)]
    return main


def peak_megabytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def measure(name, program, n, folder):
    sys.path.insert(0, str(PROGRAMS))
    prepare, module = globals()[name], importlib.import_module(program)
    if name != "viztracer":  # It runs once in a process, and saves at exit.
        small = Path(folder, "warm-up.trace.jsonl")
        if name in ("load", "table", "diff", "export"):
            record_and_save(module, WARM_UP, small)()
        prepare(module, WARM_UP, small)()
    before = peak_megabytes()
    work = prepare(module, n, Path(folder, f"{program}-{n}.trace.jsonl"))

    def report():
        seconds, peak = time.process_time() - began, peak_megabytes()
        result = {"seconds": seconds, "peak": peak, "growth": peak - before}
        sys.stdout.flush()  # What the program printed must not come after the result.
        os.write(1, b"\n" + json.dumps(result).encode())

    atexit.register(report)
    began = time.process_time()
    work()


if __name__ == "__main__":
    measure(sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4])
