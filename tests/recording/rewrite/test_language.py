"""Instrumenting changes nothing: CPython's tests of the language pass as they do without it."""

import importlib.util
import re
import subprocess
import sys
from pathlib import Path

import pytest

MODULES = [
    "test_grammar",
    "test_scope",
    "test_generators",
    "test_coroutines",
    "test_asyncgen",
    "test_patma",
    "test_named_expressions",
    "test_augassign",
    "test_with",
    "test_class",
    "test_super",
    "test_except_star",
    "test_exception_variations",
    "test_listcomps",
    "test_yield_from",
]
EXCEPTIONS = {
    "test_patma.TestTracing": "counts the line events of sys.settrace, and the hooks add some",
}

RUN_TESTS = """
import sys, unittest, importlib
module = importlib.import_module("suite")
for name in sys.argv[1:]:
    vars(module).pop(name)
result = unittest.TestResult()
unittest.defaultTestLoader.loadTestsFromModule(module).run(result)
print("RAN", result.testsRun)
for test, _ in result.errors + result.failures:
    print("FAILED", getattr(test, "test_case", test).id())
"""
TRACED = """
import sys, tracer
from tracer.trace.events import Line
trace = tracer.record(sys.argv[1], argv=sys.argv[2:])
assert any(type(event) is Line and event.file == 1 for event in trace.events)
print(trace.output)
"""


def outcome(*arguments):
    run = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=300)
    ran = re.findall(r"^RAN (\d+)", run.stdout, re.MULTILINE)
    assert ran, run.stdout + run.stderr
    return int(ran[0]), set(re.findall(r"^FAILED suite\.(\S+)", run.stdout, re.MULTILINE))


@pytest.mark.parametrize("module", MODULES)
def test_same_results_instrumented_and_plain(module, tmp_path):
    spec = importlib.util.find_spec("test") and importlib.util.find_spec(f"test.{module}")
    if spec is None:
        pytest.skip("this Python ships without its test package")
    (tmp_path / "suite.py").write_bytes(Path(spec.origin).read_bytes())
    runner = tmp_path / "run_suite.py"
    runner.write_text(RUN_TESTS)

    left_out = [name.partition(".")[2] for name in EXCEPTIONS if name.startswith(f"{module}.")]

    count, failures = outcome(runner, *left_out)

    assert count > len(failures)
    assert outcome("-c", TRACED, runner, *left_out) == (count, failures)
