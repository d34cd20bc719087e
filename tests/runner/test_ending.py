"""A program ends as under Python, which each test runs too: its output and its files agree."""

import gc
import gzip
import subprocess
import sys
import textwrap
import threading
import zipfile

import pytest

import tracer
from tracer.runner.session import Interrupted, Session

# Each keeps the program's globals alive in a library, after the program's end.
KEEPERS = {
    "nothing": "",
    "typing": "import typing; typing.List[Marker]",
    "copyreg": "import copyreg; copyreg.pickle(Marker, lambda _: None)",
}
ENDINGS = {"return": "", "exit": "sys.exit(3)", "error": "1 / 0"}
WRITERS = {
    "text": ("out = open('result', 'w'); out.write('kept')", lambda path: path.read_bytes()),
    "bytes": ("out = open('result', 'wb'); out.write(b'kept')", lambda path: path.read_bytes()),
    "csv": (
        "import csv; out = csv.writer(open('result', 'w'), lineterminator='t')\n"
        "out.writerow(['kep'])",
        lambda path: path.read_bytes(),
    ),
    "gzip": (
        "import gzip; out = gzip.open('result', 'wt'); out.write('kept')",
        lambda path: gzip.decompress(path.read_bytes()),
    ),
    "zip": (
        "import zipfile; out = [zipfile.ZipFile('result', 'w')]; out[0].writestr('a', 'kept')",
        lambda path: zipfile.Path(path, "a").read_bytes(),
    ),
}
PROGRAMS = {
    "finalizers see the globals": """
        class Mortal:
            def __init__(self, name): self.name = name
            def __del__(self): print(farewell, self.name, sys.maxsize > 0)
        farewell = "bye"
        first, second = Mortal("first"), Mortal("second")
        second.itself = second
    """,
    "a generator is closed": """
        def rows():
            try:
                yield 1
            finally:
                print("closed")
        reader = rows(); next(reader)
    """,
    "handlers go newest first": """
        import atexit, weakref
        def say(word): print(word)
        atexit.register(say, "oldest")
        one, other, never = Marker(), Marker(), Marker()
        weakref.finalize(one, say, "one")
        atexit.register(say, "between")
        weakref.finalize(other, say, "other")
        weakref.finalize(Marker, say, "never").atexit = False
        atexit.register(lambda: atexit.register(say, "too late"))
    """,
    "a handler unregisters another, or exits": """
        import atexit
        def unwanted(): print("unwanted")
        atexit.register(print, "last")
        atexit.register(unwanted)
        atexit.register(atexit.unregister, unwanted)
        atexit.register(sys.exit, 7)
    """,
    "threads, then handlers, then logs": """
        import atexit, logging, threading
        class Handler(logging.Handler):
            def flush(self): print("flushed")
            def close(self): print("closed"); super().close()
        logging.getLogger("shop").addHandler(Handler())
        atexit.register(print, "handler")
        threading.Thread(target=lambda: [threading.main_thread().join(), print("thread")]).start()
    """,
}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def stock(path):
    return subprocess.run([sys.executable, path], capture_output=True, text=True).stdout


def whole(body, keeper, ending):
    head = f"import sys\nclass Marker:\n    def method(self): pass\n{KEEPERS[keeper]}\n"
    return f"{head}{textwrap.dedent(body)}\n{ENDINGS[ending]}\n"


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("keeper", KEEPERS)
@pytest.mark.parametrize("name", PROGRAMS)
def test_the_end_prints_what_pythons_does(script, name, keeper, ending):
    # Python does not promise to end what a library keeps, and after an error 3.13 does not.
    expected = stock(script(whole(PROGRAMS[name], "nothing", ending)))
    path = script(whole(PROGRAMS[name], keeper, ending))
    assert expected and stock(path) in (expected, "")
    assert [Session(path, record=each).run().output for each in (True, False)] == [expected] * 2


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("keeper", KEEPERS)
@pytest.mark.parametrize("name", WRITERS)
def test_an_unclosed_file_is_whole(script, tmp_path, name, keeper, ending):
    source, read = WRITERS[name]
    path = script(whole(source, keeper, ending))
    for record in (True, False):
        Session(path, record=record).run()
        assert read(tmp_path / "result") == b"kept"
        (tmp_path / "result").unlink()


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("scope", ["", "global out"])
@pytest.mark.parametrize(
    "ending", ["1 / 0", "sys.exit(1)", "await asyncio.Event().wait()", "raise KeyboardInterrupt"]
)
@pytest.mark.parametrize("name", ["text", "gzip"])
def test_a_file_is_whole_however_a_task_ends(record, tmp_path, name, ending, scope):
    source, read = WRITERS[name]
    try:
        record(f"""
            import asyncio, sys
            async def main():
                {scope}
                {source}
                {ending}
            asyncio.run(main())
        """)
    except Interrupted:
        assert "Interrupt" in ending
    assert read(tmp_path / "result") == b"kept"


def test_a_failing_handler_is_found_and_does_not_stop_the_others(record):
    trace = record("""
        import atexit
        atexit.register(print, "still")
        atexit.register(lambda: 1 / 0)
    """)
    assert trace.output == "still\n"
    assert [(f.kind, f.line) for f in trace.findings] == [("lost-exception", 3)]


def test_handlers_run_after_ctrl_c(record):
    with pytest.raises(Interrupted) as stopped:
        record("import atexit\natexit.register(print, 'saved')\nraise KeyboardInterrupt")
    assert stopped.value.trace.output == "saved\n"


def test_a_library_ends_the_programs_objects_and_keeps_its_own(
    record, tmp_path_factory, monkeypatch
):
    folder = tmp_path_factory.mktemp("installed")
    library = """
        import atexit, weakref
        closed = []
        class Client:
            def __init__(self, name):
                self.name = name
                atexit.register(self.close)
                weakref.finalize(self, closed.append, name + " finalized")
            def close(self):
                closed.append(self.name)
        at_import = Client("at import")
        def shared():
            global lazy
            lazy = Client("lazy")
    """
    (folder / "some_client.py").write_text(textwrap.dedent(library))
    monkeypatch.syspath_prepend(folder)
    record("import some_client\nsome_client.shared()\nsome_client.Client('own')")
    assert sys.modules.pop("some_client").closed == ["own", "own finalized"]


def test_a_daemon_thread_ends_with_the_program(script):
    path = script("""
        import threading, time
        def beat():
            while True:
                started.set()
                time.sleep(0.01)
        started = threading.Event()
        threading.Thread(target=beat, daemon=True, name="beat").start()
        started.wait()
    """)
    for record in (True, False):
        Session(path, record=record).run()
    for thread in threading.enumerate():
        if thread.name == "beat":
            thread.join(30)
            assert not thread.is_alive()


WEAKLY_HELD = """
    import asyncio, json, weakref
    watchers = weakref.WeakValueDictionary()
    async def watch():
        watchers["lot"] = future = asyncio.get_running_loop().create_future()
        print(await future)
    async def main():
        asyncio.create_task(watch())
        await asyncio.sleep(0.1)
        rows = []
        {work}
        if "lot" in watchers:
            watchers["lot"].set_result("sold")
        await asyncio.sleep(0.1)
    asyncio.run(main())
"""


@pytest.mark.parametrize("size", [10, 40_000])
@pytest.mark.parametrize(
    "work",
    [
        "rows = [[n] for n in range({})]",
        "for n in range({}): rows.append([n])",
        "rows = json.loads('[' + '[],' * {} + '0]')",
    ],
)
def test_a_weakly_held_task_is_lost_where_python_loses_it(script, work, size):
    if "json" in work and not gc.get_threshold()[2]:
        pytest.skip("within one call, what the incremental collector reaches depends on the heap")
    path = script(WEAKLY_HELD.format(work=work.format(size)))
    expected = stock(path)
    for trace in (tracer.record(path), Session(path, record=False).run()):
        assert trace.output == expected
        found = [(f.kind, f.line) for f in trace.findings]
        assert found == ([] if expected else [("abandoned-task", 7)])


def test_garbage_ends_at_the_same_point_recorded_or_not(script):
    path = script("""
        import asyncio
        class Node:
            def __del__(self):
                ended.append(turn)
        ended, turn = [], 0
        async def main():
            global turn
            while turn < 900:
                turn += 1
                node = Node()
                node.itself = node
                for n in range(turn % 7):
                    if n == 1:
                        continue
                    if n == 4:
                        break
                    rows = {k: [k] for k in range(n)}
                else:
                    await asyncio.sleep(0)
            print(sorted(set(ended)))
        asyncio.run(main())
    """)
    unrecorded = Session(path, record=False).run().output
    # Each run reuses other addresses, which must not matter.
    assert {Session(path).run().output for _ in range(20)} == {unrecorded} != {"[]\n"}
