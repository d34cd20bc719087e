"""`tracer.js` takes the turns that Node takes."""

import json
import random
import shutil
import subprocess
import sys

import pytest

import tracer
from tests.js import twin_programs as twins
from tracer.runner.session import Session

ROOT = twins.HERE.parent.parent
ANSWERS = json.loads(twins.ANSWERS.read_text())
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="node is not on the path")


def assert_programs_agree(kind, seeds, answers):
    for seed, answer in zip(seeds, answers, strict=True):
        python, _ = twins.WRITERS[kind](seed).program()
        assert twins.run_python(python).split() == answer.split(), f"seed {seed}:\n{python}"


def assert_pool_agrees(answers):
    ours = dict(zip(twins.POOL_SETTINGS, twins.pool_in_python(), strict=True))
    assert ours == dict(zip(twins.POOL_SETTINGS, answers, strict=True))


@pytest.mark.parametrize("kind", twins.WRITERS)
def test_random_programs_give_nodes_recorded_answers(kind):
    assert_programs_agree(kind, twins.FIXED_SEEDS[kind], ANSWERS[kind])


@needs_node
@pytest.mark.parametrize("kind", twins.WRITERS)
def test_other_random_programs_agree_with_a_live_node(kind):
    seeds = range(1000, 1200)
    answers = twins.run_node([twins.WRITERS[kind](seed).program()[1] for seed in seeds])
    assert_programs_agree(kind, seeds, answers)


SCRIPT_PRELUDE = """
from tracer.js import *
from tests.js.twin_programs import Thenable, fail, show
def log(*values): print(":".join(map(show, values)))
"""


@pytest.mark.parametrize("way", ["python", "recorded", "unrecorded"])
def test_loops_over_generators_take_the_same_turns_however_a_script_is_run(way, tmp_path):
    programs = (twins.GeneratorWriter(seed).program()[0] for seed in range(60))
    pairs = zip(programs, ANSWERS["generators"], strict=True)
    chosen = [(p, answer) for p, answer in pairs if "async for" in p and "item:" in answer][:6]
    assert len(chosen) == 6
    for number, (python, answer) in enumerate(chosen):
        (path := tmp_path / f"script{number}.py").write_text(SCRIPT_PRELUDE + python)
        if way == "python":
            command = [sys.executable, "-c", f"import runpy; runpy.run_path({str(path)!r})"]
            output = subprocess.run(command, capture_output=True, text=True, cwd=ROOT).stdout
        else:
            output = Session(path, record=way == "recorded").run().output
        assert output.split() == [word for word in answer.split() if "unhandled" not in word]


@needs_node
def test_timers_after_a_blocked_loop_run_in_nodes_order(tmp_path):
    """Each timer is set after a block of its own, and one last block makes all of them late."""
    plans = [
        [(draw.choice([0, 0, 40]), draw.choice([20, 30, 50, 90])) for _ in range(5)]
        for draw in map(random.Random, range(6))
    ]
    block = "const block = ms => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);"
    for number, plan in enumerate(plans):
        steps = [f"block({b}); later(log, {ms}, '{at}')" for at, (b, ms) in enumerate(plan)]
        body = "\n".join([*steps, "block(100)"])
        (path := tmp_path / f"script{number}.py").write_text(
            "import time\nfrom tracer.js import set_timeout as later\n"
            f"log, block = print, lambda ms: time.sleep(ms / 1000)\n{body}"
        )
        command = ["node", "-e", f"{block} const later = setTimeout, log = console.log;\n{body}"]
        # A busy machine can stretch one of Node's blocks, so it gets a few tries.
        answers = (subprocess.check_output(command, text=True) for _ in range(5))
        assert tracer.record(path).output in answers, plan


def test_the_pool_gives_nodes_recorded_answer_in_every_setting():
    assert_pool_agrees(ANSWERS["pool"].split())


@needs_node
def test_the_pools_recorded_answers_are_those_of_a_live_node():
    assert twins.pool_in_node() == ANSWERS["pool"].split()
