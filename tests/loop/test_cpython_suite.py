"""CPython's own tests of asyncio, with our loop under them."""

import asyncio
import importlib
import unittest

import pytest

import tracer
from tracer.loop.event_loop import EventLoop

MODULES = ["locks", "queues", "taskgroups", "timeouts", "waitfor", "futures2"]


def on_our_loop(case, loops):
    class OnOurLoop(case):
        def _setupAsyncioRunner(self):
            # A class may bring a factory of its own, for the sake of eager tasks.
            def factory():
                loop = tracer.new_event_loop()
                if "Eager" in case.__name__:
                    loop.set_task_factory(asyncio.eager_task_factory)
                return loop

            self._asyncioRunner = asyncio.Runner(debug=True, loop_factory=factory)

        async def asyncSetUp(self):
            loops.append(type(asyncio.get_running_loop()))
            await super().asyncSetUp()

    return OnOurLoop


@pytest.mark.parametrize("name", MODULES)
def test_cpython_module_passes(name):
    pytest.importorskip("test.test_asyncio", reason="this Python ships without its own tests")
    module = importlib.import_module(f"test.test_asyncio.test_{name}")
    loops, suite, result = [], unittest.TestSuite(), unittest.TestResult()
    for case in vars(module).values():
        if isinstance(case, type) and issubclass(case, unittest.IsolatedAsyncioTestCase):
            suite.addTests(
                unittest.defaultTestLoader.loadTestsFromTestCase(on_our_loop(case, loops))
            )
    expected = suite.countTestCases()
    suite.run(result)
    problems = [f"{test}\n{text}" for test, text in result.errors + result.failures]
    assert not problems, "\n".join(problems)
    assert loops == [EventLoop] * (expected - len(result.skipped))
    assert loops
