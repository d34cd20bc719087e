"""A search whose Dask cluster goes away ends with one line."""

import json
import signal
import subprocess
import sys

import pytest

pytest.importorskip("distributed")

ENDLESS_SEARCH = """
    import asyncio, os, signal
    async def main():
        await asyncio.gather(*(asyncio.sleep(n) for n in range(10, 22)))
    asyncio.run(main())
    if "VICTIM" in os.environ:  # Only the worker has it, so the search is under way.
        os.kill(int(os.environ["VICTIM"]) or os.getpid(), int(os.environ["HOW"]))
"""


@pytest.fixture
def dask():
    started = []

    def dask(*words):
        command = [sys.executable, "-m", "dask", *words, "--host", "127.0.0.1", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", "cluster.json"]
        started.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield dask
    for process in started:
        with process:
            process.kill()


@pytest.mark.parametrize(
    ("victim", "how"),
    [("scheduler", signal.SIGKILL), ("scheduler", signal.SIGSTOP), ("worker", signal.SIGKILL)],
)
def test_losing_the_cluster_is_one_line(tracer, script, dask, tmp_path, monkeypatch, victim, how):
    scheduler = dask("scheduler", "--port", "0")
    with monkeypatch.context() as patch:
        patch.setenv("VICTIM", str(scheduler.pid if victim == "scheduler" else 0))
        patch.setenv("HOW", str(int(how)))
        worker = dask("worker", "--no-nanny", "--nthreads", "1")
    assert any("Registered to" in line for line in worker.stderr)
    address = json.loads((tmp_path / "cluster.json").read_text())["address"]
    options = ["--runs", "20000", "--allow-effects", "--clock", "virtual", "--cluster", address]
    ended = tracer("explore", script(ENDLESS_SEARCH), *options)
    assert (ended.returncode, ended.stdout) == (2, "")
    assert ended.stderr.startswith(f"tracer: lost the cluster at {address}: ")
    assert ended.stderr.count("\n") == 1
