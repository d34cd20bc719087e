"""The first test to read when a new Python breaks the loop."""

import ast
import asyncio
import sys
from functools import reduce
from pathlib import Path

import pytest

import tracer.loop

FOLDER = Path(tracer.loop.__file__).parent
# The module is read and not imported, since a moved name would make the import fail.
SOURCE = ast.parse((FOLDER / "asyncio_internals.py").read_text())
[ATTRIBUTES] = [
    ast.literal_eval(node.value)
    for node in SOURCE.body
    if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "ATTRIBUTES"
]
ADVICE = f"Python {sys.version.split()[0]} has moved these. See tracer/loop/asyncio_internals.py"


@pytest.fixture(scope="module")
def owners():
    async def make():
        loop = asyncio.get_running_loop()
        made = {
            "SelectorEventLoop": loop,
            "TimerHandle": loop.call_later(9, print),
            "Task": asyncio.current_task(),
            "gather": asyncio.gather(loop.create_future()),
            "Timeout": asyncio.timeout(1),
            "Barrier": asyncio.Barrier(1),
        }
        return {
            name: made.get(name) or sys.modules.get(name) or getattr(asyncio, name)()
            for name in ATTRIBUTES
        }

    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        return runner.run(make())


def for_this_python(statements):
    for node in statements:
        if isinstance(node, ast.If):
            yield from node.body if eval(ast.unparse(node.test)) else node.orelse
        else:
            yield node


def test_this_python_has_each_private_function():
    paths = {
        ast.unparse(node).removeprefix("_asyncio.")
        for statement in for_this_python(SOURCE.body)
        for node in ast.walk(statement)
        if isinstance(node, ast.Attribute) and ast.unparse(node).startswith("_asyncio.")
    }
    assert "futures._set_result_unless_cancelled" in paths
    found = {
        p: reduce(lambda at, name: getattr(at, name, ...), p.split("."), asyncio) for p in paths
    }
    assert not [f"asyncio.{path}" for path in paths if found[path] is ...], ADVICE


def test_this_python_has_each_private_attribute(owners):
    listed = [(owner, name) for owner, names in ATTRIBUTES.items() for name in names.split()]
    assert not [f"{o}.{name}" for o, name in listed if not hasattr(owners[o], name)], ADVICE


def test_the_list_has_every_private_attribute_that_the_loop_uses(owners):
    used = {
        node.attr if isinstance(node, ast.Attribute) else node.name
        for name in ("event_loop", "selector_loop", "handles", "tasks")
        for node in ast.walk(ast.parse((FOLDER / f"{name}.py").read_text()))
        if isinstance(node, ast.Attribute | ast.FunctionDef)
    }
    kinds = ("SelectorEventLoop", "TimerHandle", "Task")
    asyncios = {name for kind in kinds for name in dir(owners[kind]) if not name.endswith("__")}
    listed = {name for kind in kinds for name in ATTRIBUTES[kind].split()}
    assert {name for name in used & asyncios if name.startswith("_")} - listed == set()
