"""Each kind of contact, as a second process sees it, and each look-alike that is none."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

import tracer
from tracer.trace.events import Clock

SKIPPED = 0.4
HEAD = """\
import asyncio, ctypes, dbm, glob, logging.handlers, os, shutil, socket, sqlite3, struct
import subprocess, sys, tempfile, threading, time
from pathlib import Path
port, request = int(sys.argv[1]), f"GET /{sys.argv[2]}/ping HTTP/1.0\\r\\n\\r\\n".encode()
def ask():
    with socket.create_connection(("127.0.0.1", port)) as s: s.sendall(request); s.makefile().read()
async def ask_on_the_loop():
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(request); await reader.read(); writer.close()
"""
FIRST_LINE = HEAD.count("\n") + 1


@pytest.fixture
def run(record, server_port, tmp_path):
    argv = [server_port, tmp_path.name]
    return lambda source, **options: record(HEAD + source, argv=argv, **options)


def arrivals(url):
    with build_opener(ProxyHandler({})).open(f"{url}/arrivals") as response:
        return json.load(response)


@pytest.mark.parametrize(
    "contact",
    [
        "ask()",
        "asyncio.run(ask_on_the_loop())",
        "t = threading.Thread(target=ask); t.start(); t.join()",
        "asyncio.run(asyncio.to_thread(ask))",
    ],
)
def test_a_server_hears_nothing_before_its_time(run, url, contact):
    began = time.time()
    trace = run(f"time.sleep({SKIPPED})\n{contact}\ntime.sleep({SKIPPED})\n{contact}")
    first, second = arrivals(url)
    assert first - began >= SKIPPED <= second - first
    assert (trace.header.live.what, trace.findings) == ("a socket", [])


def test_a_socket_that_c_code_opens_is_found_before_the_next_jump(run, url):
    trace = run(f"""
libc = ctypes.CDLL(None)
address = struct.pack("H", socket.AF_INET) + struct.pack("!H4B8x", port, 127, 0, 0, 1)
fd = libc.socket(socket.AF_INET, socket.SOCK_STREAM, 0); libc.connect(fd, address, 16)
time.sleep({SKIPPED})
libc.write(fd, request, len(request))
while libc.read(fd, ctypes.create_string_buffer(1), 1): pass
libc.close(fd)""")
    assert trace.header.live.what == "a socket"
    assert trace.header.live.line == FIRST_LINE + 4
    assert arrivals(url)


WATCHER = """
import os, time
def state(): return sorted((f.name, f.stat().st_size) for f in os.scandir("watched"))
first = state(); print(flush=True)
try:
    while state() == first: time.sleep(0.005)
finally: print(time.time())
"""


@pytest.mark.parametrize(
    ("contact", "what"),
    [
        ("subprocess.run(['touch', 'watched/new'])", "a subprocess"),
        ("os.system('touch watched/new')", "a subprocess"),
        ("os.waitpid(os.posix_spawnp('touch', ['t', 'watched/new'], {}), 0)", "a subprocess"),
        ("sqlite3.connect('watched/a.db').close()", "the database a.db"),
        ("sqlite3.connect('file:watched/a.db', uri=True).close()", "the database a.db"),
        ("dbm.open('watched/a', 'c').close()", "the database a"),
        ("os.remove('watched/old')", "deleting old"),
        ("Path('watched/old').unlink()", "deleting old"),
        ("shutil.rmtree('watched/folder')", "deleting inner"),
        ("Path('watched/old').rename('watched/new')", "renaming old"),
        ("shutil.move('watched/old', 'elsewhere')", "renaming old"),
    ],
)
def test_a_process_that_watches_a_folder_sees_nothing_before_its_time(run, contact, what):
    os.makedirs("watched/folder")
    Path("watched/old").touch()
    Path("watched/folder/inner").touch()
    with subprocess.Popen([sys.executable, "-c", WATCHER], stdout=subprocess.PIPE) as watcher:
        watcher.stdout.readline()
        began = time.time()
        trace = run(f"time.sleep({SKIPPED})\n{contact}")
        assert float(watcher.communicate(timeout=30)[0]) - began >= SKIPPED
    assert (trace.header.live.what, trace.header.live.line) == (what, FIRST_LINE + 1)


@pytest.mark.parametrize(
    "look",
    [
        "os.path.exists('inbox/new')",
        "Path('inbox/new').is_file()",
        "glob.glob('inbox/n*')",
        "[*Path('inbox').glob('n*')]",
        "len(os.listdir('inbox')) > 1",
        "os.path.getsize('inbox/log')",
        "Path('inbox/log').read_text()",
        "log.readline()",
        "log.read()",
    ],
)
def test_a_poll_sees_what_another_process_writes(run, look):
    os.mkdir("inbox")
    Path("inbox/log").touch()
    writer = "until [ -e started ]; do sleep 0.02; done; sleep 0.3; echo | tee inbox/new inbox/log"
    with subprocess.Popen(["sh", "-c", writer], stdout=subprocess.DEVNULL):
        trace = run(f"""log = open("inbox/log"); Path("started").touch()
for _ in range(200):
    if {look}: print("seen"); break
    time.sleep(0.1)
log.close()""")
    assert trace.output == "seen\n"
    assert trace.header.live.line == FIRST_LINE + 2


def test_a_long_untraced_call_takes_its_time(run):
    trace = run("""began = time.perf_counter()
ctypes.CDLL(None).usleep(1_100_000)
print(time.perf_counter() - began > 1)""")
    assert (trace.output, trace.header.live.line) == ("True\n", FIRST_LINE + 2)


@pytest.mark.parametrize(
    "work",
    [
        "asyncio.run(asyncio.to_thread(sum, range(1000)))",
        "sqlite3.connect(':memory:').execute('select 1').connection.close()",
        "sqlite3.connect('file:a?mode=memory', uri=True).close()",
        "Path('result').write_text('x')",
        "os.makedirs('out/deep', exist_ok=True); Path('out').mkdir(exist_ok=True)",
        "log.warning('x')",
        "Path(f'input{n}').exists()",
        "__import__(['colorsys', 'wave', 'sched'][n])",
        "with tempfile.TemporaryDirectory() as d: os.listdir(d); time.sleep(9); os.listdir(d)",
        "Path(scratch.name, 'a').touch(); os.rename(f'{scratch.name}/a', f'{scratch.name}/b')",
        "os.makedirs(f'{scratch.name}/a/b'); shutil.rmtree(f'{scratch.name}/a')",
        "sqlite3.connect(f'{scratch.name}/a.db').close()",
        "with tempfile.NamedTemporaryFile() as f: os.stat(f.name); time.sleep(9); os.stat(f.name)",
        "next(lines, None)",
    ],
)
def test_these_are_no_contact(run, work):
    Path("lines").write_text("a\nb")
    trace = run(f"""scratch, lines, log = tempfile.TemporaryDirectory(), open("lines"), logging.root
log.addHandler(handler := logging.handlers.RotatingFileHandler("log", maxBytes=9999))
for n in range(3):
    {work}
    time.sleep(3600)
scratch.cleanup(); lines.close(); handler.close()""")
    assert (trace.header.live, trace.findings) == (None, [])


def test_a_virtual_clock_never_waits(run, url):
    trace = run("for _ in range(3): time.sleep(3600); ask()", clock="virtual")
    assert (trace.header.live, len(arrivals(url))) == (None, 3)


def test_a_real_clock_is_live_from_the_start(record):
    began = time.time()
    trace = record("import time\ntime.sleep(0.2)\nprint(time.time())", clock="real")
    assert began + 0.2 <= float(trace.output) <= time.time()
    assert trace.header.caveats == ["This run was live from --clock real: it may not repeat."]


def test_a_pinned_date_stays_pinned(run):
    assert run("ask(); print(time.gmtime().tm_year)", epoch=1e9).output == "2001\n"


def test_a_live_wait_does_not_fill_the_trace(run):
    trace = run("ask(); asyncio.run(asyncio.sleep(0.5))")
    assert sum(type(event) is Clock for event in trace.events) < 20


def test_a_live_run_still_has_its_deadlock_and_its_spin_named(run):
    [deadlock] = run("ask(); asyncio.run(asyncio.Event().wait())").findings
    [spin] = run("""ask()
async def main():
    done = False
    while not done: await asyncio.sleep(0)
asyncio.run(main())""").findings
    assert (deadlock.kind, spin.kind) == ("deadlock", "busy-wait")


def test_a_stopped_program_is_not_kept_waiting_to_clean_up(run):
    Path("fresh").touch()
    trace = run("""time.sleep(3600)
try: asyncio.run(asyncio.Event().wait())
finally: os.remove("fresh")""")
    assert [finding.kind for finding in trace.findings] == ["deadlock"]
    assert Path("fresh").exists()


def test_a_failed_call_has_pythons_own_traceback(record, plain_output):
    source = """
        import os, traceback
        for call in (open, os.stat, os.remove):
            try: call("missing")
            except OSError as error: print(error, len(traceback.extract_tb(error.__traceback__)))
        print(os.stat in os.supports_follow_symlinks, os.stat)
    """
    assert record(source).output == plain_output(source)


@pytest.mark.parametrize("bad", [{"clock": "fast"}, {"epoch": -1}, {"epoch": "x"}, {"seed": 1.5}])
def test_a_bad_condition_is_named(bad):
    with pytest.raises(tracer.TracerError, match=f"^{next(iter(bad))} must be"):
        tracer.record("pool_example", **bad)


@pytest.mark.parametrize("folder", ["'.'", "scratch.name"])
@pytest.mark.parametrize(
    "date", ["os.path.getmtime(path)", "[e.stat().st_mtime for e in os.scandir(path.parent)][0]"]
)
@pytest.mark.parametrize(
    ("write", "age"),
    [
        ("path.write_text('x')", 60),
        ("path.touch()", 60),
        ("held.write('x'); held.flush()", 60),
        ("pass", 3660),
        ("path.write_text('x'); os.utime(path, (time.time() - 40,) * 2)", 100),
    ],
)
def test_a_file_is_as_old_as_the_runs_clock_says(run, folder, date, write, age):
    trace = run(f"""scratch = tempfile.TemporaryDirectory()
path = Path({folder}, "out", "a"); path.parent.mkdir(); held = open(path, "w")
time.sleep(3600)
{write}
time.sleep(60)
print(round(time.time() - {date}, -1))
held.close(); scratch.cleanup()""")
    assert (float(trace.output), trace.header.live) == (age, None)
    if os.path.exists("out/a") and "utime" not in write:
        assert os.path.getmtime("out/a") <= time.time()


def test_a_file_keeps_its_age_when_the_run_goes_live(run):
    trace = run(f"""time.sleep({SKIPPED}); Path("a").touch(); written = time.time()
ask()
print(abs(os.path.getmtime("a") - written) < {SKIPPED / 2})""")
    assert trace.output == "True\n"


def test_a_poll_gets_a_lock_that_another_process_lets_go(run):
    holder = """import fcntl, os, time
fcntl.flock(file := open("lock", "w"), fcntl.LOCK_EX); print(flush=True)
while not os.path.exists("started"): time.sleep(0.02)
time.sleep(0.3)"""
    with subprocess.Popen([sys.executable, "-c", holder], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        trace = run("""import fcntl; file = open("lock"); Path("started").touch()
for _ in range(200):
    try: fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB); print("mine"); break
    except BlockingIOError: time.sleep(0.1)
file.close()""")
    assert (trace.output, trace.header.live.what) == ("mine\n", "a locked file")


def test_a_database_that_a_plain_thread_opens_is_a_contact(run):
    trace = run("t = threading.Thread(target=lambda: sqlite3.connect('a').close()); t.start()")
    assert trace.header.live.what == "the database a"


def test_a_librarys_own_contact_is_not_blamed_on_a_bystander(run):
    trace = run("""async def bystander(): await asyncio.sleep(9)
loop = asyncio.new_event_loop(); idle = loop.create_task(bystander())
opening = asyncio.wait_for(asyncio.open_connection("127.0.0.1", port), 5)
loop.run_until_complete(opening)[1].close(); idle.cancel()
loop.run_until_complete(asyncio.sleep(0))
loop.close()""")
    assert trace.header.live.line == FIRST_LINE + 3


def test_a_librarys_thread_is_blamed_on_a_waiting_task_and_not_on_the_top_level(run):
    trace = run("""from concurrent.futures import ThreadPoolExecutor
loop, pool = asyncio.new_event_loop(), ThreadPoolExecutor(1)
async def store():
    pool.submit(time.sleep, 0.3)
    await asyncio.wrap_future(pool.submit(os.system, "true"))
storing, ticking = loop.create_task(store()), loop.create_task(asyncio.sleep(0.1))
waiting = loop.create_task(asyncio.wait([storing, ticking]))
loop.run_until_complete(waiting); loop.close(); pool.shutdown()""")
    assert trace.header.live.line == FIRST_LINE + 4
