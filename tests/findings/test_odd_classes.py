"""A class need not have a `__module__`: one that `eval` makes has none, and it can be anything."""

import pytest

from tests.findings.samples import BOTH_WAYS, assert_marked_finding, assert_no_finding

CLASSES = pytest.mark.parametrize(
    "odd",
    [
        """Odd = eval("type('Odd', (), {})", {})\n""",
        """Odd = type("Odd", (), {"__module__": None})\n""",
    ],
    ids=["missing", "none"],
)

LOCKS = """
import anyio
async def work(lock):
    odd = await create_task(sleep(0, Odd()))
    async with lock:
        await sleep(1)
async def main():
    lock = anyio.Lock()
    await gather(work(lock), work(lock))
"""
POLLS = """
class Box(Odd):
    is_set = False
async def later(box):
    await sleep(1)
    box.is_set = True
async def main():
    odd, box = Odd(), Box()
    task = create_task(later(box))
    while odd and not box.is_set:
        await sleep(0)
"""
HANGS = """
async def main():
    odd = await sleep(0, Odd())
    await Event().wait()  # deadlock: main
"""


@BOTH_WAYS
@CLASSES
@pytest.mark.parametrize("program", [LOCKS, POLLS], ids=["locks", "polls"])
def test_a_correct_program_has_no_finding(script, odd, program, recorded):
    assert_no_finding(script, odd + program, recorded, steps=None)


@BOTH_WAYS
@CLASSES
def test_a_hang_is_still_found(script, odd, recorded):
    assert_marked_finding(script, odd + HANGS, recorded)
