"""`deadlock` on a child's full pipe, beside the programs that drain it in time."""

import pytest

from tests.findings.samples import assert_marked_finding, assert_no_finding, samples

CHILD = """import subprocess; from subprocess import PIPE
NOISY = "head -c {size} /dev/zero >&2; echo done"
def start(size=900_000, **more):
    return create_subprocess_shell(NOISY.format(size=size), stdout=PIPE, stderr=PIPE, **more)
"""

FAULTY = samples("""
# reading the other pipe
async def main():
    child = await start()
    await child.stdout.read()  # deadlock: its stderr pipe ... the stdout pipe of the process head

# waiting for the exit, beside a heartbeat
async def beat():
    while True:
        await sleep(0.05)
async def main():
    task, child = create_task(beat()), await start()
    await child.wait()  # deadlock: blocked writing to its stderr ... the process head to exit

# feeding a child that echoes
async def main():
    child = await create_subprocess_exec("cat", stdin=PIPE, stdout=PIPE)
    child.stdin.write(bytes(2_000_000))
    await child.stdin.drain()  # deadlock: its stdout pipe ... the stdin pipe of the process cat

# polling for the exit
async def main():
    child = await start()
    while child.returncode is None:
        await sleep(0.02)  # deadlock: its stderr pipe

# waiting on the loop's own thread
async def main():
    child = subprocess.Popen(["head", "-c", "900000", "/dev/zero"], stdout=PIPE)
    child.wait()  # deadlock: the process head is blocked writing to its stdout pipe

# waiting on another thread
async def main():
    child = subprocess.Popen(["head", "-c", "900000", "/dev/zero"], stdout=PIPE)
    await to_thread(child.wait)  # deadlock: its stdout pipe, which nothing reads
""")

CORRECT = samples("""
# communicate
async def main():
    await (await start()).communicate()

# little output, from a child that takes its time
async def main():
    child = await create_subprocess_shell("echo a >&2; sleep 0.3", stderr=PIPE)
    await child.wait()

# a reader that starts late
async def drain(child):
    await sleep(0.3)
    await child.stderr.read()
async def main():
    task = create_task(drain(child := await start()))
    await child.wait()

# a reader that looks now and then
async def drain(child):
    while child.returncode is None:
        await sleep(0.3)
        async for line in child.stderr:
            pass
async def main():
    child = await create_subprocess_shell("yes $(printf %0999d 0) | head -n 900 >&2", stderr=PIPE)
    task = create_task(drain(child))
    await child.wait()

# a wait with a timeout
async def main():
    child = await start()
    with contextlib.suppress(TimeoutError):
        await wait_for(child.wait(), 0.3)
    await child.communicate()

# a race with a sleep
async def main():
    child = await start()
    waits = [create_task(child.wait()), create_task(sleep(0.3))]
    await wait(waits, return_when=FIRST_COMPLETED)
    await child.communicate()

# one thread waits while another reads
async def main():
    child = subprocess.Popen(["head", "-c", "900000", "/dev/zero"], stdout=PIPE)
    await gather(to_thread(child.wait), to_thread(lambda: (time.sleep(0.3), child.stdout.read())))
    child.stdout.close()

# a thread waits while a task reads late
async def main():
    child = subprocess.Popen(["head", "-c", "900000", "/dev/zero"], stdout=PIPE)
    await sleep(0.3, waiter := create_task(to_thread(child.wait)))
    await gather(waiter, to_thread(child.stdout.read))
    child.stdout.close()
""")


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    for name in ("_GRACE_TIME", "IDLE_CHECK_INTERVAL"):
        monkeypatch.setattr(f"tracer.findings.full_pipes.{name}", 30_000_000)


@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_gets_its_finding_and_no_other(script, name):
    assert_marked_finding(script, CHILD + FAULTY[name], recorded=False)


@pytest.mark.parametrize("name", CORRECT)
def test_a_twin_or_a_look_alike_has_no_finding(script, name):
    assert_no_finding(script, CHILD + CORRECT[name], recorded=False)
