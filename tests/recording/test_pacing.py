"""Work is counted exactly, and garbage goes at the same points whether or not a run is recorded."""

import random
from textwrap import indent

import pytest

from tracer.findings.spins import watcher
from tracer.runner.session import Session

HEAD = """\
import weakref

class Node:
    pass

def litter():
    node = Node()
    node.itself = node
    weakref.finalize(node, lambda: print(turns)).atexit = False

turns = 0
litter()
"""


def loops(chance, depth=0):
    """Random nested loops, which count their own turns."""
    size, name = chance.choice([0, 3, 8] if depth else [100, 300]), f"n{depth}"
    body = ["turns += 1", chance.choice(["pass", "pass", "litter()", f"text = 'x' * {name} * 999"])]
    if chance.random() < 0.3:
        body.append(f"if {name} % 3: continue")
    if depth < 2 and chance.random() < 0.8:
        body.append(loops(chance, depth + 1))
    if chance.random() < 0.3:
        body.append(
            f"turns += len([k for k in range({chance.choice([2, 300]) if not depth else 1})])"
        )
    head = chance.choice(
        [
            f"for {name} in range({size}):",
            f"for {name} in [1] * {size}:",
            f"{name} = 0\nwhile ({name} := {name} + 1) <= {size}:",
        ]
    )
    return head + "\n" + indent("\n".join(body), "    ")


@pytest.mark.parametrize("seed", range(12))
def test_random_loops_are_counted_and_collected_alike(script, seed):
    chance = random.Random(seed)
    path = script(HEAD + "\n".join(loops(chance) for _ in range(3)) + "\nprint('total', turns)")
    outputs = []
    for record in (True, False):
        session = Session(path, record=record)
        ends, total = session.run().output.split("total")
        assert session.view.work == int(total.split()[0])
        outputs.append(ends)
    assert outputs[0] == outputs[1]


def test_the_objects_that_a_check_makes_bring_on_no_collection(script):
    session, made = Session(script(HEAD + "for turns in range(990): last = abs(turns)")), []
    session.journal.watchers.append(lambda: made.append([[] for _ in range(40_000)]))
    session.journal.watchers.append(lambda: made.append(session.trace().output))
    session.run()
    assert made[-1] == ""


def test_a_loop_that_calls_nothing_collects_too(script):
    path = script(HEAD + "for turns in range(40_000): pass")
    assert [Session(path, record=each).run().output for each in (True, False)] == ["15999\n"] * 2


@pytest.mark.parametrize("spin", ["pass", "abs(n)", "time.sleep(1)"])
@pytest.mark.parametrize("turns", [30_000, 47_000, 400_000])
def test_a_spin_after_long_work_is_found_with_few_steps(script, monkeypatch, turns, spin):
    monkeypatch.setattr(watcher, "_LONG_RUN", 5000)
    monkeypatch.setattr(watcher, "PATIENCE", 5000)
    source = f"import time\nn = 0\nwhile n < {turns}: n += 1\nwhile n: {spin}"
    found = Session(script(source), record=False).run()
    monkeypatch.setattr(watcher._Watcher, "reads_turns", property(bool, lambda *_: None))
    every_turn = Session(script(source), record=False).run()
    assert [(f.kind, f.line) for f in found.findings] == [
        (f.kind, f.line) for f in every_turn.findings
    ]
    assert len(found.findings) == 1
    assert len(found) + found.header.dropped < 100_000
