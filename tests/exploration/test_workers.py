import os
from pathlib import Path

import pytest

import tracer
from tracer.exploration import workers

PROGRAMS = Path(__file__).parent.parent / "programs"
SEARCHES = [
    (PROGRAMS / "races/endpoint_switch_bug.py", None, 1000),
    ("pool_timers", {"delays": (5, 6, 7, 8, 9, 10, 11, 12)}, 60),
]
WHERE = """
import asyncio, os
async def main():
    await asyncio.gather(asyncio.sleep(1), asyncio.sleep(2), asyncio.sleep(3))
    print(os.getpid())
asyncio.run(main())
"""


@pytest.fixture
def at_once(monkeypatch):
    monkeypatch.setattr(workers, "WORTH_STARTING", 0)


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 2}
    with distributed.LocalCluster(n_workers=2, **options) as local:
        yield local.scheduler_address


@pytest.fixture(params=["jobs", "cluster"])
def spread(request):
    is_local = request.param == "jobs"
    return {"jobs": 3} if is_local else {"cluster": request.getfixturevalue("cluster")}


def verdict(program, params, runs, **options):
    result = tracer.explore(program, params, runs=runs, **options)
    return str(result), result.sampled, list(result.outputs.items())


def processes_used(folder, **options):
    (folder / "where.py").write_text(WHERE)
    return {int(output) for output in tracer.explore(folder / "where.py", **options).outputs}


@pytest.mark.parametrize("search", SEARCHES, ids=["failing", "sampled"])
def test_the_result_does_not_depend_on_the_workers(search, spread, at_once):
    assert verdict(*search, **spread) == verdict(*search)


def test_the_runs_go_to_the_workers(tmp_path, spread, at_once):
    assert processes_used(tmp_path, **spread) - {os.getpid()}


def test_a_small_search_starts_no_worker(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "WORTH_STARTING", 3600)
    assert processes_used(tmp_path, jobs=2) == {os.getpid()}


def test_a_worker_that_dies_is_reported(tmp_path, at_once):
    dying = WHERE.replace(
        "print(os.getpid())", f"os.getpid() == {os.getpid()} or os.kill(os.getpid(), 9)"
    )
    (tmp_path / "dying.py").write_text(dying)
    with pytest.raises(tracer.TracerError, match="a worker of the search died"):
        tracer.explore(tmp_path / "dying.py", jobs=2)
