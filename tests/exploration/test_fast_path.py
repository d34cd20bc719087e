"""The fast path must pass no run that a session fails, and tell a search the same of the rest."""

import importlib
import pkgutil
from functools import partial
from pathlib import Path

import pytest

import tracer.findings
from tests.findings import test_faulty_programs, test_forgotten_getters, test_swallowed_cancels
from tests.findings import test_wrong_loop as wrong_loop
from tests.findings.samples import whole
from tracer.exploration.fast_path import fast_path_for
from tracer.exploration.plugin import in_sessions
from tracer.exploration.timer_log import TimerLogger
from tracer.exploration.timings import AS_WRITTEN, Sampled
from tracer.exploration.trials import Runner
from tracer.findings.detector import Detector
from tracer.loop.conditions import Conditions
from tracer.recording.limits import Limits
from tracer.runner.program import find_program
from tracer.runner.session import Session

PROGRAMS = Path(__file__).parent.parent / "programs"
RACES = sorted([*PROGRAMS.glob("races/*.py"), *PROGRAMS.glob("everyday_races/*.py")])


def fast_path(path):
    return fast_path_for(find_program(path), {}, Limits(), Conditions())


def test_every_faulty_program_is_left_to_a_session(script, recwarn, capfd):
    faulty = test_faulty_programs.PROGRAMS | test_forgotten_getters.FAULTY
    faulty |= test_swallowed_cancels.FAULTY | wrong_loop.FAULTY
    tried = 0
    for name, source in faulty.items():
        if fast := fast_path(script(whole(source).replace(" sys,", ""))):
            tried += 1
            assert fast(TimerLogger(AS_WRITTEN)) is None, name
            assert not any(each.category is RuntimeWarning for each in recwarn), name
    assert tried > 40
    assert capfd.readouterr() == ("", "")


def test_the_fast_path_has_been_told_of_every_detector():
    """For a new one, make the fast path give up on the runs in which it could find something."""
    for module in pkgutil.iter_modules(tracer.findings.__path__, "tracer.findings."):
        importlib.import_module(module.name)
    after_a_normal_end = {
        "AbandonedTasks",
        "BlockingCalls",
        "ForgottenGetters",
        "LostExceptions",
        "NeverAwaited",
        "SwallowedCancels",
        "WrongLoop",
    }
    finders = {
        kind.__name__
        for kind in Detector.__subclasses__()
        if {"tasks_left", "program_ended", "run_ended", "loop_started"} & vars(kind).keys()
    }
    of_threads_or_javascript = {"LostThreadExceptions", "UnhandledRejections"}
    assert finders - of_threads_or_javascript <= after_a_normal_end


@pytest.mark.parametrize("path", RACES, ids=lambda path: path.stem)
def test_it_agrees_with_a_session_under_random_timings(path):
    if not (fast := fast_path(path)):
        assert "Queue" in path.read_text()
        return
    session = partial(Session, find_program(path), record=False)
    full = Runner(in_sessions(lambda plugin, _: session().run(plugin)))
    for number in range(15):
        trial = full(Sampled(0, number, 10, 0, 0))
        logger = TimerLogger(Sampled(0, number, 10, 0, 0))
        if (output := fast(logger)) is not None:
            assert (trial.findings, trial.output, trial.log) == ((), output, logger.log)
        assert output is not None or not path.stem.endswith("_fixed")


@pytest.mark.parametrize(
    "late",
    ["await asyncio.to_thread(int)", "await asyncio.create_subprocess_shell('touch made')"],
)
def test_it_gives_up_before_it_reaches_outside(script, late, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = script(f"import asyncio\nasync def main():\n    {late}\nasyncio.run(main())")
    assert fast_path(path)(TimerLogger(AS_WRITTEN)) is None
    assert not Path("made").exists()


@pytest.mark.parametrize(
    "line", ["import atexit", "from os import _exit", "open('x')", "import heapq"]
)
def test_a_script_that_needs_a_process_of_its_own_has_no_fast_path(script, line):
    path = script(f"import asyncio\n{line}")
    path.with_name("heapq.py").touch()
    assert fast_path(path) is None


def test_each_run_draws_the_same_random_numbers(script):
    path = script("""
        import asyncio, random
        async def main():
            await asyncio.gather(*map(asyncio.sleep, (1, 2, 3)))
            print(random.random())
        asyncio.run(main())
    """)
    assert tracer.explore(path).outputs == {tracer.record(path).output: 6}
