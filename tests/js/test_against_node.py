"""`tracer.js` takes the turns that Node takes."""

import json
import shutil

import pytest

from tests.js import twin_programs as twins

ANSWERS = json.loads(twins.ANSWERS.read_text())
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="node is not on the path")


def assert_programs_agree(seeds, answers):
    for seed, answer in zip(seeds, answers, strict=True):
        python, _ = twins.Writer(seed).program()
        assert twins.run_python(python).split() == answer.split(), f"seed {seed}:\n{python}"


def assert_pool_agrees(answers):
    ours = dict(zip(twins.POOL_SETTINGS, twins.pool_in_python(), strict=True))
    assert ours == dict(zip(twins.POOL_SETTINGS, answers, strict=True))


def test_random_programs_give_nodes_recorded_answers():
    assert_programs_agree(twins.FIXED_SEEDS, ANSWERS["programs"])


@needs_node
def test_other_random_programs_agree_with_a_live_node():
    seeds = range(1000, 1400)
    answers = twins.run_node([twins.Writer(seed).program()[1] for seed in seeds])
    assert_programs_agree(seeds, answers)


def test_the_pool_gives_nodes_recorded_answer_in_every_setting():
    assert_pool_agrees(ANSWERS["pool"].split())


@needs_node
def test_the_pools_recorded_answers_are_those_of_a_live_node():
    assert twins.pool_in_node() == ANSWERS["pool"].split()
