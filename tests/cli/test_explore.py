import shlex
from pathlib import Path

from tracer import load

RACE = """\
import asyncio, sys
PATIENCE = 1.0
async def main():
    async with asyncio.timeout(PATIENCE):
        await asyncio.sleep(float(sys.argv[1]))
asyncio.run(main())
"""
PRINTING = """\
import asyncio
async def say(after, word):
    print(await asyncio.sleep(after, word))
async def main():
    await asyncio.gather(say(1, "a\\x1b[2J"), say(2, "b"))
asyncio.run(main())
"""


def test_the_printed_command_replays_the_failure(invoke):
    Path("my race.py").write_text(RACE)
    found = invoke("explore", "my race.py", "--patience", "0.5", "-o", "f.jsonl", "--", "0.1")
    command = found.stdout.splitlines()[-1]
    assert found.exit_code == 1
    assert command == "tracer step 'my race.py' --patience=0.5 --schedule t1.L5.100ms-510ms -- 0.1"

    again = invoke("run", "-o", "again.jsonl", *shlex.split(command)[2:])
    assert again.exit_code == 1
    assert load("again.jsonl").findings == load("f.jsonl").findings != []


def test_the_replay_command_spells_every_limit_as_it_is_given(invoke):
    Path("race.py").write_text(RACE)
    flags = [f"--max-{name}" for name in ("steps", "tasks", "items", "text", "depth", "output")]
    limits = [word for flag in (*flags, "--max-source", "--last") for word in (flag, "50000")]
    found = invoke("explore", "race.py", "--patience", "0.5", *limits, "--", "0.1")
    words = shlex.split(found.stdout.splitlines()[-1])[2:]
    assert words[2 : 2 + len(limits)] == limits
    assert invoke("run", *words).exit_code == 1


def test_a_token_that_no_longer_fits_is_wrong_usage(invoke):
    Path("race.py").write_text(RACE)
    result = invoke("table", "race.py", "--schedule", "t1.L5.100ms-510ms", "--", "0.2")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "to sleep 100ms at line 5, but that sleep is 200ms" in result.stderr


def test_with_no_failure_it_shows_what_holds_and_what_varies(invoke):
    result = invoke("explore", "pool_timers", "-o", "f.jsonl")
    steady, varying = result.stdout.split("\nHow a run")[0].split("6 different outputs:\n")
    assert result.exit_code == 0
    assert "results in input order: A,B,C,D\n  peak concurrency: 2" in steady
    assert [line[:24] for line in varying.splitlines()] == ["  1 run  finished order:"] * 6
    assert "was not written" in result.stderr and not Path("f.jsonl").exists()


def test_outputs_that_differ_only_in_order_are_shown_whole_and_as_text(invoke):
    Path("say.py").write_text(PRINTING)
    assert invoke("explore", "say.py").stdout.splitlines()[4:8] == [
        "  1 run  a\\x1b[2J",
        "         b",
        "  1 run  b",
        "         a\\x1b[2J",
    ]


def test_an_interrupted_search_says_how_far_it_got(invoke):
    Path("stop.py").write_text(RACE + "raise KeyboardInterrupt\n")
    result = invoke("explore", "stop.py", "--", "0.01")
    assert (result.exit_code, result.stderr) == (130, "tracer: stopped after 0 passing runs\n")


def test_what_bypasses_sys_stdout_stays_out_of_the_verdict(tracer, script):
    result = tracer("explore", script("import os\nos.write(1, b'noise')"))
    assert (result.stdout, result.stderr) == (
        "nothing to vary: no sleep can change the order, and the one run has no finding\n",
        "noise",
    )


BALANCE = """\
import asyncio, os
balance = 0
async def deposit(after):
    global balance
    await asyncio.sleep(after)
    seen = balance
    await asyncio.sleep(0.1)
    balance = seen + 10
    print("deposited after", after)
async def main():
    await asyncio.gather(deposit(0.05), deposit(0.2))
    print("balance:", balance)
asyncio.run(main())
"""


def test_a_race_with_no_assertion_is_told_up_to_what_it_prints(invoke):
    Path("bank.py").write_text(BALANCE)
    result = invoke("explore", "bank.py")
    *story, _, command = result.stdout.split("something else:\n\n")[1].splitlines()
    assert result.exit_code == 0
    assert sum("reads balance = 0" in line for line in story) == 2
    assert story[-1].endswith('line 12  prints "balance: 10" instead of "balance: 20"')
    assert "+" not in command
    assert "balance: 10" in invoke("run", *shlex.split(command)[2:]).stdout


def test_timing_is_not_blamed_for_output_that_differs_anyway(invoke):
    Path("bank.py").write_text(BALANCE + "print(os.urandom(8))")
    assert "something else" not in invoke("explore", "bank.py").stdout


def test_io_names_a_mock(invoke):
    mocked = BALANCE.replace("asyncio.sleep(0.1)", "db.save()") + "assert balance == 20"
    Path("bank.py").write_text("from unittest.mock import AsyncMock\ndb = AsyncMock()\n" + mocked)
    assert "add --io save" in invoke("explore", "bank.py").stdout
    assert invoke("explore", "bank.py", "--io", "save").exit_code == 1
