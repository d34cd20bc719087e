"""A script runs as under `python script.py`, and leaves the process as it found it."""

import atexit
import builtins
import gc
import logging
import os
import signal
import subprocess
import sys
import time
import weakref

import pytest

import tracer
from tracer.recording.limits import Limits
from tracer.runner.session import Interrupted, Session

GREETING = "hello"
greeted = []


async def greet():
    import asyncio

    await asyncio.sleep(3600)
    greeted.append(GREETING)
    print(greeted)


def test_a_function_runs_in_a_fresh_copy_of_its_module():
    assert tracer.record(greet, {"greeting": "hi"}).output == "['hi']\n"
    assert tracer.record(greet).output == "['hello']\n"
    assert greeted == []


def test_a_nested_function_is_refused():
    async def inner():
        pass

    with pytest.raises(tracer.TracerError, match="module-level"):
        tracer.record(inner)


def test_what_a_script_knows_of_itself(record, plain_output):
    source = '''
        """The docstring."""
        from __future__ import annotations
        import atexit, os, sys, threading, time

        def late():
            time.sleep(0.01)
            print("thread")

        print(__name__, __doc__, __spec__, os.path.basename(__file__), sys.argv[1:])
        print(sys.path[0] == os.path.dirname(__file__), sys.modules["__main__"].late is late)
        atexit.register(print, "at exit")
        threading.Thread(target=late).start()
    '''
    assert record(source, argv=["a", "-b"]).output == plain_output(source, "a", "-b")


def test_the_users_own_modules_are_traced_and_fresh_each_time(record, tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop" / "stock.py").write_text("items = []\ndef add(x):\n    items.append(x)\n")
    source = "import json\nfrom shop import stock\nstock.add(1)\nprint(json.dumps(stock.items))"
    for _ in range(2):
        trace = record(source)
        assert trace.output == "[1]\n"
    assert [source.path for source in trace.header.sources] == ["script.py", "shop/stock.py"]
    assert [value for _, value in trace.history("items")] == [[], [1]]
    assert not {"shop", "shop.stock"} & set(sys.modules)


@pytest.mark.parametrize("ending", ["", "1 / 0", "sys.exit(3)", "while True: sys.argv += 'a'"])
def test_all_is_restored(record, ending):
    def process():
        return (
            (sys.stdout, sys.stderr, sys.argv[:], sys.path[:], sys.modules["__main__"]),
            (sys.getrecursionlimit(), sys.unraisablehook, atexit.register, builtins.input),
            (logging.root.handlers[:], logging.root.level, time.sleep, gc.get_freeze_count()),
            (os.getcwd(), signal.getsignal(signal.SIGINT), logging.root.manager.disable),
        )

    before = process()
    source = f"""
        import logging, os, signal, sys
        logging.basicConfig(level=10)
        logging.info("hi")
        logging.disable()
        os.chdir(sys.path[0])
        signal.signal(signal.SIGINT, print)
        {ending}
    """
    record(source, limits=Limits(steps=3000))
    assert process() == before


def test_a_finished_run_can_be_collected():
    session = Session("pool_example")
    session.run()
    journal = weakref.ref(session.journal)
    del session
    for _ in range(3):
        gc.collect()
    assert journal() is None


@pytest.mark.parametrize(("call", "status"), [("", 0), ("3", 3), ("'no'", 1)])
def test_exit_is_no_finding(record, call, status):
    trace = record(f"import sys\nsys.exit({call})")
    assert (trace.header.exit_status, trace.findings) == (status, [])


def test_recursion_goes_as_deep_as_under_python(record):
    trace = record("""
        import sys
        def down(n):
            return n and down(n - 1)
        print(down(sys.getrecursionlimit() - 200))
        down(-1)
    """)
    assert trace.output == "0\n"
    assert [(f.kind, f.file) for f in trace.findings] == [("error", "script.py")]
    assert "RecursionError" in trace.findings[0].message


def test_a_program_that_catches_everything_still_stops(record):
    source = """
        n = 0
        while True:
            try:
                for _ in range(10):
                    n += 1
            except BaseException:
                print("caught")
    """
    trace = record(source, limits=Limits(steps=500))
    assert [finding.kind for finding in trace.findings] == ["limit"]
    assert "--max-steps" in str(trace.findings[0])
    assert 500 <= len(trace) < 510
    assert trace.output == ""


def test_endless_output_stops(record):
    trace = record("for n in range(10**9): print('x' * 1000)", limits=Limits(output=50_000))
    assert "--max-output" in str(trace.findings[0])
    assert 48_000 < len(trace.output) <= 50_000


def test_ctrl_c_keeps_what_was_recorded(record):
    with pytest.raises(Interrupted) as stopped:
        record("import signal\nprint('so far')\nsignal.raise_signal(signal.SIGINT)\nprint('no')")
    assert stopped.value.trace.output == "so far\n"


def test_a_syntax_error_is_pythons_own(record):
    with pytest.raises(tracer.TracerError, match="(?s)line 2.*SyntaxError: 'await' outside"):
        record("x = 1\nawait x")


def test_a_program_that_records_itself_is_told_so(record):
    with pytest.raises(tracer.TracerError, match="__main__"):
        record("import tracer\ntracer.record('pool_example')")


def test_the_same_bytes_in_any_process_under_any_hash_seed(tmp_path):
    sets = tmp_path / "sets.py"
    sets.write_text("s = set('abcdef')\ns |= set('uvw')\nt = frozenset(s)\ns -= set('abc')")
    save = "import sys, tracer; tracer.record(sys.argv[1]).save(sys.argv[2])"
    for program in ("pool_example", sets):
        files = [tmp_path / f"{n}.trace.jsonl" for n in range(4)]
        for file in files[:2]:
            tracer.record(program).save(file)
        for seed, file in enumerate(files[2:], 1):
            environment = os.environ | {"PYTHONHASHSEED": str(seed)}
            subprocess.run([sys.executable, "-c", save, program, file], env=environment, check=True)
        assert len({file.read_bytes() for file in files}) == 1


def test_the_wall_clock_can_be_pinned(record):
    source = "import datetime\nprint(datetime.datetime.now(datetime.UTC).date())"
    assert record(source, epoch=86_400).output == "1970-01-02\n"


@pytest.mark.parametrize(
    "change",
    [
        "sys.stdout = io.TextIOWrapper(sys.stdout.buffer, encoding='utf-8')",
        "sys.stdout = io.TextIOWrapper(sys.stdout.detach(), encoding='utf-8')",
        "sys.stdout = io.StringIO(); print('hidden'); sys.stdout = sys.__stdout__",
        "print(sys.stdout.mode, sys.stdout.buffer.mode, sys.stderr is sys.__stderr__)",
        "logging.root.addHandler(MemoryHandler(9, target=logging.StreamHandler(sys.stdout)))",
    ],
)
def test_output_is_kept_however_the_program_arranges_it(record, plain_output, change):
    source = f"""
        import io, logging, sys
        from logging.handlers import MemoryHandler
        {change}
        print("printed")
        logging.warning("logged")
    """
    trace = record(source)
    assert (trace.output, trace.findings) == (plain_output(source), [])


def test_the_scripts_name_is_as_it_was_typed(script, monkeypatch):
    monkeypatch.chdir(script("import sys\nprint(sys.argv)").parent)
    assert tracer.record("./script.py").output == "['./script.py']\n"


@pytest.mark.parametrize(
    "start",
    [
        "loop = asyncio.new_event_loop(); asyncio.set_event_loop(loop)",
        pytest.param(
            "loop = asyncio.get_event_loop()",
            marks=pytest.mark.skipif(sys.version_info >= (3, 14), reason="it makes no loop"),
        ),
    ],
)
def test_the_current_loop_is_ours_outside_a_coroutine_too(record, start):
    trace = record(f"""
        import asyncio, time, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        {start}
        began = time.monotonic()
        waits = [asyncio.ensure_future(asyncio.sleep(2)), asyncio.gather(asyncio.sleep(1))]
        print({{asyncio.get_event_loop(), asyncio.Future().get_loop()}} == {{loop}})
        loop.run_until_complete(asyncio.wait(waits))
        print(round(time.monotonic() - began))
    """)
    assert (trace.output, trace.findings) == ("True\n2\n", [])


def test_a_program_may_swap_the_loop_policy(record, plain_output):
    source = """
        import asyncio, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        class Mine(asyncio.DefaultEventLoopPolicy): ...
        old = asyncio.get_event_loop_policy()
        print(isinstance(old, Mine), type(asyncio.events._event_loop_policy).__name__)
        for policy in (Mine(), old, Mine()):
            asyncio.set_event_loop_policy(policy)
            print(asyncio.run(asyncio.sleep(0, isinstance(asyncio.get_event_loop_policy(), Mine))))
    """
    assert record(source).output == record(source).output == plain_output(source)


@pytest.mark.parametrize(
    "wait",
    [
        "threading.Event().wait(0.02)",
        "queue.Queue().get(timeout=0.02)",
        "select.select([a], [], [], 0.02)",
        "selector.select(0.02)",
        "a.settimeout(0.02); a.recv(1)",
    ],
)
def test_a_blocking_wait_that_runs_out_moves_the_clock(record, wait):
    trace = record(
        f"""
        import contextlib, queue, select, selectors, socket, threading, time
        a, b = socket.socketpair()
        with a, b, selectors.DefaultSelector() as selector:
            began = time.time()
            with contextlib.suppress(queue.Empty, TimeoutError):
                {wait}
            print(0.01 < time.time() - began < 0.021)
    """,
        clock="virtual",
    )
    assert (trace.output, trace.header.outside) == ("True\n", None)


def test_the_end_waits_for_a_pools_work_and_a_threads_threads(record):
    trace = record("""
        import threading, time
        from concurrent.futures import ThreadPoolExecutor

        def later(*then):
            time.sleep(0.02)
            if then:
                threading.Thread(target=later, args=then[1:]).start()
            else:
                print("last")

        ThreadPoolExecutor().submit(later, 1, 2)
    """)
    assert trace.output == "last\n"


def test_timeit_measures_work_but_its_timer_follows_the_clock(record):
    trace = record("""
        import time, timeit
        began = timeit.default_timer()
        time.sleep(60)
        print(round(timeit.default_timer() - began), timeit.timeit("1 + 1", number=1000) > 0)
    """)
    assert trace.output == "60 True\n"


def test_blocks_nested_nearly_as_deep_as_python_allows(record):
    heads = ["async def main():", *["async with nullcontext():"] * 19, "a = b = []; a += [1]"]
    nest = "".join(f"{' ' * depth}{head}\n" for depth, head in enumerate(heads))
    trace = record(f"import asyncio\nfrom contextlib import nullcontext\n{nest}asyncio.run(main())")
    assert [value for _, value in trace.history("b")] == [[], [1]]


def test_a_log_counts_from_the_start_of_the_run(record):
    trace = record("""
        import logging, sys, time
        logging.basicConfig(stream=sys.stdout, format="%(relativeCreated).0f")
        time.sleep(1.5)
        logging.warning("")
    """)
    assert trace.output == "1500\n"


def test_a_warning_about_the_source_is_given_once(script):
    command = [sys.executable, "-Wdefault", "-m", "tracer", "run", script("pattern = '\\d'")]
    errors = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert errors.count("invalid escape sequence") == 1


@pytest.mark.parametrize("wait", ["main.join()", "while main.is_alive(): time.sleep(0.01)"])
def test_a_thread_sees_the_main_one_end_with_the_script(record, wait):
    trace = record(f"""
        import threading, time
        def janitor(main):
            {wait}
            print("cleaned up")
        threading.Thread(target=janitor, args=[threading.main_thread()]).start()
        print("done")
    """)
    assert (trace.output, trace.findings) == ("done\ncleaned up\n", [])


def test_whatever_python_can_send_to_another_process_can_still_be_sent(script, plain_output):
    source = """
        import _thread, asyncio, concurrent.futures, glob, multiprocessing, os, pathlib, pickle
        import random, select, selectors, signal, socket, subprocess, threading, time
        modules = [*globals().values(), concurrent.futures, os.path]
        def members(owner):
            names = [name for name in dir(owner) if name[0] != "_" or name == "_exit"]
            return [(name, getattr(owner, name, None)) for name in names]
        for module in [each for each in modules if type(each) is type(os)]:
            for name, value in members(module):
                for inner, part in [("", value), *(members(value) * isinstance(value, type))]:
                    try:
                        callable(part) and pickle.loads(pickle.dumps(part))
                    except Exception:
                        print(module.__name__, name, inner)
    """
    command = [sys.executable, "-m", "tracer", "run", script(source)]
    traced = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert set(traced.splitlines()) <= set(plain_output(source).splitlines())


def test_a_failure_that_is_retrieved_through_the_class_is_not_lost(record):
    trace = record("""
        import asyncio
        from concurrent.futures import Future, ThreadPoolExecutor
        with ThreadPoolExecutor() as pool:
            errors = list(map(Future.exception, [pool.submit(int, "x")]))
    """)
    assert trace.findings == []


def test_record_and_explore_take_include_and_exclude(script):
    program = script("import helper, sniffio\nhelper.greet()")
    program.with_name("helper.py").write_text("def greet():\n    print('hello')")

    def traced(**options):
        return " ".join(each.path for each in tracer.record(program, **options).header.sources)

    assert "helper" in traced()
    assert "sniffio" not in traced()
    assert "helper" not in traced(exclude=["helper"])
    assert "sniffio" in traced(include=["sniffio"])
    with pytest.raises(tracer.TracerError, match="include takes a list of names"):
        tracer.explore(program, include="sniffio")
