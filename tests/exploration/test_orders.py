"""The claim to have tried every order, against brute force over every duration.

The programs sleep for a few nanoseconds, the clock's unit, so brute force can try them all.
"""

import asyncio
from collections import defaultdict
from pathlib import Path

from hypothesis import example, given, settings
from hypothesis import strategies as st

import tracer
from tracer.runner.program import Program

SOURCE = """
import asyncio

lock = asyncio.Lock()

async def act(name, steps):
    for kind, written, patience in steps:
        try:
            async with asyncio.timeout(patience and patience * 1e-9):
                if kind == "locked":
                    async with lock:
                        await sleep(written * 1e-9)
                else:
                    await sleep(written * 1e-9)
        except TimeoutError:
            note(name + " gives up")
            return
        note(name)
        # A second turn, so that timers that fire together show as such.
        await asyncio.sleep(0)
        print(name)

async def main():
    await asyncio.gather(*(act(name, steps) for name, steps in zip("abc", TASKS)))
"""

steps = st.tuples(
    st.sampled_from(["plain", "plain", "locked"]), st.integers(1, 3), st.none() | st.integers(1, 6)
)
programs = st.lists(st.lists(steps, min_size=1, max_size=2), min_size=2, max_size=3).filter(
    lambda tasks: sum(map(len, tasks)) <= 4
)


def explored(tasks, slack, ties):
    text = f"{SOURCE}\nTASKS = {tasks}\nsleep, note = asyncio.sleep, print\nasyncio.run(main())\n"
    program = Program("made.py", Path("made/made.py").absolute(), text)
    return tracer.explore(program, slack=slack, ties=ties)


def brute_force(tasks, slack):
    """Each output that some durations give, and whether any gives it with no two notes at once."""
    code, outputs, choices = compile(SOURCE, "made.py", "exec"), defaultdict(bool), []
    while True:
        lines, instants, limits = run_with(code, tasks, slack, choices)
        outputs["".join(f"{line}\n" for line in lines)] |= len(set(instants)) == len(instants)
        while choices and choices[-1] == limits[len(choices) - 1]:
            choices.pop()
        if not choices:
            return outputs
        choices[-1] += 1


def run_with(code, tasks, slack, choices):
    lines, instants, limits = [], [], []

    def sleep(seconds):
        written = round(seconds * 1e9)
        if len(limits) == len(choices):
            choices.append(written)
        limits.append(written * slack)
        return asyncio.sleep(choices[len(limits) - 1] * 1e-9)

    def note(line):
        lines.append(line)
        instants.append(asyncio.get_running_loop().time())

    program = {"TASKS": tasks, "sleep": sleep, "note": note, "print": lines.append}
    exec(code, program)
    with asyncio.Runner(loop_factory=tracer.new_event_loop) as runner:
        runner.run(program["main"]())
    return lines, instants, limits


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(programs, st.integers(2, 3))
@example([[("plain", 1, None), ("plain", 1, None)], [("plain", 3, None), ("plain", 1, None)]], 3)
@example([[("locked", 2, 5)], [("locked", 1, 5)], [("locked", 1, 3)]], 3)
def test_an_exhausted_search_has_seen_what_brute_force_sees(tasks, slack):
    possible = brute_force(tasks, slack)

    with_ties = explored(tasks, slack, ties=True)
    assert with_ties.exhausted
    assert set(with_ties.outputs) == set(possible)

    plain = explored(tasks, slack, ties=False)
    assert plain.exhausted
    assert {output for output, is_apart in possible.items() if is_apart} <= set(plain.outputs)
    assert set(plain.outputs) <= set(possible)


def test_each_order_is_run_once():
    result = explored([[("plain", written, None)] for written in (100, 110, 120)], 10, ties=False)
    assert (result.runs, len(result.outputs)) == (6, 6)
    # Three things can come in 13 ways if some may come together.
    assert explored([[("plain", n, None)] for n in (100, 110, 120)], 10, ties=True).runs == 13


def test_an_early_choice_rules_out_a_later_one():
    # b can overtake a's second sleep, but its own second one then ends at 60 or later.
    a, b = [("plain", 10, None), ("plain", 11, None)], [("plain", 30, None), ("plain", 30, None)]
    orders = {"".join(output.split()[::2]) for output in explored([a, b], 2, ties=False).outputs}
    assert orders == {"aabb", "abab"}


def test_a_timer_that_is_cancelled_as_soon_as_it_is_set_never_fires(script):
    result = tracer.explore(
        script("""
            import asyncio
            async def hurried():
                async with asyncio.timeout(1):
                    pass
                await asyncio.sleep(2)
            async def main():
                await asyncio.gather(hurried(), asyncio.sleep(3))
            asyncio.run(main())
        """)
    )
    assert (result.runs, result.exhausted, result.caveat) == (2, True, None)
