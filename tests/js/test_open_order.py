"""Node does not fix the order of a zero timer and an immediate, so a search tries both."""

import shutil
import subprocess

import pytest

import tracer
from tracer.exploration.plugin import following
from tracer.runner.session import Session

PRELUDE = "from tracer.js import *\nlog = print\n"
BOTH = "set_timeout(lambda: log('t'), 0), set_immediate(lambda: log('i'))"
PROGRAMS = {
    BOTH: {"it", "ti"},
    f"set_immediate(lambda: ({BOTH}))": {"it", "ti"},
    f"set_timeout(lambda: ({BOTH}), 5)": {"it"},
    "set_timeout(lambda: log('t'), 30), set_immediate(lambda: log('i'))": {"it"},
    f"{BOTH}, set_immediate(lambda: set_immediate(lambda: log('j')))": {"ijt", "itj", "tij"},
}
BLOCK = "const block = ms => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);"


@pytest.fixture
def script(tmp_path):
    def write(source):
        (path := tmp_path / "race.py").write_text(PRELUDE + source)
        return path

    return write


@pytest.mark.parametrize(("source", "orders"), PROGRAMS.items())
def test_a_search_tries_each_order_once(script, source, orders):
    result = tracer.explore(script(source))
    assert {"".join(output.split()) for output in result.outputs} == orders
    assert (result.exhausted, result.runs) == (True, len(orders))


@pytest.mark.skipif(not shutil.which("node"), reason="node is not on the path")
@pytest.mark.parametrize("source", [*PROGRAMS][:3])
def test_a_slow_node_lets_the_timer_win_just_where_a_search_does(source):
    javascript = (
        source.replace("lambda:", "() =>").replace("set_t", "setT").replace("set_i", "setI")
    )
    slow = javascript.replace("log('i'))", "log('i')), block(3)")
    command = ["node", "-e", f"{BLOCK} const log = console.log; {slow}"]
    assert "".join(subprocess.check_output(command, text=True).split()) == max(PROGRAMS[source])


def test_races_combine_with_the_orders_of_other_timers(script):
    later = "set_timeout(lambda: log('a'), 100), set_timeout(lambda: log('b'), 120)"
    capitals = BOTH.replace("'t'", "'T'").replace("'i'", "'I'")
    again = f"set_timeout(lambda: set_immediate(lambda: ({capitals})), 5000)"
    result = tracer.explore(script(f"{BOTH}\n{later}\n{again}"))
    expected = {a + b + c for a in ("it", "ti") for b in ("ab", "ba") for c in ("IT", "TI")}
    assert {"".join(output.split()) for output in result.outputs} == expected
    assert (result.exhausted, result.runs) == (True, 8)


def test_a_failure_that_needs_the_timer_first_is_told_and_replays(script):
    path = script("""config = {}
set_immediate(lambda: config.update(port=80))
set_timeout(lambda: print(config["port"]), 0)
""")
    result = tracer.explore(path)
    assert result.failure.header.schedule == "t0.L5.turn-1ms"
    assert "sets a zero timer, which fires before an immediate" in str(result)
    replayed = Session(path).run(following(result.failure.header.schedule))
    assert replayed.findings == result.failure.findings
    assert tracer.record(path).output == "80\n"
