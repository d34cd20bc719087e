"""A program gets the same clock, output and findings whatever it calls its own things."""

import ast
import asyncio
import collections
import random
import re
from pathlib import Path

import pytest

from tests.findings import test_circles, test_correct_programs, test_faulty_programs
from tests.findings import test_forgotten_getters as getters
from tests.findings import test_spin as spins
from tests.findings import test_swallowed_cancels as cancels
from tests.findings.samples import samples, whole
from tests.loop import test_spin as polls
from tracer.findings.spins import watcher
from tracer.recording.limits import Limits
from tracer.runner.session import Session

TELLING_NAMES = """
    print info debug warning error append add extend pop get read count cycle repeat sleep wait
    is_set is_alive is_running is_closed done time now len min next open input getattr self
    release cancel submit reject serve_forever create_task run gather call_soon get_name Empty
""".split()  # noqa: SIM905
"""Names that mean something in Python or a library."""
_LIBRARY = (list, dict, set, str, collections.deque, Exception, asyncio, asyncio.BaseEventLoop)
_LIBRARY_ATTRIBUTES = {
    name for each in (*_LIBRARY, *vars(asyncio).values()) for name in dir(each)
} | {"tell"}
_FIELDS = {
    ast.Name: "id",
    ast.Attribute: "attr",
    ast.arg: "arg",
    ast.keyword: "arg",
    **dict.fromkeys(
        (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.ExceptHandler, ast.MatchAs),
        "name",
    ),
}
_IN_REAL_TIME = re.compile(
    "thread|socket|server|signal|executor|subprocess|sqlite|httpx|aiohttp|import requests|redis",
    re.IGNORECASE,
)

TEMPTATIONS = samples("""
# a tally that is handed to a function
def info(n):
    pass
async def main():
    timer, spins = create_task(sleep(1)), 0
    while not timer.done():
        spins += 1
        info(spins)
        await sleep(0)

# stamped work that a method takes
class Stack:
    left = 1500
    def pop(self):
        self.left -= 1
async def main():
    stack = Stack()
    while stack.left:
        stack.pop()
        stamp = time.monotonic()

# a spin on an attribute
class Job:
    time, open = 0, True
async def main(job=Job()):
    while job.open and not job.time:
        pass

# a deadlock beside a method of the program's own
class Order:
    def cancel(self):
        pass
async def beat():
    order = Order()
    while True:
        await sleep(1)
        order.cancel()
async def main():
    lock, task = Lock(), create_task(beat())
    await lock.acquire()
    await lock.acquire()

# work over a range whose end is an attribute
class Batch:
    count = 5
async def send(batch):
    for _ in range(batch.count):
        await sleep(1)
async def main():
    task = create_task(send(Batch()))
    await sleep(1.5)

# a future that the program's own function makes
from concurrent.futures import Future
def submit():
    return Future()
async def main():
    submit().set_exception(OSError())
""")


def _programs():
    root = Path(__file__).parents[1] / "programs"
    yield from ((path.stem, path.read_text()) for path in sorted(root.glob("*/*.py")))
    for group in (
        test_correct_programs.PROGRAMS,
        test_faulty_programs.PROGRAMS,
        test_circles.ENDLESS,
        test_circles.FINITE,
        *(cancels.FAULTY, cancels.CORRECT, getters.FAULTY, getters.CORRECT),
    ):
        yield from ((name, whole(source)) for name, source in group.items())
    for group in (spins.STARVATION, spins.BUSY_WAIT):
        yield from ((name, spins.HEAD + spins.dedent(source)) for name, source in group.items())
    for name, body in (polls.POLLS | polls.TALLIES | polls.WORK).items():
        yield name, polls.program(body)


PROGRAMS = {name: source for name, source in _programs() if not _IN_REAL_TIME.search(source)}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    """Some of the programs write files."""
    monkeypatch.chdir(tmp_path)


def identifiers(tree):
    for node in ast.walk(tree):
        if name := getattr(node, _FIELDS.get(type(node), ""), None):
            yield node, name


def own_names(tree, also=()):
    """Those that the program binds, less any that it may share with a library."""
    bound, shared = set(), set()
    functions = {node.name for node, _ in identifiers(tree) if hasattr(node, "body")}
    for node, name in identifiers(tree):
        if not isinstance(node, ast.keyword) and type(getattr(node, "ctx", None)) is not ast.Load:
            bound.add(name)
        if name.startswith("__") or (type(node) is ast.Attribute and name in _LIBRARY_ATTRIBUTES):
            shared.add(name)
    for node in ast.walk(tree):
        if isinstance(node, ast.alias):
            shared.add(node.asname or node.name)
        elif isinstance(node, ast.MatchClass):
            shared.update(node.kwd_attrs)
        elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__slots__":
            shared.update(ast.literal_eval(node.value))
        elif isinstance(node, ast.Call):
            if getattr(node.func, "id", None) not in functions:
                shared.update(each.arg for each in node.keywords)
            if getattr(node.func, "id", None) in vars(asyncio).keys() - functions:
                shared.add(node.func.id)
    return sorted(bound - shared | set(also))


def renamed(source, new_names):
    tree = ast.parse(source)
    for node, name in identifiers(tree):
        setattr(node, _FIELDS[type(node)], new_names.get(name, name))
    for node in ast.walk(tree):
        if isinstance(node, ast.Global | ast.Nonlocal):
            node.names = [new_names.get(name, name) for name in node.names]
    return ast.unparse(tree)


def outcome(script, source, names, recorded):
    """All that a run gives, with these names blanked out."""
    trace = Session(script(source), record=recorded, limits=Limits(steps=12_000)).run()
    state = trace.state_at(-1)
    text = "\n".join([trace.output, *map(str, trace.findings)])
    words = ["_" if word in names else word for word in re.findall(r"\w+", text)]
    return state.nanoseconds, state.tick, [finding.kind for finding in trace.findings], words


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(watcher, "_LONG_RUN", 0)


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_does_the_same_under_telling_names(script, name):
    chance, source = random.Random(name), PROGRAMS[name]
    old = own_names(ast.parse(source))
    taken = set(re.findall(r"\w+", source))
    free = [each for each in TELLING_NAMES if each not in taken]
    free += [f"name{number}" for number in range(len(old) - len(free))]
    new = dict(zip(old, chance.sample(free, len(old)), strict=True))
    names, recorded = {*old, *new.values()}, chance.random() < 0.7
    before, after = (outcome(script, renamed(source, each), names, recorded) for each in ({}, new))
    assert after == before


@pytest.mark.parametrize("method", ["wait", "is_set", "done", "append", "info", "time"])
def test_a_method_may_share_its_name_with_a_librarys(script, method):
    source = whole("""
        import logging
        class Meter:
            level = 0
            def METHOD(self):
                self.level += 1
                return self.level > 9
        async def beat(stop, task, log):
            while not (stop.is_set() or task.done()):
                with contextlib.suppress(TimeoutError):
                    await wait_for(stop.wait(), 1)
                log.info("beat")
        async def fill(meter, rows):
            while len(rows) < 9:
                rows.append(meter.METHOD())
                await sleep(1)
        async def main():
            filling = create_task(fill(Meter(), []))
            beating = create_task(beat(Event(), filling, logging.getLogger("beat")))
            await sleep(2.5)
    """)
    trace = Session(script(source.replace("METHOD", method))).run()
    assert [(each.kind, each.line) for each in trace.findings] == [("abandoned-task", 16)]


@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.parametrize("name", TEMPTATIONS)
def test_a_program_does_the_same_without_its_telling_names(script, name, recorded):
    source = whole(TEMPTATIONS[name])
    members = re.findall(r"def (cancel|pop)|^    (time|count)\b", source, re.MULTILINE)
    old = own_names(ast.parse(source), filter(None, sum(members, ())))
    new = {each: f"name{number}" for number, each in enumerate(old)}
    names = {*old, *new.values()}
    before, after = (outcome(script, renamed(source, each), names, recorded) for each in ({}, new))
    assert after == before
