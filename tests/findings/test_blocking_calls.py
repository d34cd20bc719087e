"""`blocking-call` by the time that a call really waited."""

import pytest

from tests.findings.samples import (
    BOTH_WAYS,
    assert_marked_finding,
    assert_no_finding,
    run,
    samples,
)
from tracer.trace.events import Clock, End, Output

FAULTY = samples("""
# a child process
import subprocess
async def main():
    task = create_task(sleep(0.01))
    subprocess.run(["sleep", "0.3"])  # blocking-call: subprocess.run blocks ... 1 other task
    await task

# a child process that is polled for its timeout
import subprocess
async def main():
    task = create_task(sleep(0.01))
    subprocess.call(["sleep", "0.3"], timeout=9)  # blocking-call: subprocess.call blocks
    await task

# a socket, read by a function in C
import os, socket, threading
async def main():
    near, far = socket.socketpair()
    threading.Timer(0.3, far.send, [b"x"]).start()
    async with timeout(9):
        os.read(near.fileno(), 1)  # blocking-call: this call blocks the event loop for about
    near.close(), far.close()

# a query that computes
import sqlite3, threading
COUNT = "with recursive n(i) as (select 1 union all select i + 1 from n) select max(i) from n"
def stop_later(database, began=time.process_time()):
    while time.process_time() < began + 0.4:
        time.sleep(0.02)
    database.interrupt()
async def main():
    database, task = sqlite3.connect(":memory:"), create_task(sleep(0.01))
    threading.Thread(target=stop_later, args=[database]).start()
    with contextlib.suppress(sqlite3.OperationalError):
        database.execute(COUNT)  # blocking-call: this call blocks
    await task

# a thread's result
from concurrent.futures import ThreadPoolExecutor
async def main():
    task = create_task(sleep(0.01))
    with ThreadPoolExecutor() as pool:
        pool.submit(time.sleep, 0.3).result()  # blocking-call: Future.result blocks
    await task
""")

CORRECT = samples("""
# a child process that is awaited
async def main():
    await gather(sleep(0.01), (await create_subprocess_exec("sleep", "0.2")).wait())

# a child process on a thread
import subprocess
async def main():
    await gather(sleep(0.01), to_thread(subprocess.run, ["sleep", "0.2"]))

# a child process before there is any other task
import subprocess
async def set_up():
    subprocess.run(["sleep", "0.2"])
async def main():
    await create_task(set_up())

# a child process between two loops
import subprocess
async def main():
    await gather(sleep(0.01), sleep(0.01))
run(main()), subprocess.run(["sleep", "0.2"])

# short calls with a turn between them
import subprocess
async def probe():
    for _ in range(8):
        subprocess.run(["sleep", "0.01"])
        await sleep(0)
async def main():
    await gather(probe(), probe())

# work that computes in Python and in C
import hashlib
async def main():
    await (await create_subprocess_exec("true")).wait()
    task, began = create_task(sleep(0.01)), time.process_time()
    while time.process_time() < began + 0.2:
        sum(range(100_000))
    hashlib.pbkdf2_hmac("sha256", b"a", b"b", 500_000)
    await task

# work that waits for the GIL
import threading
def hog(stop):
    while not stop:
        sum(range(10_000))
async def main():
    stop = []
    for _ in range(6):
        threading.Thread(target=hog, args=[stop]).start()
    task, began = create_task(sleep(0.01)), time.process_time()
    while time.process_time() < began + 0.5: sum(range(100_000))
    stop.append(await task)

# the wait with which a run goes live
async def main():
    await sleep(0.3)
    task = create_task(sleep(0.01))
    await gather(task, (await create_subprocess_exec("true")).wait())

# a fork, which warns of any second thread
import os, warnings
async def main():
    warnings.simplefilter("error")
    if not (child := os.fork()):
        os._exit(0)
    if not (other := os.fork()):
        os._exit(0)
    os.waitpid(child, 0), os.waitpid(other, 0)
""")


@BOTH_WAYS
@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_gets_its_finding_and_no_other(script, name, recorded):
    assert_marked_finding(script, FAULTY[name], recorded)


@pytest.mark.parametrize("name", CORRECT)
def test_a_twin_or_a_look_alike_has_no_finding(script, name):
    assert_no_finding(script, CORRECT[name], recorded=False)


def test_the_time_passes_in_the_tick_that_blocks(script):
    source = """
        import subprocess
        async def convert():
            print("converting")
            subprocess.run(["sleep", "0.2"])
        async def main():
            await gather(convert(), sleep(0.01))
    """
    events = run(script, source).events
    began = next(step for step, event in enumerate(events) if type(event) is Output)
    ended = next(step for step, event in enumerate(events) if type(event) is End)
    assert max(e.now for e in events[began:ended] if type(e) is Clock) >= 200_000_000


def test_a_slow_import_is_not_blamed(script, tmp_path):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages" / "slow_to_load.py").write_text("import os; os.system('sleep .2')")
    source = f"""
        async def main():
            sys.path.append({str(tmp_path / "site-packages")!r})
            await (await create_subprocess_exec("true")).wait()
            task = create_task(sleep(0.01))
            import slow_to_load
            await task
    """
    assert_no_finding(script, source, recorded=False)
