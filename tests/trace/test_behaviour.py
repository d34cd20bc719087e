import pytest

from tracer.runner.program import example_names, find_program
from tracer.trace.behaviour import first_difference
from tracer.trace.masking import masked

PARTS = [
    "import asyncio\n",
    "from collections import deque\n",
    "STEP = 1\n",
    "log = []\n",
    "seen = {'all': set()}\n",
    "class Account:\n    fee = 0\n    rate = 2\n",
    """
async def add(name, lock, account):
    async with lock:
        await asyncio.sleep(STEP)
        account.total = STEP
        log.append(name)
        seen['all'].add(name)
""",
    """
async def main():
    lock, account = asyncio.Lock(), Account()
    await asyncio.gather(add('a', lock, account), add('b', lock, account))
    print(*deque(log))
    await lock.acquire()
    await lock.acquire()
""",
]
START = "asyncio.run(main())\n"
PROGRAM = "".join(PARTS) + START


@pytest.mark.parametrize(
    "moved",
    [
        "# A comment\n\n\n" + PROGRAM,
        "".join(reversed(PARTS)) + START,
        PROGRAM.replace("log.append(name)", "log.append(\nname)  # trace: notes {name}"),
        PROGRAM.replace("    fee = 0\n    rate = 2", "    rate = 2\n    fee = 0"),
        "import os\ndef unused(): pass\n" + PROGRAM,
    ],
    ids=["comment", "reordered", "wording", "class-body", "unused-definitions"],
)
def test_layout_is_not_behaviour(record, moved):
    trace = record(PROGRAM)
    assert [finding.kind for finding in trace.findings] == ["deadlock"]
    assert first_difference(trace, record(moved)) is None


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("total = STEP", "total = True"),
        ("total = STEP", "total = 1.0"),
        ("sleep(STEP)", "sleep(2)"),
        ("log = []", "log = ['']"),
        ("print(*", "print('!', *"),
        ("add('b', lock, account)", "add('b', lock, Account())"),
        ("        log.append(name)\n", "        log.append(name); await asyncio.sleep(0)\n"),
        ("    await lock.acquire()\n", ""),
    ],
)
def test_any_change_in_behaviour_counts(record, old, new):
    assert first_difference(record(PROGRAM), record(PROGRAM.replace(old, new, 1)))


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("x = 1", "x = True"),
        ("x = 1\nx = 3", "x = 2\nx = 3"),
        ("x = []; y = x", "x = []; y = []"),
        ("x = {'since': 1}", "x = {'since': 2}"),
        ("print('line 1')", "print('line 2')"),
        ("f = min", "f = max"),
        ("raise SystemExit(1)", "raise SystemExit(2)"),
    ],
)
def test_small_programs_differ(record, a, b):
    assert first_difference(record(a), record(b))


@pytest.mark.parametrize("name", example_names())
def test_an_example_is_the_same_under_many_more_definitions(record, name):
    """They move every line and every object's number, and where a spin is stopped."""
    source = find_program(name).text
    for count in (1, 7, 50):
        unused = "".join(f"def unused_{n}(): pass\n" for n in range(count))
        assert first_difference(record(source), record(unused + source)) is None


def test_secrets_may_change_and_move(record):
    lines = ["PASSWORD = '%s-1'\n", "API_KEY = '%s-2'\n"]
    use = "print(PASSWORD, API_KEY)"
    a = masked(record("".join(lines) % ("zq7Xw", "zq7Xw") + use))
    b = masked(record("".join(reversed(lines)) % ("Lm4Vb", "Lm4Vb") + use))
    assert a.output != b.output
    assert first_difference(a, b) is None
