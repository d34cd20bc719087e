"""`pytest --tracer` on suites that know nothing of tracer. Stock pytest says what should pass."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import tracer

SUITES = Path(__file__).parent / "suites"
PLUGINS = "-p", "asyncio", "-p", "anyio", "-o", "asyncio_default_fixture_loop_scope=function"


@pytest.fixture
def run(pytester, suite):
    """Runs a file of `suites/` as `test_it.py`."""

    def run(name, *arguments):
        (pytester.path / "test_it.py").write_bytes((SUITES / f"{name}.py").read_bytes())
        return suite(*PLUGINS, "-rA", *arguments)

    return run


def outcomes(result):
    kinds = "PASSED ", "FAILED ", "ERROR ", "SKIPPED ", "XFAIL ", "SUBFAILED"
    return sorted(line.partition(" - ")[0] for line in result.outlines if line.startswith(kinds))


def traces(result):
    commands = [line for line in result.outlines if line.startswith("tracer step ")]
    loaded = (tracer.load(shlex.split(command)[2]) for command in commands)
    return {trace.header.program.partition("::")[2]: trace for trace in loaded}


def values(trace, name):
    return [value for _, value in trace.history(name)]


@pytest.mark.parametrize(
    ("name", "arguments", "summary"),
    [
        (
            "everyday",
            "--asyncio-mode=auto -p time_machine",
            "19 tests traced, 1 with the findings above",
        ),
        ("runners", "-p hypothesispytest", "7 tests traced, 1 untraced on *, 1 untraced on *"),
        ("shared_loop", "--asyncio-mode=auto", "7 tests traced, ? of them live"),
    ],
)
def test_outcomes_are_those_of_stock_pytest(run, name, arguments, summary):
    stock = run(name, *arguments.split())
    assert stock.ret == 0
    for flag in "--tracer", "--tracer-save=saved":
        result = run(name, flag, *arguments.split())
        assert outcomes(result) == outcomes(stock)
        result.stdout.fnmatch_lines([summary])


@pytest.mark.parametrize("arguments", ["", "-p xdist -n 1"])
def test_a_hang_fails_with_its_cause_and_the_suite_goes_on(run, arguments):
    result = run("hangs", "--tracer", "-p", "hypothesispytest", *arguments.split())
    result.assert_outcomes(failed=11, errors=1, passed=3)
    saved = traces(result)
    assert {name: trace.findings[0].kind for name, trace in saved.items()} == {
        "test_function_loop": "deadlock",
        "test_module_loop": "deadlock",
        "test_poll": "busy-wait",
        "test_spin": "starvation",
        "test_beside_a_heartbeat": "limit",
        "test_swallows_cancellation": "deadlock",
        "test_anyio": "deadlock",
        "test_anyio_spin": "starvation",
        "test_hypothesis": "deadlock",
        "test_unittest": "deadlock",
        "test_in_set_up": "deadlock",
        "test_in_teardown": "deadlock",
    }
    assert all(values(saved[name], "mine") for name in saved if "_in_" not in name)
    assert 1 not in [trace.findings[0].line for trace in saved.values()]
    result.stderr.no_fnmatch_line("*one tick has run*")
    result.stdout.fnmatch_lines(["*deadlock: test_anyio waits for ever for *vent*"])
    result.stdout.no_fnmatch_line("*Error in the teardown that followed*")
    result.stdout.no_fnmatch_line("*with the findings above*")


def test_failures_are_pytests_own_and_their_traces_are_true(run, pytester):
    stock = run("failures", "--asyncio-mode=auto")
    result = run("failures", "--asyncio-mode=auto", "--tracer")
    assert outcomes(result) == outcomes(stock)

    def errors(result):
        return [line for line in result.outlines if line.startswith("E  ")]

    assert errors(result) == errors(stock)
    saved = traces(result)
    assert values(saved["test_oversold"], "left") == [1, 1]
    assert values(saved["test_set_up"], "port") == [0]
    assert values(saved["test_subtests"], "number") == [0, 1, 2]
    [drawn] = values(saved["test_random"], "drawn")
    result.stdout.fnmatch_lines([f"E * assert {drawn} < 0"])
    assert not values(saved["test_only_once"], "ticket")
    assert saved["test_only_once"].findings[0].message.endswith("assert 0 > 0")
    result.stdout.fnmatch_lines(["The test did not fail like this when run again*"])
    assert result.outlines.count("printed once") == 1
    assert (pytester.path / "log").read_text().split() == ["up", "passed", "down"] * 2


COUNTER = """
import asyncio, os, pytest

@pytest.mark.asyncio
async def test_count():
    count = int(os.environ["COUNT"])
    await asyncio.sleep(3600)
    assert count == 1
"""


def test_a_saved_good_run_is_compared_with_a_bad_one(pytester, suite, monkeypatch):
    pytester.makepyfile(COUNTER)
    monkeypatch.setenv("COUNT", "1")
    suite(*PLUGINS, "--tracer-save=my runs").assert_outcomes(passed=1)
    monkeypatch.setenv("COUNT", "2")
    result = suite(*PLUGINS, "--tracer-save=my runs")
    [command] = [shlex.split(line) for line in result.outlines if line.startswith("tracer diff ")]
    assert [values(tracer.load(path), "count") for path in command[2:]] == [[1], [2]]
    printed = subprocess.run([sys.executable, "-m", *command], capture_output=True, text=True)
    assert "count" in printed.stdout
    Path(command[3]).unlink()
    Path(command[3]).mkdir()
    result = suite(*PLUGINS, "--tracer-save=my runs")
    result.stdout.fnmatch_lines(["E * assert 2 == 1", "The trace could not be saved: *"])
    pytester.makefile("", taken="")
    suite("--tracer-save=taken").stderr.fnmatch_lines(["*cannot make the folder taken: *"])


def test_findings_are_listed_under_the_flag_and_fail_a_marked_test(pytester, suite):
    pytester.makepyfile(
        test_it="""
        import asyncio, pytest

        pytestmark = pytest.mark.asyncio

        async def lose():
            async def fail():
                raise KeyError
            asyncio.create_task(fail())
            await asyncio.sleep(1)

        @pytest.mark.parametrize("case", [1, 2])
        async def test_plain(case):
            await lose()

        @pytest.mark.tracer(allow=["never-awaited"])
        async def test_marked():
            await lose()

        @pytest.mark.tracer(allow=["lost-exception"], explore=True)
        async def test_allowed():
            await lose()

        @pytest.mark.xfail(strict=True)
        @pytest.mark.tracer
        async def test_known():
            await lose()

        @pytest.mark.tracer(allow=["deadlock"])
        async def test_stopped():
            await asyncio.Event().wait()

        @pytest.mark.parametrize(
            (), [pytest.param(marks=pytest.mark.tracer(allow=it)) for it in ("limit", ["lost"])]
        )
        async def test_misspelt():
            pass
        """
    )
    result = suite(*PLUGINS, "--tracer", "-p", "xdist", "-n", "1")
    result.assert_outcomes(passed=3, failed=2, xfailed=1, errors=2)
    assert sorted(traces(result)) == ["test_marked", "test_stopped"]
    result.stdout.fnmatch_lines(
        [
            'allow takes a list, such as [[]"lost-exception"]',
            "allow takes deadlock, *, not 'lost'",
            "test_it.py::test_plain[[]1] and 1 more",
            "test_it.py:7: lost-exception: *",
        ]
    )


def test_a_marked_test_is_traced_on_a_loop_that_an_unmarked_one_has_opened(pytester, suite):
    pytester.makepyfile(
        """
        import asyncio, time, pytest

        pytestmark = pytest.mark.asyncio(loop_scope="session")

        async def test_unmarked():
            began = time.time()
            await asyncio.sleep(0.05)
            assert time.time() - began >= 0.049

        @pytest.mark.tracer
        async def test_marked():
            await asyncio.sleep(3600)

        test_unmarked_again = test_unmarked
        """
    )
    suite(*PLUGINS).assert_outcomes(passed=3)


def test_a_plugin_that_repeats_tests_stays_in_charge(pytester, suite):
    pytester.makeconftest(
        """
        from _pytest.runner import runtestprotocol

        def pytest_runtest_protocol(item, nextitem):
            for _ in range(2):
                reports = runtestprotocol(item, log=False, nextitem=nextitem)
                if all(report.passed for report in reports):
                    break
            for report in reports:
                item.ihook.pytest_runtest_logreport(report=report)
            return True
        """
    )
    pytester.makepyfile(
        """
        import asyncio, itertools, pytest

        @pytest.mark.asyncio
        @pytest.mark.parametrize("tries", [itertools.count(-1), itertools.count(5)])
        async def test_flaky(tries):
            await asyncio.sleep(3600)
            number = next(tries)
            assert number == 0
        """
    )
    result = suite(*PLUGINS, "--tracer")
    result.assert_outcomes(passed=1, failed=1)
    assert [values(trace, "number") for trace in traces(result).values()] == [[6]]
