"""Packages from npm, where `NODE_PATH` names a `node_modules` folder that has them."""

import os
from pathlib import Path

import pytest

PRELUDE = """
const finished = [];
let running = 0, peak = 0;
async function job(name, turns) {
  peak = Math.max(peak, ++running);
  for (let turn = 0; turn < turns; turn++) await null;
  await new Promise(setImmediate);
  running--;
  finished.push(name);
  return name;
}
const specs = [["a", 9], ["b", 1], ["c", 4], ["d", 0]];
"""
USES = {
    "p-limit": """
        import pLimit from "p-limit";
        const limit = pLimit(2);
        console.log(await Promise.all(specs.map((spec) => limit(job, ...spec))));
    """,
    "p-queue": """
        import PQueue from "p-queue";
        const queue = new PQueue({ concurrency: 2, timeout: 60000 });
        specs.forEach((spec, priority) => queue.add(() => job(...spec), { priority }));
        await queue.onIdle();
    """,
    "async-mutex": """
        import { Semaphore } from "async-mutex";
        const slots = new Semaphore(2);
        await Promise.all(specs.map((spec) => slots.runExclusive(() => job(...spec))));
    """,
}


@pytest.fixture(autouse=True)
def packages(tmp_path):
    folder = Path(os.environ.get("NODE_PATH", "node_modules")).resolve()
    if not all((folder / name).is_dir() for name in USES):
        pytest.skip(f"NODE_PATH has no {', '.join(USES)}")
    (tmp_path / "node_modules").symlink_to(folder)


@pytest.mark.parametrize("name", USES)
def test_a_limiter_runs_as_on_node_and_the_programs_state_is_recorded(name, as_on_node):
    trace = as_on_node(f"{PRELUDE}{USES[name]}console.log(finished.join(), peak);", "main.mjs")
    assert [source.path for source in trace.header.sources] == ["main.mjs"]
    assert [value for _, value in trace.history("peak")] == [0, 1, 2]
    assert trace.output.endswith(f"{','.join(trace.history('finished')[-1][1])} 2\n")
    assert {"a", "b", "c", "d"} <= set(trace.task_names.values())


def test_a_librarys_timers_are_virtual(run):
    source = """
        import PQueue from "p-queue";
        const queue = new PQueue({ intervalCap: 1, interval: 60000 }), start = Date.now();
        for (const _ of [1, 2, 3]) queue.add(() => console.log(Date.now() - start));
    """
    assert run(source, "main.mjs").output == "0\n60000\n120000\n"


@pytest.mark.parametrize(
    "source",
    [
        'import p from "p-limit"; const limit = p(1);\nawait limit(async () => {\nawait limit(Date) })',
        'import { Mutex } from "async-mutex"; const m = new Mutex();\nawait m.acquire();\nawait m.acquire()',
    ],
)
def test_a_slot_that_waits_for_another_is_a_deadlock(source, run):
    (finding,) = run(source, "main.mjs").findings
    assert finding.kind == "deadlock"
    assert "at main.mjs:3 for a promise" in str(finding)
